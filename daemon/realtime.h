/* Real-time rights: locked memory, cores, priorities, and the threads that use them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/error.h"

/* All of a stack is locked, so it is small. */
#define REALTIME_STACK_SIZE (1 << 20)

/* How far below its loop's tick each runs. */
enum rank {
    RANK_TICK,
    RANK_CERTIFIER,
    RANK_WORKER,
};

/* A certifier or a worker that runs for longer than this, in ns, goes below the other loops'. */
#define YIELD_AFTER 1000000
#define YIELDED_CERTIFIER_PRIORITY 2
#define YIELDED_WORKER_PRIORITY 1

/* What a loop was granted. */
struct placement {
    int cpu;      /* -1 if it is not pinned */
    int priority; /* of the tick, under SCHED_FIFO; 0 for ordinary scheduling */
    bool locked;
    bool shared; /* another loop has the same core */
};

/* [rt] */
static inline int placement_priority(const struct placement *placement, enum rank rank)
{
    return placement->priority ? placement->priority - (int)rank : 0;
}

/* [setup] Before any thread starts. A heap for each would count 64 MiB as locked. */
void realtime_share_heap(void);

/* [setup] Keeps every core out of deep sleep while the returned descriptor is open; -1 if that is
 * not allowed. */
int realtime_keep_awake(void);

/* [setup] Locks this process's memory, present and future, or none of it. */
int realtime_lock_memory(struct error *error);

/* [setup] The core for the `index`th loop: the highest that this thread may use comes first. */
int realtime_choose_cpu(int index);

/* [setup] Tries a priority and a core on a scratch thread. -EINVAL if the core is refused; -EPERM
 * if only the priority is. */
int realtime_probe(int cpu, int priority, struct error *error);

/* [setup] Pins a thread (0 for the caller); -1 leaves it as it is. */
int realtime_pin(pid_t thread, int cpu);

/* [rt] One system call: SCHED_FIFO, or ordinary scheduling for 0. Children never inherit it. */
int realtime_set_priority(pid_t thread, int priority);

/* [setup] A thread's priority as the kernel has it; 0 unless its policy is SCHED_FIFO. */
int realtime_priority_of(pid_t thread);

/* [setup] Starts a joinable thread in its place. */
int realtime_start(const struct placement *placement, enum rank rank, void *(*run)(void *),
                   void *argument, pthread_t *thread, struct error *error);
