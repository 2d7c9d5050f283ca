/* Encloses the plant's motion over a short time: a box that it cannot leave, and within that box a
 * linear system whose motions include all of the plant's,
 *
 *     x' in rate + slopes . (symbols - middle) + [-error, error]. */
#pragma once

#include "lib/model/planes.h"
#include "lib/safety/filter.h"

struct enclosure {
    const struct filter *filter;
    struct planes *planes; /* has the slopes, and the symbols' middles and radii */
    bool valid;            /* it holds a linear system: the first guess at the next one */
    double rate[MAX_STATES];
    double error[MAX_STATES];
    double doubt[MAX_STATES]; /* the error, and all that the disturbances and parameters can add */
    double speed[MAX_STATES]; /* bounds |x'| */
};

/* [setup] False if memory runs out. */
bool enclosure_open(struct enclosure *enclosure, const struct filter *filter);
void enclosure_close(struct enclosure *enclosure);

/* [rt] Finds the linear system for a given box. False if the model is unbounded there. */
bool enclosure_linearise(struct enclosure *enclosure, const struct interval *region,
                         const struct interval *inputs);

/* [rt] Finds a `region` that holds every motion from `start` for `duration`, and its linear system.
 * False if there is none. */
bool enclosure_find(struct enclosure *enclosure, const struct interval *start,
                    const struct interval *inputs, double duration, struct interval *region);

/* [rt] How far inside the linearised box one state must start, so as not to leave it within
 * `duration` while the others stay in. */
double enclosure_inset(const struct enclosure *enclosure, int state, double duration);
