/* The shell around the tick that runs a rig as fast as the machine allows, with no clock: the
 * controller always answers within its tick, and each certificate comes just when it is due. */
#pragma once

#include "lib/chain/tick.h"
#include "lib/plugin/controller.h"
#include "lib/plugin/plant.h"
#include "lib/safety/certifier.h"

struct simulation {
    const struct chain *chain;
    struct plant *plant;
    struct controller *controller;
    void *memory;
    struct certifier *certifier;
    struct tick_state *state;
    /* For the next tick. A caller may set commands and setpoints here, or raise `tick` to miss
     * some. */
    struct tick_input input;
    struct tick_output output; /* of the last tick */
    double truth[MAX_STATES];  /* the plant's state at the last tick */

    bool armed; /* at the start; if not, `refusal` says why and it runs disarmed */
    struct error refusal;
    int64_t violations;     /* ticks at which the true state broke a constraint */
    struct cause violation; /* the first of them */
    enum guarantee weakest;
};

/* [setup] Builds the plant and the controller of `rig`, around a chain that was built from it or
 * from a rig that differs only in those two. Both must outlive the simulation. */
int simulation_new(const struct rig *rig, const struct chain *chain, uint64_t seed,
                   struct simulation **result, struct error *error);
void simulation_free(struct simulation *simulation);
DEFINE_CLEANUP(struct simulation *, simulation_free)

/* [rt] Runs one tick. */
void simulation_step(struct simulation *simulation);
