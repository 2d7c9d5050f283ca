/* From the main thread's orders and a lease's ring to the tick's input. All [rt]. */
#include "daemon/cycle.h"

#define RETUNE_PATIENCE 1.0 /* s for which a retune waits for the controller to be idle */
#define LONGEST_EXPIRY 1e15 /* ticks */

static void take(struct cycle *cycle, enum lane lane, struct order *order)
{
    order->tick = cycle->input.tick;
    cycle->intake.taken[lane] = order;
}

/* A stop goes first, and voids any command from before it: an earlier `reset` must not undo it. */
static void take_command(struct cycle *cycle)
{
    struct mailbox *mailbox = cycle->mailbox;
    struct order *order = mailbox->lanes[LANE_COMMAND];
    unsigned stops = mailbox->stops_asked;
    if (stops != cycle->intake.stops) {
        cycle->intake.stops = stops;
        cycle->input.command = COMMAND_STOP;
    } else if (mailbox->closing) {
        cycle->input.command = COMMAND_DISARM;
    } else if (order) {
        order->overtaken = order->stops != stops && order->command != COMMAND_DISARM;
        cycle->input.command = order->overtaken ? COMMAND_NONE : order->command;
        take(cycle, LANE_COMMAND, order);
    }
}

static enum tick_swap carry_memory(struct cycle *cycle, struct hosted *next)
{
    const struct hosted *present = cycle->controller;
    /* A retune gives no authority back; when that returns, the controller starts afresh. */
    if (cycle->state->handover.reason)
        return SWAP_RETUNED;
    if (cycle->state->controller.unanswered ||
        next->facts.memory_size != present->facts.memory_size)
        return SWAP_NEW;
    memcpy(next->memory, present->memory, next->facts.memory_size);
    return SWAP_RETUNED;
}

/* A tick's setpoints are all latched or all streamed. Returns false if these must wait for the
 * next. */
static bool add_setpoints(struct cycle *cycle, uint64_t states, const double *values, double expiry)
{
    struct tick_input *input = &cycle->input;
    if (input->setpoint_mask & ~states && (expiry > 0) != (input->setpoint_ticks > 0))
        return false;
    for (uint64_t rest = states; rest; rest &= rest - 1)
        input->setpoint[__builtin_ctzll(rest)] = values[__builtin_ctzll(rest)];
    input->setpoint_mask |= states;
    double ticks = greater(1, ceil(expiry * cycle->chain->rig->rate * (1 - 1e-9)));
    input->setpoint_ticks = expiry > 0 ? (int64_t)lesser(ticks, LONGEST_EXPIRY) : 0;
    return true;
}

static void take_swap(struct cycle *cycle)
{
    struct order *order = cycle->mailbox->lanes[LANE_SWAP];
    if (!order)
        return;
    if (order->controller && order->retune && cycle->state->controller.unanswered &&
        cycle->intake.swap_waited++ < RETUNE_PATIENCE * cycle->chain->rig->rate)
        return;
    cycle->intake.swap_waited = 0;
    if (order->controller) {
        cycle->input.swap = order->retune ? carry_memory(cycle, order->controller) : SWAP_NEW;
        cycle->input.timing = order->controller->facts.timing;
        hosted_abandon(cycle->controller);
        cycle->controller = order->controller;
    }
    if (order->replaces_shadow)
        cycle->shadow = order->shadow;
    cycle->input.dob_bandwidth = order->dob_bandwidth;
    if (order->states)
        add_setpoints(cycle, order->states, order->values, 0); /* the tick has none yet */
    take(cycle, LANE_SWAP, order);
}

static void take_excitation(struct cycle *cycle)
{
    struct order *order = cycle->mailbox->lanes[LANE_EXCITATION];
    cycle->input.excite = order != NULL;
    cycle->input.excitation = order ? order->excitation : (struct excitation){0};
    if (order)
        take(cycle, LANE_EXCITATION, order);
}

/* All are counted, and one a second is logged. */
static void refuse_entry(struct cycle *cycle, const struct setpoint_entry *entry)
{
    int64_t tick = cycle->input.tick;
    cycle->tallies.refused_setpoints++;
    if (tick < cycle->intake.next_complaint)
        return;
    cycle->intake.next_complaint = tick + (int64_t)ceil(cycle->chain->rig->rate);
    struct cause cause = {(enum reason)entry->verdict, entry->culprit, tick};
    notices_post(cycle->notices,
                 (struct notice){EVENT_ENTRY_REFUSED, tick, cycle->state->mode, cause});
}

/* Returns whether the ring was emptied. */
static bool drain_ring(struct cycle *cycle)
{
    struct intake *intake = &cycle->intake;
    struct setpoint_entry *entry = &intake->entry;
    for (int i = 0; intake->ring && i < SETPOINT_RING_CAPACITY; i++) {
        if (!intake->entry_held && setpoint_ring_drain(intake->ring, entry, 1) == 0)
            return true;
        if (entry->verdict != SETPOINT_VALID) {
            refuse_entry(cycle, entry);
            continue;
        }
        intake->entry_held = !add_setpoints(cycle, entry->states, entry->values, entry->expiry);
        if (intake->entry_held)
            break;
    }
    return !intake->ring;
}

static void take_setpoints(struct cycle *cycle)
{
    struct intake *intake = &cycle->intake;
    /* The order is read first: all that the client wrote before it is then in the ring. */
    struct order *order = cycle->mailbox->lanes[LANE_SETPOINT];
    bool emptied = drain_ring(cycle);
    if (!order)
        return;
    if (order->action == SETPOINT_SET) {
        if (!add_setpoints(cycle, order->states, order->values, 0))
            return;
    } else if (emptied || ++intake->release_waited > SETPOINT_RING_CAPACITY) {
        intake->ring = order->action == SETPOINT_LEASE ? order->ring : NULL;
        intake->entry_held = false;
        intake->release_waited = 0;
    } else {
        return;
    }
    take(cycle, LANE_SETPOINT, order);
}

void intake_begin(struct cycle *cycle)
{
    take_command(cycle);
    take_swap(cycle);
    take_setpoints(cycle);
    take_excitation(cycle);
}

void intake_end(struct cycle *cycle)
{
    struct mailbox *mailbox = cycle->mailbox;
    for (int lane = 0; lane < ORDER_LANES; lane++)
        if (TAKE(cycle->intake.taken[lane]))
            mailbox->lanes[lane] = NULL;
    if (cycle->input.command == COMMAND_STOP)
        mailbox->stops_taken = cycle->intake.stops;
}
