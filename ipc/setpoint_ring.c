#include "ipc/setpoint_ring.h"

#include <math.h>

static const struct segment_format format = {
    .magic = "ctrld-p",
    .version = 1,
    .max_signals = CTRLD_MAX_SETPOINTS,
    .head_size = sizeof(struct setpoint_slot),
    .client_writes = true,
};

/* A bit for each of the loop's states. */
static uint64_t known_states(const struct setpoint_ring *ring)
{
    return UINT64_MAX >> (CTRLD_MAX_SETPOINTS - ring->segment.signal_count);
}

int setpoint_ring_create(struct setpoint_ring *ring, const struct signal_label *states,
                         int state_count, double period)
{
    *ring = (struct setpoint_ring){0};
    return segment_create(&ring->segment, &format, states, state_count, SETPOINT_RING_CAPACITY,
                          period);
}

int setpoint_ring_open(struct setpoint_ring *ring, int descriptor)
{
    *ring = (struct setpoint_ring){0};
    return segment_open(&ring->segment, &format, descriptor);
}

static bool rule(struct setpoint_entry *entry, enum setpoint_verdict verdict, int culprit)
{
    entry->verdict = verdict;
    entry->culprit = culprit;
    return verdict == SETPOINT_VALID;
}

bool setpoint_ring_judge(const struct setpoint_ring *ring, struct setpoint_entry *entry)
{
    uint64_t unknown = entry->states & ~known_states(ring);
    if (unknown)
        return rule(entry, SETPOINT_UNKNOWN_STATE, __builtin_ctzll(unknown));
    if (!entry->states)
        return rule(entry, SETPOINT_EMPTY, -1);
    for (uint64_t rest = entry->states; rest; rest &= rest - 1)
        if (!isfinite(entry->values[__builtin_ctzll(rest)]))
            return rule(entry, SETPOINT_NOT_FINITE, __builtin_ctzll(rest));
    if (!(entry->expiry >= 0 && entry->expiry < INFINITY))
        return rule(entry, SETPOINT_BAD_EXPIRY, -1);
    return rule(entry, SETPOINT_VALID, -1);
}

/* Reads each shared word once, and no more values than the slot holds. */
static bool take(struct setpoint_ring *ring, struct setpoint_entry *entry)
{
    struct setpoint_slot *slot = segment_slot(&ring->segment, ring->next);
    if (atomic_load_explicit(&slot->sequence, memory_order_acquire) != ring->next + 1)
        return false;
    word_load(&entry->states, &slot->states);
    word_load(&entry->expiry, &slot->expiry);
    shared_word *value = slot->values;
    for (uint64_t rest = entry->states & known_states(ring); rest; rest &= rest - 1)
        word_load(&entry->values[__builtin_ctzll(rest)], value++);
    ring->next++;
    return true;
}

int setpoint_ring_drain(struct setpoint_ring *ring, struct setpoint_entry *entries, int capacity)
{
    int count = 0;
    while (count < capacity && take(ring, &entries[count]))
        setpoint_ring_judge(ring, &entries[count++]);
    if (count > 0)
        atomic_store_explicit(&ring->segment.header->progress, ring->next, memory_order_release);
    return count;
}

bool setpoint_ring_write(struct setpoint_ring *ring, const struct setpoint_entry *entry)
{
    /* The daemon's count is fetched once a lap, not once an entry. */
    if (ring->next >= ring->limit)
        ring->limit = atomic_load_explicit(&ring->segment.header->progress, memory_order_acquire) +
                      ring->segment.slot_count;
    if (ring->next >= ring->limit)
        return false;

    struct setpoint_slot *slot = segment_slot(&ring->segment, ring->next);
    shared_word *value = slot->values;
    for (uint64_t rest = entry->states & known_states(ring); rest; rest &= rest - 1)
        word_store(value++, &entry->values[__builtin_ctzll(rest)]);
    word_store(&slot->states, &entry->states);
    word_store(&slot->expiry, &entry->expiry);
    atomic_store_explicit(&slot->sequence, ++ring->next, memory_order_release);
    return true;
}

const char *setpoint_verdict_text(enum setpoint_verdict verdict)
{
    static const char *const texts[] = {
        [SETPOINT_VALID] = "valid",
        [SETPOINT_EMPTY] = "it names no state",
        [SETPOINT_UNKNOWN_STATE] = "the loop has no such state",
        [SETPOINT_NOT_FINITE] = "the value is not finite",
        [SETPOINT_BAD_EXPIRY] = "the expiry is not a finite time above 0",
    };
    return texts[verdict];
}
