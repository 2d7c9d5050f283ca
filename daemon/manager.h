/* What the daemon tells a service manager: its state, a status line, and that its loops tick. With
 * no manager nothing is sent. All [setup], on the main thread. */
#pragma once

#include "daemon/roster.h"

#define STATUS_LINE_SIZE 1024

struct daemon;

struct manager {
    int64_t interval; /* between two looks at the loops, ns; 0 with no manager */
    int64_t due;
    bool watchdog;
    struct {
        int64_t ticks;
        int64_t seen; /* when that count was new */
    } pulses[MAX_LOOPS];
    char status[STATUS_LINE_SIZE];
};

/* Once the loops run. */
void manager_start(struct daemon *daemon);

/* Call it often. */
void manager_attend(struct daemon *daemon);

void manager_tell_reloading(void);
void manager_tell_ready(void);

/* `time` is how long the stop may take, ns. */
void manager_tell_stopping(int64_t time);
