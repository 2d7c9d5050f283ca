/* What passes between the tick and a controller. Flat, so that it can cross to another process. */
#pragma once

#include <stdint.h>

#include "lib/base/limits.h"

/* The fields of struct ctrld_step. */
struct controller_call {
    int64_t tick;
    double time;
    double dt;
    uint32_t flags;
    uint64_t targets;
    double state[MAX_STATES];
    double setpoint[MAX_STATES];
    double applied[MAX_INPUTS];
    double compensation[MAX_INPUTS];
    double disturbance[MAX_INPUTS];
    double mean_applied[MAX_INPUTS];
    double mean_request[MAX_INPUTS];
};

enum controller_status {
    CONTROLLER_SILENT, /* it was not called, or has not answered yet */
    CONTROLLER_DONE,
    CONTROLLER_ERROR,
    CONTROLLER_CRASHED, /* its process is gone; this may come at any tick */
};

struct controller_result {
    enum controller_status status;
    double input[MAX_INPUTS];
    int32_t solve; /* an enum ctrld_solve, for reports alone */
};

struct controller_timing {
    int divisor;       /* ticks in each of its periods */
    int timeout_ticks; /* ticks without an answer after which it counts as hung */
};
