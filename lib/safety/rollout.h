/* Rolls a tube through the stretches of a plan: inputs anywhere in a box, and steps of feedback
 * with their delay, ramps and missed ticks. The certifier and the terminal set's proof share this.
 */
#pragma once

#include "lib/safety/flow.h"

#define MAX_SUBSTEPS 64

/* Over one stretch after a step's sample, the share of the way from the old input to the new one
 * that the plant has been given: bounds on it, and its mean with what `struct drive` needs. */
struct share {
    struct interval range;
    double mean;
    double spread;
    double variation;
};

struct rollout {
    const struct filter *filter;
    struct tube tube;
    struct enclosure enclosure;
    struct arena arena;
    struct interval *constraint_slots;
    int most_generators;                  /* between steps */
    int pieces;                           /* the stretches of a step, after its delay */
    struct share shares[2][MAX_SUBSTEPS]; /* for inputs that jump, and for those that ramp */

    /* The enclosure was given by the caller, and holds for the whole rollout. */
    bool fixed;
    /* Otherwise: the last stretch's region, and the hull of those since the caller last cleared
     * `swept_any`. */
    struct interval region[MAX_STATES];
    struct interval swept[MAX_STATES];
    bool swept_any;
    struct cause refusal; /* why a function returned false */
};

/* [setup] False if memory runs out. */
bool rollout_open(struct rollout *rollout, const struct filter *filter);
void rollout_close(struct rollout *rollout);

/* The rest are [rt]. */

/* Sets `refusal`, and returns false. */
static inline bool rollout_refuse(struct rollout *rollout, enum reason reason, int index)
{
    rollout->refusal = (struct cause){reason, index, 0};
    return false;
}

/* Checks a box against the constraints, and against the region in which the estimate is bounded. */
bool rollout_admits(struct rollout *rollout, const struct interval *states,
                    const struct interval *inputs);

/* The plant's inputs are anywhere in `box` for `ticks`; or, if it is NULL, held at the tube's. A
 * stretch that ends at a sample is `extended`: its enclosure also covers a late one. */
bool rollout_coast(struct rollout *rollout, const struct interval *box, int ticks, bool extended);

/* Takes the sample of a step: adds rows for the new inputs, -gain (point - centre) give or take
 * `error`. Their centre is the caller's to set. */
void rollout_sample(struct rollout *rollout, const double *gain, const double *error);

/* Finishes a step whose delay has been coasted: the plant's inputs move to the new ones, by at most
 * `change`, and those become the inputs in force. */
bool rollout_move(struct rollout *rollout, const double *change);

/* Bounds how far weights . x' can be from weights . rate within the enclosure, through its error
 * and its symbols from `first_symbol` on. */
double rollout_rate_bound(const struct rollout *rollout, const double *weights, int first_symbol);
