/* The shell around the tick that runs a rig as fast as the machine allows, with no clock: the
 * controller always answers within its tick, and each certificate comes just when it is due. */
#pragma once

#include "lib/chain/solves.h"
#include "lib/chain/tick.h"
#include "lib/plugin/controller.h"
#include "lib/plugin/plant.h"
#include "lib/recording/journal.h"
#include "lib/safety/certifier.h"

/* How the controller is made to fail. */
enum failure {
    FAILURE_NONE,
    FAILURE_CRASH,
    FAILURE_HANG,
    FAILURE_ERROR,
    FAILURE_NAN,
};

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
    struct tick_output output;   /* of the last tick */
    double truth[MAX_STATES];    /* the plant's state at the last tick */
    struct journal_entry *entry; /* if a caller sets it, each tick is journalled there */

    /* Trouble that a caller may cause. A swap ends the first; the others end before these ticks. */
    enum failure failure;
    int64_t stalled_until;
    int64_t stale_until;
    int64_t nan_until;

    bool armed; /* at the start; if not, `refusal` says why and it runs disarmed */
    struct error refusal;
    bool violated;          /* at the last tick */
    int64_t violations;     /* ticks at which the true state broke a constraint */
    struct cause violation; /* the first of them */
    enum guarantee weakest;
    struct solves solves;
};

/* [setup] Builds the plant and the controller of `rig`, around a chain that was built from it or
 * from a rig that differs only in those two. Both must outlive the simulation. */
int simulation_new(const struct rig *rig, const struct chain *chain, uint64_t seed,
                   struct simulation **result, struct error *error);
void simulation_free(struct simulation *simulation);
DEFINE_CLEANUP(struct simulation *, simulation_free)

/* [setup] Puts in another controller from the next tick on, and takes it in every case. A retuned
 * one gets the memory of the last, if it can, as in the daemon. */
int simulation_swap(struct simulation *simulation, struct controller *controller, bool retuned,
                    struct error *error);

/* [rt] Runs one tick. Returns false if it was missed in a stall: then only the plant has moved. */
bool simulation_step(struct simulation *simulation);

/* The ticks in a run of so many seconds. */
static inline int64_t simulation_ticks(const struct rig *rig, double duration)
{
    return (int64_t)greater(1, rint(duration * rig->rate));
}

/* [rt] Of the ticks that ran. */
static inline double simulation_override_share(const struct simulation *simulation)
{
    return (double)simulation->state->overrides / greater(1, (double)simulation->state->ticks);
}
