/* `sim`: the model as a plant, with its own parameters, disturbances and imperfections. */
#pragma once

#include "lib/base/random.h"
#include "lib/koopman/koopman.h"
#include "lib/model/dynamics.h"
#include "lib/model/formula.h"
#include "lib/plugin/host.h"

/* A disturbance that jumps at random between -amplitude and +amplitude. */
struct switching {
    double amplitude; /* 0 if the disturbance is an expression */
    double dwell;     /* s between jumps, on average */
};

struct sim {
    const struct model *model;
    double period;
    struct dynamics *dynamics;
    struct koopman *sampled; /* in their place, if the model is sampled */
    double parameters[MAX_PARAMETERS];
    const struct node *expressions[MAX_DISTURBANCES]; /* NULL for one that is zero or switches */
    struct formula disturbances;
    struct switching switching[MAX_DISTURBANCES];
    double noise[MAX_SENSORS];
    double resolution[MAX_SENSORS];
    double lag[MAX_INPUTS]; /* s */
    int delay_ticks;

    struct random noise_random; /* two streams, so that adding noise changes no disturbance */
    struct random switching_random;
    int64_t tick;
    double state[MAX_STATES];
    double history[KOOPMAN_MAX_HISTORY];
    double sign[MAX_DISTURBANCES];
    double written[MAX_INPUTS];
    double actuator[MAX_INPUTS]; /* after the delay and the lag */
    double *pipeline;            /* delay_ticks rows of inputs on their way, by tick */
};

/* [setup] Takes the `parameters` and `disturbances` that a block names, and keeps the others. The
 * block must outlive `sim`. */
int sim_change(struct sim *sim, const struct node *block, struct error *error);

/* [setup] Reads the plant's block into a zeroed `sim`. */
int sim_configure(struct sim *sim, struct host *host);

/* [setup] Loads the rig's sampled model, at rest at the initial state. */
int sim_load_sampled(struct sim *sim, const struct rig *rig, struct error *error);

/* [rt] */
void sim_step_sampled(struct sim *sim, const double *input);
