/* The daemon as a whole: its loops, its socket and its main loop, from start to end. All [setup].
 */
#pragma once

#include "daemon/client.h"
#include "daemon/listener.h"
#include "daemon/loop.h"
#include "daemon/manager.h"

struct daemon {
    const struct options *options;
    sd_event *event;
    sd_event_source *timer;
    struct listener listener;
    struct client *clients;
    struct loop *loops[MAX_LOOPS];
    int loop_count;
    struct manager manager;
    const struct tracer *tracer; /* NULL if it could not be loaded */
    int wakefulness;             /* keeps the cores out of deep sleep; or -1 */
    int reloads;                 /* under way */
    int64_t closing_deadline;    /* 0 until a signal asks it to end */
};

/* Runs until a signal ends it. No device is touched until every rig has proved good. */
int daemon_run(const struct options *options, struct error *error);

/* Sees to whatever waits on the ticks, and sets the time at which to look again. */
void daemon_attend(struct daemon *daemon);
