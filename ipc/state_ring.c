/* Each slot is a sequence lock. Its words are stored with release order and loaded with acquire
 * order, so a reader that sees any word of a later sample also sees that sample's odd sequence
 * when it looks again. No fence is needed. */
#include "ipc/state_ring.h"

static const struct segment_format format = {
    .magic = "ctrld-s",
    .version = 1,
    .max_signals = CTRLD_MAX_COLUMNS,
    .head_size = sizeof(struct state_slot),
};

static uint64_t complete(uint64_t number)
{
    return 2 * number + 2;
}

static uint64_t published(const struct state_ring *ring)
{
    return atomic_load_explicit(&ring->segment.header->progress, memory_order_acquire);
}

size_t state_ring_slot_size(int column_count)
{
    return segment_slot_size(&format, column_count);
}

int state_ring_create(struct state_ring *ring, const struct signal_label *columns, int column_count,
                      uint32_t capacity, double period)
{
    *ring = (struct state_ring){0};
    return segment_create(&ring->segment, &format, columns, column_count, capacity, period);
}

void state_ring_publish(struct state_ring *ring, const struct ctrld_sample *sample,
                        const double *values)
{
    uint64_t number = ring->next++;
    int count = ring->segment.signal_count;
    struct state_slot *slot = segment_slot(&ring->segment, number);
    atomic_store_explicit(&slot->sequence, complete(number) - 1, memory_order_release);
    for (size_t i = 0; i < SAMPLE_HEAD_WORDS; i++)
        word_store(&slot->head[i], (const char *)sample + i * sizeof(shared_word));
    for (int i = 0; i < count; i++)
        word_store(&slot->values[i], &values[i]);
    atomic_store_explicit(&slot->sequence, complete(number), memory_order_release);
    atomic_store_explicit(&ring->segment.header->progress, number + 1, memory_order_release);
}

int state_ring_open(struct state_ring *ring, int descriptor)
{
    *ring = (struct state_ring){0};
    int result = segment_open(&ring->segment, &format, descriptor);
    if (result == 0)
        state_ring_skip(ring);
    return result;
}

bool state_ring_ready(const struct state_ring *ring)
{
    struct state_slot *slot = segment_slot(&ring->segment, ring->next);
    return atomic_load_explicit(&slot->sequence, memory_order_acquire) >= complete(ring->next);
}

/* The next sample has been overwritten: moves on to the oldest that may still be there. */
static void catch_up(struct state_ring *ring)
{
    uint64_t end = published(ring);
    uint64_t oldest = ring->next + 1;
    if (end > oldest + ring->segment.slot_count)
        oldest = end - ring->segment.slot_count;
    ring->lost += oldest - ring->next;
    ring->next = oldest;
}

bool state_ring_read(struct state_ring *ring, struct ctrld_sample *sample, double *values)
{
    int count = ring->segment.signal_count;
    for (;; catch_up(ring)) {
        struct state_slot *slot = segment_slot(&ring->segment, ring->next);
        uint64_t wanted = complete(ring->next);
        uint64_t found = atomic_load_explicit(&slot->sequence, memory_order_acquire);
        if (found < wanted)
            return false;
        if (found > wanted)
            continue;
        for (size_t i = 0; i < SAMPLE_HEAD_WORDS; i++)
            word_load((char *)sample + i * sizeof(shared_word), &slot->head[i]);
        for (int i = 0; i < count; i++)
            word_load(&values[i], &slot->values[i]);
        if (atomic_load_explicit(&slot->sequence, memory_order_acquire) == wanted) {
            ring->next++;
            return true;
        }
    }
}

void state_ring_skip(struct state_ring *ring)
{
    uint64_t end = published(ring);
    if (end > ring->next)
        ring->next = end - 1;
}
