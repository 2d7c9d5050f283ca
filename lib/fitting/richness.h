/* Whether logs can show what the inputs do. */
#pragma once

#include "lib/fitting/regression.h"

/* [setup] Refuses too few samples, and a signal that never changes, with -EDOM. */
int richness_check_ranges(const struct series *series, struct error *error);

/* [setup] From a regression on delays alone: refuses an input that the states or the other inputs
 * determine, with -EDOM, and notes one that is barely free or that does nothing. */
int richness_check_inputs(const struct regression *regression, json_t *notes, struct error *error);
