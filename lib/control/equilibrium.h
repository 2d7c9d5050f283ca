/* Finds the input that holds a model at rest. */
#pragma once

#include "lib/math/matrix.h"
#include "lib/model/dynamics.h"

/* [rt] Finds an input within the limits that holds `state`. If none does, the states outside the
 * set `pinned` (a bit for each state) may move too, as a motor's current must to hold a load.
 *
 * Returns -1 on success. Otherwise it leaves the nearest miss and returns the state that drifts
 * most. States in the set `ignored` may drift. The arena is of order states + inputs. */
int equilibrium_find(struct dynamics *dynamics, uint64_t pinned, uint64_t ignored, double *state,
                     double *input, struct arena arena);
