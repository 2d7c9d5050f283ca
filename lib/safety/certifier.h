/* The certifier: proves that a box of inputs is safe for one period, by a plan that follows it. */
#pragma once

#include "lib/safety/filter.h"

struct certifier;

/* [setup] Scratch for one thread. NULL if memory runs out. */
struct certifier *certifier_new(const struct filter *filter);
void certifier_free(struct certifier *certifier);
DEFINE_CLEANUP(struct certifier *, certifier_free)

/* [rt] The answer depends on the request alone. It lives in the certifier, until the next call. */
const struct certificate *certify(struct certifier *certifier,
                                  const struct certify_request *request);

/* [rt] A certificate at tick 0 for a plant that stands still at `state` until then: a box around
 * the fallback's input that starts at once, and ends where the first period's would. `level` is
 * that of struct certify_hint. */
const struct certificate *certify_standing(struct certifier *certifier, const double *state,
                                           const double *applied, int level);
