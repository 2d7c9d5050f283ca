/* A controller that is ready for the tick, in a worker process or inline. */
#pragma once

#include "daemon/snapshot.h"
#include "daemon/worker.h"

/* The loop that a controller is made for. Nothing here changes while that runs, but the board. */
struct hosting {
    const struct rig *rig;
    const struct placement *placement;
    const struct snapshot_board *board;
};

struct hosted {
    struct controller_facts facts;
    uint64_t number; /* in the loop's logbook */
    void *memory;
    struct worker *worker; /* NULL if it is inline */
    struct rig *rig;       /* inline: a copy of its own, since create() runs on another thread */
    struct controller *controller;
};

/* [setup] Completes the recipe, creates an instance and rehearses it. An
 * inline one is tried in a worker first, so that a crash or a hang there costs only the load. */
int hosted_new(const struct hosting *hosting, struct recipe *recipe,
               const struct patience *patience, struct hosted **result, struct error *error);

/* [setup] Runs the plugin's destroy(). */
void hosted_free(struct hosted *hosted);
DEFINE_CLEANUP(struct hosted *, hosted_free)

/* [setup] The same, in the background. */
void hosted_retire(struct hosted *hosted);

/* [rt] As worker_step(); an inline controller always answers. */
static inline void hosted_step(struct hosted *hosted, const struct controller_call *call,
                               int64_t deadline, struct controller_result *result)
{
    if (hosted->worker)
        worker_step(hosted->worker, call, deadline, result);
    else if (call)
        controller_run(hosted->controller, hosted->memory, call, result);
    else
        result->status = CONTROLLER_SILENT;
}

/* [rt] The tick no longer waits for any answer. */
static inline void hosted_abandon(struct hosted *hosted)
{
    if (hosted->worker)
        worker_abandon(hosted->worker);
}
