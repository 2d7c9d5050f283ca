/* A loop's real-time thread: the shell around the tick that owns the clock. cycle.c runs the
 * stages; intake.c turns orders and setpoint rings into the tick's input. */
#pragma once

#include "daemon/certifier_thread.h"
#include "daemon/hosted.h"
#include "daemon/logbook.h"
#include "daemon/notices.h"
#include "daemon/orders.h"
#include "daemon/shadow.h"
#include "daemon/tracer.h"
#include "ipc/setpoint_ring.h"
#include "ipc/state_ring.h"
#include "lib/base/durations.h"
#include "lib/plugin/plant.h"

struct intake {
    struct order *taken[ORDER_LANES]; /* in this tick */
    unsigned stops;
    int swap_waited; /* ticks */

    struct setpoint_ring *ring;
    struct setpoint_entry entry;
    bool entry_held;    /* it could not join the last tick's setpoints */
    int release_waited; /* ticks */
    int64_t next_complaint;
};

/* The tick adds to them, and any thread may read them. */
struct timings {
    struct durations stages[STAGE_COUNT];
    struct durations compute; /* from the start until the input is written */
    struct durations worker;
    struct durations certificate;
};

/* Once the thread runs, all of this is its own, but for what the four last pointers lead to. */
struct cycle {
    const struct chain *chain;
    const struct plant *plant;
    struct hosted *controller;
    struct shadow *shadow;              /* or NULL */
    struct certifier_thread *certifier; /* NULL with no filter */
    struct tick_state *state;
    struct state_ring ring;

    struct tick_input input;
    struct tick_output output;
    double truth[MAX_STATES];
    struct intake intake;
    struct tallies tallies;
    struct timings timings;
    struct tick_report report;
    const struct tracer *tracer; /* may be NULL */
    int64_t origin;              /* the deadline of tick 0, with the plant's corrections so far */
    double period;               /* ns */
    atomic_int thread_id;

    struct mailbox *mailbox;
    struct snapshot_board *board;
    struct notices *notices;
    struct logbook *logbook;
};

/* [rt] Reads the plant for `input.tick`. */
void cycle_sample(struct cycle *cycle);

/* [rt] What the logbook is given. */
struct logbook_page cycle_page(const struct cycle *cycle);

/* [rt] The thread: runs ticks until the mailbox tells it to finish. It takes a struct cycle. */
void *cycle_run(void *argument);

/* [rt] Before the tick: fills in its commands, swap and setpoints. */
void intake_begin(struct cycle *cycle);

/* [rt] After its snapshot is out: gives back the orders that it took. */
void intake_end(struct cycle *cycle);
