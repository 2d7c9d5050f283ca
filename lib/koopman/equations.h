/* A fitted model as a rig's `model:`. It is turned into ordinary equations where it can be, so that
 * nothing else needs to know where they came from. */
#pragma once

#include "lib/config/node.h"

/* [setup] If the rig's model has `fitted: FILE`, fills in its states, inputs, dynamics and
 * `sampled`, and refuses the parts of the rig that cannot work on it. A sampled model is stepped
 * as it was fitted, by the simulator alone, and its dynamics are zero. */
int equations_from_fitted(struct node *document, struct error *error);
