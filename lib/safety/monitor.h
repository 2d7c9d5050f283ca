/* Checks each measured step against the model: some disturbance and some parameters within their
 * bounds must explain it, or the filter's proofs are about another plant. */
#pragma once

#include "lib/safety/filter.h"

struct monitor {
    const struct filter *filter;
    struct interval *slots;
};

/* Flat. */
struct monitor_state {
    struct interval known[MAX_STATES]; /* holds the true state at the last sample */
};

/* [setup] NULL if memory runs out. */
struct monitor *monitor_new(const struct filter *filter);
void monitor_free(struct monitor *monitor);

/* [rt] Starts afresh from an estimate. */
void monitor_start(const struct monitor *monitor, struct monitor_state *state,
                   const double *estimate);

/* [rt] Takes the estimate `duration` after the last, during which the plant's input lay in `input`.
 * Returns a state whose step has no explanation, and starts afresh; or -1. */
int monitor_check(const struct monitor *monitor, struct monitor_state *state,
                  const double *estimate, const struct interval *input, double duration);
