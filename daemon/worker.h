/* The daemon's end of a worker process. worker.c starts and ends one; worker_calls.c is the tick's
 * side. */
#pragma once

#include "daemon/realtime.h"
#include "daemon/recipe.h"
#include "daemon/worker_page.h"

/* How long a load may go on. */
struct patience {
    double limit; /* s */
    int64_t deadline;
    atomic_bool cancelled;
};

struct worker {
    pid_t pid; /* not reaped before worker_free(), so it never names another process */
    int pidfd;
    int lifeline;
    int reports;
    struct worker_page *page;
    struct controller_facts facts;
    int priority;     /* 0 if the loop has none */
    atomic_bool lost; /* it has died or was given up, and is never called again */
    atomic_bool hung; /* it was given up in the middle of a step */

    /* The tick's, while it has the worker. */
    unsigned asked;
    bool busy;
    int64_t called;
    int64_t round_trip; /* of the call that the last worker_step() saw answered, or 0 */
    int present_priority;
};

/* [setup] Starts a process, at ordinary priority, and waits for its create(). */
int worker_new(const struct rig *rig, const struct recipe *recipe, bool locked,
               const struct patience *patience, struct worker **result, struct error *error);

/* [setup] controller_rehearse() there. If that was the process's end, it is `lost`. */
int worker_rehearse(struct worker *worker, const struct controller_call *situation,
                    const struct patience *patience, struct error *error);

/* [setup] Moves it to its loop's core and priority. */
int worker_place(struct worker *worker, const struct placement *placement, struct error *error);

/* [setup] Whether the process has ended and, if so, how: "was killed by SIGSEGV". */
#define WORKER_FATE_SIZE 64
bool worker_has_ended(const struct worker *worker, char fate[WORKER_FATE_SIZE]);

/* [setup] */
void worker_kill(const struct worker *worker);

/* [setup] Gives destroy() a second to run, then kills and reaps the process. */
void worker_free(struct worker *worker);
DEFINE_CLEANUP(struct worker *, worker_free)

/* [rt] Hands over a task; `call` may be NULL for TASK_END. */
void worker_post(struct worker *worker, enum worker_task task, const struct controller_call *call);

/* [rt] Once a tick. Starts `call`, unless it is NULL, and waits for it until `deadline`; or
 * collects an earlier call's answer, if it has come. */
void worker_step(struct worker *worker, const struct controller_call *call, int64_t deadline,
                 struct controller_result *result);

/* [rt] If it is in the middle of a step, gives it up and takes its priority away. */
void worker_abandon(struct worker *worker);
