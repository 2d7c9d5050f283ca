/* One rig, running: what the main thread keeps of it. All [setup], on the main thread. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/cycle.h"
#include "daemon/flight.h"
#include "daemon/options.h"

struct loop {
    struct rig *rig;
    struct plant *plant;
    char plant_hash[HASH_TEXT_SIZE];
    struct chain *chain;
    struct placement placement;
    struct error shortfall; /* why it is not real-time; no cause if it is */
    sd_event *event;
    const struct options *options;
    struct rig *revised; /* its file as the last reload took it, or NULL */

    struct hosted *controller;
    struct recipe *recipe;
    struct recipe *previous; /* for a rollback, or NULL */
    sd_event_source *worker_watch;
    struct swap *swaps;    /* the first is under way */
    struct shadow *shadow; /* or NULL */
    struct flight flight;

    struct orders orders;
    unsigned halts; /* `stop` and `disarm` requests so far */
    struct client *lease_holder;
    struct order *lease_release; /* made with the lease, so that ending it cannot fail */

    pthread_t thread;
    bool started;
    struct mailbox mailbox;
    struct snapshot_board board;
    struct notices notices;
    struct cycle cycle;
};

/* Builds all of a rig but its controller, and touches no device. Takes the rig in every case. */
int loop_new(struct rig *rig, sd_event *event, const struct options *options, struct loop **result,
             struct error *error);

/* Finds the core and priority of the daemon's `index`th loop. `unlocked` is why memory could not be
 * locked, or NULL. Fails for a hardware plant that would lack rights that it requires. */
int loop_place(struct loop *loop, int index, const struct error *unlocked, struct error *error);

/* Makes the rig's own controller, and waits for it. */
int loop_load(struct loop *loop, struct error *error);

/* Opens the plant, and arms a simulated one. */
int loop_open(struct loop *loop, struct error *error);

/* Starts the threads of the daemon's `index`th loop. `tracer` may be NULL. */
int loop_start(struct loop *loop, int index, const struct tracer *tracer, struct error *error);

/* Takes both: from now on they are the loop's controller. Retires the one before. */
void loop_adopt(struct loop *loop, struct hosted *controller, struct recipe *recipe);

/* Whether the controller's worker has died or was given up. */
bool loop_lost_controller(const struct loop *loop);

/* Does what the tick and the loads have left for the main thread. Returns whether more is due. */
bool loop_attend(struct loop *loop);

/* Tells the tick to run the stop actions and finish. Returns the seconds that it should need. */
double loop_close(struct loop *loop);

/* Ends the tick and leaves the plant safe. Returns false if the tick is stuck, in a plugin: the
 * loop must then not be freed. */
bool loop_end(struct loop *loop);

/* After loop_end(), and once no load runs in the background. Accepts NULL. */
void loop_free(struct loop *loop);
DEFINE_CLEANUP(struct loop *, loop_free)

static inline struct hosting loop_hosting(const struct loop *loop)
{
    return (struct hosting){loop->rig, &loop->placement, &loop->board};
}
