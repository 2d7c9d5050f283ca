/* What a shell keeps of each tick so that it can be recorded and replayed: an entry, and now and
 * then a snapshot. Both are flat, begin with their size, and are made with no I/O or allocation, so
 * a real-time thread can fill them in a ring that another thread drains into recording.h:
 *
 *     journal_begin(entry, chain, state, &input);      once the input is complete
 *     ...tick_observe(), the controller, tick_act()...
 *     journal_end(entry, chain, state, &result, &output, plant_state);
 *     entry->latency_ns = ...; entry->compute_ns = ...;
 *     ...publish entry->size bytes...
 *     if (journal_snapshot_is_due(chain, state, entry->missed))
 *         ...journal_snapshot(), and publish its `size` bytes after the entry...
 *
 * A ring that is full simply drops them: the recording sees the gap and counts it, and a replay
 * goes on from the next snapshot. Their layout holds for one build only. */
#pragma once

#include "lib/chain/signals.h"
#include "lib/formats/bytes.h"

/* Raise it when replay data change in a way that no size in build_layout() shows. */
#define JOURNAL_VERSION 1

struct journal_entry {
    size_t size; /* of the whole: a multiple of 8, and at most journal_entry_capacity() */
    int64_t tick;
    int64_t missed; /* just before it */
    uint32_t latency_ns;
    uint32_t compute_ns;
    enum mode mode;
    enum guarantee guarantee;
    enum tick_swap swap; /* if there is one, see recording_set_controller() */
    double margin;
    double values[]; /* the signals; a shadow's, which a live shell fills; then the replay data */
};

/* The state between two ticks. */
struct journal_snapshot {
    size_t size;  /* of the whole: a multiple of 8 */
    int64_t tick; /* the last that ran; -1 before the first */
    size_t memory_size;
    struct certify_request request; /* that is out, if the gate is awaiting an answer */
    uint64_t data[];                /* the tick's state; then the controller's memory */
};

/* An entry's replay data, unpacked. */
struct journal_tick {
    struct tick_input input; /* with no certificate */
    bool offered;            /* the answer to the request that was out: certify() gives it again */
    struct controller_result result;
    unsigned events;
    struct cause fault; /* these four are set only with events */
    struct cause handover;
    struct cause alarm;
    struct cause refusal;
    bool has_estimate; /* it is not what the signals show as the state */
    double estimate[MAX_STATES];
};

/* [rt] */
size_t journal_entry_capacity(const struct model *model);

/* [rt] The size of one with no events, while setpoints come. */
size_t journal_entry_usual(const struct model *model);

/* [rt] Before tick_observe(). */
void journal_begin(struct journal_entry *entry, const struct chain *chain,
                   const struct tick_state *state, const struct tick_input *input);

/* [rt] After tick_act(). `plant_state` is the estimate, or a simulation's truth. */
void journal_end(struct journal_entry *entry, const struct chain *chain,
                 const struct tick_state *state, const struct controller_result *result,
                 const struct tick_output *output, const double *plant_state);

/* [rt] */
struct cursor journal_replay_data(const struct journal_entry *entry, const struct model *model);

/* [rt] Returns false if the data are malformed. */
bool journal_decode(struct cursor data, const struct model *model, int64_t tick,
                    struct journal_tick *result);

/* [rt] Ticks between snapshots: a second, or 1000 ticks if that is longer. */
int64_t journal_snapshot_period(const struct chain *chain);

/* [rt] After the first tick of each such period. */
bool journal_snapshot_is_due(const struct chain *chain, const struct tick_state *state,
                             int64_t missed);

/* [rt] */
size_t journal_snapshot_size(const struct chain *chain, size_t memory_size);

/* [rt] `output` is the one that all ticks have written to. Replay does not need the controller's
 * memory, which only lets a trial of other settings start where the controller was: give none
 * (size 0) if it is out of reach, or a call is unanswered. */
void journal_snapshot(struct journal_snapshot *snapshot, const struct chain *chain,
                      const struct tick_state *state, const struct tick_output *output,
                      const void *memory, size_t memory_size);
