/* The bounds that a rig's constraints put on single states. */
#pragma once

#include "lib/config/rig.h"

/* [setup] Narrows [low, high] to what each constraint on `state` alone allows. That is the
 * interval about the setpoint or, if the constraint fails there, about `typical`. */
int bounds_of_state(const struct rig *rig, int state, double typical, double *low, double *high,
                    struct error *error);
