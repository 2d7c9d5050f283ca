/* The stages of one loop, built from its rig. Constant once built, but for scratch that carries
 * nothing from one tick to the next: so a chain serves one thread. */
#pragma once

#include "lib/chain/excitation.h"
#include "lib/observer/dob.h"
#include "lib/safety/monitor.h"

struct chain {
    const struct rig *rig;
    const struct model *model;
    struct estimator *estimator;
    struct constraints constraints;
    struct excitation excitation; /* the one to begin with */
    struct dob *dob;              /* this and the rest are NULL if the rig has none */
    struct fallback *fallback;
    struct filter *filter;
    struct monitor *monitor;
};

/* [setup] The rig must outlive the chain. */
int chain_new(const struct rig *rig, struct chain **result, struct error *error);
void chain_free(struct chain *chain);
DEFINE_CLEANUP(struct chain *, chain_free)

/* [setup] What each stage derived, for `ctrlctl check`. */
json_t *chain_describe(const struct chain *chain);
