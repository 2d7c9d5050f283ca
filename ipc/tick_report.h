/* What a tick hands to the tracing module, and that module's one symbol. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ipc/stages.h"

/* Times are on CLOCK_MONOTONIC, in ns. */
struct tick_report {
    int loop; /* its place in `status` */
    int64_t tick;
    int64_t marks[STAGE_COUNT + 1]; /* the deadline, and then the end of each stage */
    int64_t missed;                 /* just before it */
    int64_t round_trip;             /* of a worker's answer that it took, or 0 */
    int64_t certificate; /* the time of a search that has ended since the last tick, or 0 */
    bool overridden;
    bool swapped;
    bool faulted;
};

/* What the module exports, as `ctrld_tracer`. */
struct tracer {
    /* [setup] In each thread that will trace: does what its first event otherwise would. */
    void (*prepare_thread)(void);
    /* [rt] */
    void (*trace)(const struct tick_report *report);
};
