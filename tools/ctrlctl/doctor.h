/* The parts of ctrlctl doctor. Each adds to a list of findings, and changes nothing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Adds {name, ok, finding, remedy}. It is ok if `remedy` is NULL. */
__attribute__((format(printf, 4, 5))) void add_finding(json_t *findings, const char *name,
                                                       const char *remedy, const char *format, ...);

/* What /proc and /sys say of this PC, and of the core that a first loop would take. */
void examine_machine(json_t *findings, int cpu);
