/* A closed loop for tests: the real tick and certifier around a plant, a controller and a machine
 * that do the worst that the rig allows. Its plant does not go through the `sim` plugin. */
#pragma once

#include "lib/base/random.h"
#include "lib/chain/tick.h"
#include "lib/safety/certifier.h"

/* A rig with its chain. */
struct subject {
    struct rig *rig;
    struct chain *chain;
    struct certifier *certifier; /* NULL with no filter */
};

/* Loads a rig, by its path in the source tree, with the NULL-terminated `--set` values. */
void subject_open(struct subject *subject, const char *path, ...);
void subject_close(struct subject *subject);

/* Zero asks for nothing but the disturbances at their bounds and the parameters at their ends. */
struct hardship {
    bool stalls;    /* as many ticks are missed as the filter allows, often when a step begins */
    bool withholds; /* certificates are lost, for long enough that plans run to their end */
    bool noisy;     /* samples are off by the whole of the declared error */
    double excess;  /* the share by which disturbances exceed their bounds */
};

struct trial {
    const struct subject *subject;
    struct hardship hardship;
    struct random random;
    struct dynamics *plant;
    struct tick_state *state;
    struct tick_input input;
    struct tick_output output;
    double truth[MAX_STATES];
    int64_t plant_tick;
    struct history written;

    int controller_style;
    int disturbance_style;
    double input_sign[MAX_INPUTS];
    double disturbance_sign[MAX_DISTURBANCES];
    double lure[MAX_STATES];
    int64_t lost_until;

    /* What has been seen, with the true state judged twice in each tick. */
    unsigned events;
    int64_t violations;
    int64_t escapes;        /* from the stored plan's region */
    int64_t slew_breaches;  /* and inputs outside their limits */
    int64_t terminal_ticks; /* under the terminal controller */
    enum guarantee weakest;
    struct interval visited[MAX_STATES];
};

/* Returns whether the loop armed at `start`, which is NULL for the fallback's point of rest. */
bool trial_open(struct trial *trial, const struct subject *subject, const double *start,
                struct hardship hardship, uint64_t seed);
void trial_close(struct trial *trial);

/* Runs `input.tick`, with `given` in place of the reckless controller's if it is not NULL. */
void trial_step(struct trial *trial, const struct controller_result *given);

void trial_run(struct trial *trial, int64_t ticks);
