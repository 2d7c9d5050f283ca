/* The parts of bench_latency. Each prints its tables, and returns whether its targets were met. */
#pragma once

#include <stdbool.h>

#define WORKER "controller.isolation=worker"
#define INLINE "controller.isolation=inline"

struct programs {
    const char *ctrld;
    const char *ctrlctl;
    const char *tracer; /* the daemon's LTTng module */
    const char *rig;
    double length; /* of the run, as a share of the usual */
};

/* Wake-ups and outputs beside cyclictest, on the daemon's own core and priority. */
bool compare_jitter(const struct programs *programs, int priority, int cpu);

/* What a tick's events cost, in a real session. */
bool measure_tracing(const struct programs *programs);
