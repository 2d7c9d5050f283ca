/* Reads the grid and the actions of a `train: {q: ...}` block. Private to lib/learning. */
#pragma once

#include "lib/config/rig.h"
#include "lib/learning/qtable.h"

/* [setup] Fills all of a zeroed table but its period and its values. */
int qspace_read(struct qtable *table, const struct rig *rig, const struct node *block,
                struct error *error);
