/* The feedback gains that the filter chooses its tracking and terminal controllers from. Each acts
 * on a point: the new input is the reference minus gain (point - centre). */
#pragma once

#include "lib/safety/filter.h"

#define MAX_GAINS 10

struct gains {
    int count;
    double gain[MAX_GAINS][MAX_INPUTS * MAX_POINT];
    struct weights weights[MAX_GAINS]; /* of all but the first */
};

/* [setup] The regulator for these weights, of the model as the plan drives it: with its delay and
 * ramps, and a price on changing an input that has a slew limit. Returns whether there is one. */
int gain_design(const struct filter *filter, const struct weights *weights, double *gain,
                struct error *error);

/* [setup] The fallback's own gain, then regulators from soft to stiff. */
int gains_design(const struct filter *filter, struct gains *gains, struct error *error);
