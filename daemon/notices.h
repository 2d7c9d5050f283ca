/* The tick's events, on their way to the log: a ring that the tick fills and never waits for. */
#pragma once

#include <stdatomic.h>

#include "daemon/chronicle.h"
#include "lib/chain/tick.h"

#define NOTICE_CAPACITY 256

/* The shell's own event. Its cause has a setpoint_verdict for a reason, and the state at fault. */
#define EVENT_ENTRY_REFUSED (1U << 31)

struct notice {
    unsigned event;
    int64_t tick;
    enum mode mode;
    struct cause cause;
};

struct notices {
    atomic_uint posted;
    atomic_uint logged;
    atomic_uint dropped;
    struct notice ring[NOTICE_CAPACITY];
    struct chronicle chronicle; /* the main thread's */
};

/* [rt] */
void notices_post(struct notices *notices, struct notice notice);

/* [rt] One notice for each of a tick's events. */
void notices_post_events(struct notices *notices, unsigned events, const struct tick_state *state);

/* [setup] Logs those that wait, and adds their causes to the chronicle. */
void notices_log(struct notices *notices, const struct rig *rig);
