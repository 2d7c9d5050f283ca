/* What `sim` says of a finished run: a summary, each expectation, and JUnit. */
#pragma once

#include "lib/simulation/scenario.h"
#include "tools/ctrlctl/command.h"

/* Opens the file that --junit names, if any, before the run. */
int verdict_open(const struct arguments *arguments, struct output *junit, struct error *error);

/* Returns whether the run passed, or a negative errno. */
int verdict_report(const struct arguments *arguments, const struct scenario *scenario,
                   const struct simulation *simulation, struct output *junit, struct error *error);
