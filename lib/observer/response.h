/* The most that each cause can add to the error of an estimator with a constant gain.
 *
 * Within a tick the error in the states follows e' = A e + r, where r is all that is not linear or
 * not known. From one sample to the next, with M = (I - L C) transition, the error in z follows
 *     e+ = M e + (I - L C) q - L v,
 * where q is what r did in the tick and v is the error of the readings. Each matrix here bounds
 * magnitudes, entry by entry, so that it maps bounds to bounds. */
#pragma once

#include "lib/observer/design.h"

struct response {
    /* order x order */
    double peak[ESTIMATOR_MAX_ORDER * ESTIMATOR_MAX_ORDER]; /* M^k, for any k */
    double tail[ESTIMATOR_MAX_ORDER * ESTIMATOR_MAX_ORDER]; /* M^k, for k of a stage or more */
    double rest[ESTIMATOR_MAX_ORDER * ESTIMATOR_MAX_ORDER]; /* M^k, where the sums were cut off */

    /* The error in z that r and v can build up. */
    double by_rate[ESTIMATOR_MAX_ORDER * MAX_STATES];
    double by_reading[ESTIMATOR_MAX_ORDER * MAX_SENSORS];

    /* The error in the states at any time until the next sample, from e and from r. */
    double stray_by_state[MAX_STATES * MAX_STATES];
    double stray_by_rate[MAX_STATES * MAX_STATES];

    /* What e and r add to v, for the readings that fill a gap. */
    double fill_by_state[MAX_SENSORS * MAX_STATES];
    double fill_by_rate[MAX_SENSORS * MAX_STATES];
};

/* [setup] Fills a zeroed response, for samples at most `gap` ticks apart. Returns 0, or 1 if it
 * would take too long. */
int response_find(const struct design *design, int gap, struct response *response,
                  struct error *error);
