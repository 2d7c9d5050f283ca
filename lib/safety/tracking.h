/* Chooses the plan's tracking gain by what the certifier can prove with it. */
#pragma once

#include "lib/safety/gains.h"

struct coverage {
    double share; /* of the way to the filter's scales at which states are certified */
    struct cause
        refusal; /* why not even the fallback's point of rest is; `share` is then negative */
};

/* [setup] Sets filter->tracking to the gain with the best coverage, which includes the way to the
 * rig's setpoint. */
int tracking_choose(struct filter *filter, const struct gains *gains, const double *setpoint,
                    struct coverage *coverage, struct error *error);
