/* The disturbance observer, in its state-residual form: it estimates the input that would explain
 * the difference between each measured step and the model's. */
#pragma once

#include "lib/config/rig.h"
#include "lib/model/dynamics.h"

struct dob {
    const struct model *model;
    double period;
    double bandwidth; /* rad/s, to begin with */
    double limit[MAX_INPUTS];
    double weight[MAX_STATES];
    struct dynamics *dynamics;
};

struct dob_state {
    double bandwidth;
    double share; /* of a residual that one tick takes up */
    double estimate[MAX_INPUTS];
    double unmatched[MAX_STATES]; /* the rate of each state that no input explains, filtered */
    double reach[MAX_INPUTS];     /* the largest squared effect of each input so far */
};

/* [setup] Reads `dob:`. `*result` is NULL if it is off. */
int dob_new(const struct rig *rig, struct dob **result, struct error *error);
void dob_free(struct dob *dob);
DEFINE_CLEANUP(struct dob *, dob_free)

/* [setup] Reads a bandwidth that the loop's rate can carry. */
int dob_read_bandwidth(const struct rig *rig, const struct node *node, double *bandwidth,
                       struct error *error);

/* [rt] Sets the bandwidth, keeping the estimate. A zeroed state needs this first. */
void dob_tune(const struct dob *dob, struct dob_state *state, double bandwidth);

/* [rt] Takes a step from `before` to `after` in `ticks`, during which `input` acted. */
void dob_update(const struct dob *dob, struct dob_state *state, const double *before,
                const double *after, const double *input, int ticks);

/* [setup] */
json_t *dob_describe(const struct dob *dob);
