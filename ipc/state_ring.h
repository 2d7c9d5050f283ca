/* The state ring: a loop publishes a sample a tick, and any number of readers follow it through
 * read-only mappings. The writer never waits; a reader that falls a lap behind counts its loss. */
#pragma once

#include <ctrld/client.h>

#include "ipc/segment.h"

#define SAMPLE_HEAD_WORDS (sizeof(struct ctrld_sample) / sizeof(shared_word))

struct state_slot {
    shared_word sequence; /* for sample n, from 0: 2n + 1 while it is written, then 2n + 2 */
    shared_word head[SAMPLE_HEAD_WORDS];
    shared_word values[];
};

/* The writer's or one reader's end. segment_close(&ring.segment) releases either. */
struct state_ring {
    struct segment segment;
    uint64_t next; /* the sample to publish, or to read */
    uint64_t lost; /* a reader's samples overwritten before it came to them */
};

/* [setup] The bytes that one sample takes, for choosing a capacity. */
size_t state_ring_slot_size(int column_count);

/* [setup] Makes the writer's end, holding the last `capacity` samples. Clients are sent
 * `ring->segment.descriptor`. Fails as segment_create(). */
int state_ring_create(struct state_ring *ring, const struct signal_label *columns, int column_count,
                      uint32_t capacity, double period);

/* [rt] Publishes one sample, with a value for each column. */
void state_ring_publish(struct state_ring *ring, const struct ctrld_sample *sample,
                        const double *values);

/* [setup] Makes a reader's end, at the newest sample so far. Fails as segment_open(). */
int state_ring_open(struct state_ring *ring, int descriptor);

/* [rt] Whether a reader has an unread sample. */
bool state_ring_ready(const struct state_ring *ring);

/* [rt] Copies the oldest unread sample that is still there; false if there is none. */
bool state_ring_read(struct state_ring *ring, struct ctrld_sample *sample, double *values);

/* [rt] Passes over all unread samples but the newest, without counting them as lost. */
void state_ring_skip(struct state_ring *ring);
