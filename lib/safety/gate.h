/* The tick's half of the safety filter: it asks for certificates, stores the last one, and keeps
 * the input to what that allows. All [rt]. */
#pragma once

#include "lib/safety/monitor.h"

/* Flat; all zero when there is no plan. The plan makes it filter_certificate_size() longer. */
struct gate_state {
    bool has_plan;
    bool awaiting; /* an answer to the request of `asked`, which is due at `due` */
    int64_t asked;
    int64_t due;
    int64_t next_request;
    int64_t next_retry;   /* with no plan */
    int64_t trusted_from; /* before this tick the estimate may be outside its bound */
    struct certify_hint hint;
    struct interval promised[MAX_INPUTS]; /* while awaiting */

    int64_t step; /* the plan's step in force, from 1; 0 in the box */
    double from[MAX_INPUTS];
    double to[MAX_INPUTS];

    struct monitor_state monitor;
    struct certificate plan;
};

/* Forgets the plan, and any request that is out. */
static inline void gate_drop(struct gate_state *gate)
{
    gate->has_plan = gate->awaiting = false;
}

/* An assumption is broken now, so the estimate may be wrong for as long as the estimator remembers.
 */
static inline void gate_distrust(const struct filter *filter, struct gate_state *gate, int64_t tick)
{
    if (filter->estimate.memory > 0)
        gate->trusted_from = tick + filter->estimate.memory;
}

/* Stores a certificate that was granted. */
void gate_store(const struct filter *filter, struct gate_state *gate,
                const struct certificate *certificate);

/* Stores the awaited certificate, if `offered` is that one and it is due. Returns true when the
 * wait ends, with `refusal` set to why there is no new plan, or to REASON_NONE. */
bool gate_collect(const struct filter *filter, struct gate_state *gate, int64_t tick,
                  const struct certificate *offered, struct cause *refusal);

/* Checks that the stored plan still covers this tick and this state. */
struct cause gate_check(const struct filter *filter, const struct gate_state *gate, int64_t tick,
                        const double *state);

/* Moves `input` to what is allowed. `applied` is the last input. Returns whether it changed. */
bool gate_pass(const struct filter *filter, struct gate_state *gate, int64_t tick,
               const double *state, const double *applied, double *input);

/* Once a period, or sooner with no plan, after this tick's input is in `history`: fills a request
 * for a box around `wanted`, and returns true. With no plan, the input is on its way to `wanted`.
 */
bool gate_request(const struct filter *filter, struct gate_state *gate, int64_t tick,
                  const double *state, const double *wanted, const struct history *history,
                  struct certify_request *request);

/* The hull of the inputs of the ticks from `first` to `last`. */
void history_hull(const struct history *history, int input_count, int64_t first, int64_t last,
                  struct interval *hull);
