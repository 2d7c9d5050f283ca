/* A setpoint ring: the client that holds a loop's lease writes, and the tick drains. No entry is
 * ever overwritten unread: a full ring refuses the writer. The draining side trusts nothing in the
 * segment. */
#pragma once

#include <ctrld/client.h>

#include "ipc/segment.h"

#define SETPOINT_RING_CAPACITY 256

struct setpoint_slot {
    shared_word sequence; /* n + 1 once entry n, from 0, is whole */
    shared_word states;
    shared_word expiry;
    shared_word values[]; /* one for each bit of `states`, lowest first */
};

enum setpoint_verdict {
    SETPOINT_VALID,
    SETPOINT_EMPTY,         /* it names no state */
    SETPOINT_UNKNOWN_STATE, /* `culprit` is beyond the loop's states */
    SETPOINT_NOT_FINITE,    /* the value of `culprit` is NaN or infinite */
    SETPOINT_BAD_EXPIRY,    /* negative, NaN or infinite */
};

struct setpoint_entry {
    enum setpoint_verdict verdict;      /* set by the drain; unless valid, use only `culprit` */
    int culprit;                        /* a state's index, or -1 */
    uint64_t states;                    /* bit i: the entry sets state i */
    double expiry;                      /* s; 0 for a latched setpoint */
    double values[CTRLD_MAX_SETPOINTS]; /* by state; undefined where its bit is clear */
};

/* Either end. segment_close(&ring.segment) releases it. */
struct setpoint_ring {
    struct segment segment;
    uint64_t next;  /* the entry to write, or to take */
    uint64_t limit; /* the writer has room up to here, as far as it last saw */
};

/* [setup] Makes the daemon's end: a new one for each lease. The client is sent
 * `ring->segment.descriptor`. Fails as segment_create(). */
int setpoint_ring_create(struct setpoint_ring *ring, const struct signal_label *states,
                         int state_count, double period);

/* [rt] Takes up to `capacity` entries, oldest first, and returns how many. Each is copied and then
 * judged; a refused one is returned too, with its verdict. When a lease ends, drain until this
 * returns 0 or SETPOINT_RING_CAPACITY more entries have come, so that the client's last words
 * count. */
int setpoint_ring_drain(struct setpoint_ring *ring, struct setpoint_entry *entries, int capacity);

/* [setup] Makes the client's end. Fails as segment_open(). */
int setpoint_ring_open(struct setpoint_ring *ring, int descriptor);

/* [rt] Sets the entry's verdict and culprit, and returns whether it is valid. */
bool setpoint_ring_judge(const struct setpoint_ring *ring, struct setpoint_entry *entry);

/* [rt] Publishes an entry whose states are all the loop's; false if the ring is full. */
bool setpoint_ring_write(struct setpoint_ring *ring, const struct setpoint_entry *entry);

/* [rt] A verdict in a few words. */
const char *setpoint_verdict_text(enum setpoint_verdict verdict);
