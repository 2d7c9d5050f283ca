/* What the tick shows the daemon's other threads, after each tick and without a lock. */
#pragma once

#include <stdatomic.h>

#include "daemon/spin.h"
#include "lib/chain/solves.h"
#include "lib/chain/tick.h"

/* What the shell counts, beside the tick's own state. */
struct tallies {
    struct spin spin;
    int64_t late_answers;      /* calls that a worker did not answer within their tick */
    int64_t expired_setpoints; /* times that a stream ran out */
    int64_t refused_setpoints; /* entries of a lease's ring */
    struct solves solves;
};

struct snapshot {
    struct tallies tallies;
    int64_t ticks; /* this and the rest are as in struct tick_state */
    int64_t missed;
    int64_t overrides;
    int64_t violations;
    enum mode mode;
    enum guarantee guarantee;
    bool arming;
    bool sampled; /* there has been a good sample */
    double margin;
    double dob_bandwidth;
    struct excitation excitation;
    struct cause fault;
    struct cause handover;
    struct cause alarm;
    struct cause refusal;
    struct controller_call situation;
};

struct snapshot_board {
    atomic_uint sequence; /* odd while the snapshot is written */
    struct snapshot snapshot;
};

/* [rt] From one thread at a time. */
void snapshot_publish(struct snapshot_board *board, const struct chain *chain,
                      const struct tick_state *state, const struct tallies *tallies);

/* [setup] The newest one, whole. */
void snapshot_read(const struct snapshot_board *board, struct snapshot *snapshot);
