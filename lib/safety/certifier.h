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
