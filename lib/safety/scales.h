/* The sizes and times of a rig about the fallback's point of rest, from which the filter takes its
 * defaults. They are estimates: no proof rests on them. */
#pragma once

#include "lib/safety/filter.h"

struct time_scales {
    double crossing;  /* s for full input to take the plant to a constraint */
    double growth;    /* 1/s, of the most unstable mode */
    double stiffness; /* 1/s, of the fastest mode, with every coupling adding up */
};

/* [setup] Fills the filter's `room` and `scale`. */
int scales_find(struct filter *filter, struct time_scales *times, struct error *error);

/* [setup] The time constant of the fallback's slowest mode; infinite if it does not settle. */
int scales_settling(const struct filter *filter, double *time_constant, struct error *error);

/* [setup] An estimate from above of the time for one step of a plan, in s. */
double scales_step_cost(const struct filter *filter);
