/* Reads the filter's rates and times, and chooses those that the rig leaves out. */
#pragma once

#include "lib/safety/scales.h"

/* Defaults come in this many grades. Each later one asks more of the PC, with a shorter period or
 * fewer missed ticks, and in return leaves less uncertainty in a step. */
#define TIMING_GRADES 4

/* [setup] Sets `divisor`, `missed`, `ramp` and `substeps`. */
int timing_read_period(struct filter *filter, const struct rig *rig,
                       const struct time_scales *times, int grade, struct error *error);

/* [setup] Sets `steps` and `latency`, once the fallback is tuned for the period. */
int timing_read_horizon(struct filter *filter, const struct rig *rig,
                        const struct time_scales *times, struct error *error);
