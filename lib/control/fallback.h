/* The rig's fallback policy: it runs when the controller fails, and the safety filter plans with
 * it. */
#pragma once

#include "lib/config/rig.h"
#include "lib/control/regulator.h"
#include "lib/model/formula.h"

enum fallback_policy {
    FALLBACK_LQR,
    FALLBACK_FORMULA,
};

struct fallback {
    const struct model *model;
    const struct node *block;
    enum fallback_policy policy;
    struct weights weights; /* lqr */
    struct formula law;     /* formula */
    uint64_t wrapped;       /* the states whose differences go by the shorter way round */
    /* Its state and input are where the policy comes to rest, if `rests`; its gain is the policy's
     * own, or the formula's slope there. */
    struct regulator regulator;
    bool rests;
    int divisor; /* ticks in each of its periods */
};

/* [setup] Reads `fallback:` and finds where it rests. `*result` is NULL if the rig has none. */
int fallback_new(const struct rig *rig, uint64_t wrapped, struct fallback **result,
                 struct error *error);
void fallback_free(struct fallback *fallback);
DEFINE_CLEANUP(struct fallback *, fallback_free)

/* [setup] Completes it, for running once in `divisor` ticks. */
int fallback_tune(struct fallback *fallback, const struct rig *rig, int divisor,
                  struct error *error);

/* [setup] Scratch for one more thread to call fallback_apply() with. The caller frees it. */
double *fallback_slots(const struct fallback *fallback);

/* [rt] The input before any limit. `slots` is NULL for the fallback's own. */
void fallback_apply(const struct fallback *fallback, double *slots, const double *state,
                    double *input);

/* [setup] */
json_t *fallback_describe(const struct fallback *fallback, const struct rig *rig);
