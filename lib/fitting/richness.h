/* Whether logs can show what the inputs do. */
#pragma once

#include "lib/fitting/regression.h"

/* [setup] Refuses too few samples, and a signal that never changes, with -EDOM. */
int richness_check_ranges(const struct series *series, struct error *error);

/* [setup] From a regression on delays alone: refuses an input that the states or the other inputs
 * determine, with -EDOM, and notes one that is barely free. */
int richness_check_inputs(const struct regression *regression, json_t *notes, struct error *error);

/* [setup] Whether some input hardly moves outside one fold, as with a single step. */
bool richness_is_lopsided(const struct regression *regression);

/* [setup] Notes each input that does nothing in a model without terms. */
int richness_note_effects(const struct regression *regression, json_t *notes, struct error *error);
