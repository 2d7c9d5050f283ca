#include "daemon/snapshot.h"

#include <sched.h>

void snapshot_publish(struct snapshot_board *board, const struct chain *chain,
                      const struct tick_state *state, const struct tallies *tallies)
{
    struct snapshot *snapshot = &board->snapshot;
    unsigned sequence = atomic_load_explicit(&board->sequence, memory_order_relaxed);
    atomic_store_explicit(&board->sequence, sequence + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);

    snapshot->tallies = *tallies;
    snapshot->ticks = state->ticks;
    snapshot->missed = state->missed;
    snapshot->overrides = state->overrides;
    snapshot->violations = state->violations;
    snapshot->mode = state->mode;
    snapshot->guarantee = state->guarantee;
    snapshot->arming = state->arming;
    snapshot->sampled = state->sampled >= 0;
    snapshot->margin = state->margin;
    snapshot->dob_bandwidth = state->dob.bandwidth;
    snapshot->excitation = state->excitation;
    snapshot->fault = state->fault;
    snapshot->handover = state->handover;
    snapshot->alarm = state->alarm;
    snapshot->refusal = state->refusal;
    tick_situation(chain, state, &snapshot->situation);

    atomic_store_explicit(&board->sequence, sequence + 2, memory_order_release);
}

void snapshot_read(const struct snapshot_board *board, struct snapshot *snapshot)
{
    for (;; sched_yield()) {
        unsigned sequence = atomic_load_explicit(&board->sequence, memory_order_acquire);
        *snapshot = board->snapshot;
        atomic_thread_fence(memory_order_acquire);
        if (sequence % 2 == 0 &&
            sequence == atomic_load_explicit(&board->sequence, memory_order_relaxed))
            return;
    }
}
