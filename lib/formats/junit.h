/* Writes the results of tests as JUnit XML, which CI servers read. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* [setup] One suite. `cases` is an array of {"name", "passed", "text"}. */
void junit_write(FILE *stream, const char *suite, const json_t *cases);
