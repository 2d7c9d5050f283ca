/* A candidate controller with no authority. The tick calls its worker once the output is written,
 * never waits for it, and takes its answer at a later tick. */
#pragma once

#include "daemon/hosted.h"
#include "lib/base/durations.h"
#include "lib/chain/signals.h"

struct shadow {
    struct hosted *controller;
    struct recipe *recipe;
    bool mourned; /* its failure has been told */

    /* The tick's. */
    struct controller_call call;
    bool calling; /* in this tick */
    bool running; /* it has been called since the loop was last armed */
    uint32_t flags;
    int64_t due;
    int64_t last;
    int64_t waited;           /* ticks */
    double rival[MAX_INPUTS]; /* what the real controller asked for, at the call that is out */

    /* The tick writes them, and any thread may read them. */
    _Atomic(const char *) failure; /* NULL until it has failed; it is then called no more */
    _Atomic int64_t answers;
    _Atomic int64_t skipped; /* calls that found it still busy */
    _Atomic double output[MAX_INPUTS];
    _Atomic double divergence[MAX_INPUTS];
    _Atomic double squares[MAX_INPUTS];
    _Atomic double largest[MAX_INPUTS];
    struct durations steps;
};

/* Where its worker runs: at ordinary priority, on the main thread's cores. */
extern const struct placement shadow_placement;

/* [setup] Takes both, unless memory runs out. */
struct shadow *shadow_new(struct hosted **controller, struct recipe **recipe);

/* [setup] Accepts NULL, as all below do. */
void shadow_retire(struct shadow *shadow);

/* [rt] After tick_observe(): notes what a controller is told. */
void shadow_observe(struct shadow *shadow, const struct chain *chain,
                    const struct tick_state *state);

/* [rt] After the output is written. Fills in signals_shadow_count() values. */
void shadow_step(struct shadow *shadow, const struct chain *chain, const struct tick_state *state,
                 double *values);

/* [setup] Ends the process of one that has failed. Returns why it has, once; else NULL. */
const char *shadow_attend(struct shadow *shadow);

/* [setup] For the loop's status. */
json_t *shadow_describe(const struct shadow *shadow, const struct model *model);
