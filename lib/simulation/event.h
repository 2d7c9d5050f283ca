/* One timed event of a scenario: something that an operator does, or that goes wrong. */
#pragma once

#include "lib/simulation/simulation.h"

#define EVENT_ACTIONS                                                                              \
    "setpoint load tune excitation command controller stall stale nan_samples kick plant"

/* In the order of EVENT_ACTIONS. */
enum action {
    ACTION_SETPOINT,
    ACTION_LOAD,
    ACTION_TUNE,
    ACTION_EXCITATION,
    ACTION_COMMAND,
    ACTION_CONTROLLER,
    ACTION_STALL,
    ACTION_STALE,
    ACTION_NAN_SAMPLES,
    ACTION_KICK,
    ACTION_PLANT,
};

struct event {
    int64_t tick;
    int place; /* in the file, which orders the events of one tick */
    enum action action;
    const struct node *node; /* the action's value */
    int number;              /* a count of ticks, a command or a controller's failure */
    uint64_t states;
    double setpoint[MAX_STATES];
    struct excitation excitation;
    double dob_bandwidth;
    struct controller
        *controller; /* of a load or a tune, once prepared and until it is swapped in */
};

/* [setup] Reads one into a zeroed event. It runs no plugin's code, and keeps pointers into `item`.
 */
int event_read(const struct rig *rig, const struct node *item, double duration, struct event *event,
               struct error *error);

/* [setup] Creates the controllers of events that are in order of time, and tries their changes to
 * the plant on a spare one. After this, none can fail for its settings. */
int events_prepare(const struct rig *rig, struct event *events, int count, struct error *error);

/* [setup] Makes it happen at the simulation's next tick. Returns 1 if it has, and 0 if it must
 * wait: like the daemon, a tick takes one command and one swap. */
int event_apply(struct event *event, struct simulation *simulation, struct error *error);
