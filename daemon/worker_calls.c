/* The tick's side of a worker: calls, answers, and the priority of a step that runs long. */
#include "daemon/worker.h"

#include "daemon/clock.h"

/* A step stops being real-time after this long. The next one starts at full priority again. */
#define DEMOTE_AFTER (20 * MILLISECOND)

static void set_priority(struct worker *worker, int priority)
{
    if (priority != worker->present_priority)
        realtime_set_priority(worker->pid, priority);
    worker->present_priority = priority;
}

/* Returns when the priority is next due to fall. */
static int64_t lower_priority(struct worker *worker, int64_t now)
{
    if (now < worker->called + YIELD_AFTER)
        return worker->called + YIELD_AFTER;
    bool realtime = worker->priority && now < worker->called + DEMOTE_AFTER;
    set_priority(worker, realtime ? YIELDED_WORKER_PRIORITY : 0);
    return realtime ? worker->called + DEMOTE_AFTER : NEVER;
}

void worker_post(struct worker *worker, enum worker_task task, const struct controller_call *call)
{
    worker->page->task = task;
    if (call)
        worker->page->call = *call;
    futex_post(&worker->page->asked, ++worker->asked);
}

static bool await_answer(struct worker *worker, int64_t deadline)
{
    for (;;) {
        unsigned seen = worker->page->answered;
        if (seen == worker->asked)
            return true;
        int64_t now = clock_now();
        int64_t review = lower_priority(worker, now);
        if (now >= deadline)
            return false;
        futex_wait(&worker->page->answered, seen, review < deadline ? review : deadline);
    }
}

void worker_step(struct worker *worker, const struct controller_call *call, int64_t deadline,
                 struct controller_result *result)
{
    result->status = CONTROLLER_SILENT;
    worker->round_trip = 0;
    if (call && !worker->lost) {
        set_priority(worker, worker->priority);
        worker->busy = true;
        worker->called = clock_now();
        worker_post(worker, TASK_STEP, call);
    }
    if (worker->busy && await_answer(worker, call ? deadline : 0)) {
        worker->busy = false;
        worker->round_trip = clock_now() - worker->called;
        *result = worker->page->result;
        if (result->status != CONTROLLER_DONE)
            result->status = CONTROLLER_ERROR;
    }
    if (worker->lost || worker->page->dying) {
        worker->lost = true;
        worker->busy = false;
        set_priority(worker, 0);
        result->status = CONTROLLER_CRASHED;
    }
}

void worker_abandon(struct worker *worker)
{
    if (!worker->busy)
        return;
    worker->busy = false;
    worker->lost = worker->hung = true;
    set_priority(worker, 0);
}
