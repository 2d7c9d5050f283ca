#include "lib/chain/modes.h"

/* The certificates that arming asks for before it gives up. */
#define ARMING_ATTEMPTS 10

static struct cause now(const struct tick *tick, enum reason reason, int index)
{
    return (struct cause){reason, index, tick->state->tick};
}

/* The controller starts afresh, at once, holding the input where it is until it answers. */
static void restart_controller(struct tick_state *state, int inputs)
{
    state->controller.flags = CTRLD_FIRST;
    state->controller.due = 0;
    for (int i = 0; i < inputs; i++)
        state->requested[i] = state->applied[i] + state->dob.estimate[i] - state->excited[i];
}

/* While the plant is driven: the controller has it unless it has failed or there is no plan. */
static void choose_driver(const struct tick *tick)
{
    struct tick_state *state = tick->state;
    state->uncovered = tick->chain->filter && !state->gate.has_plan;
    enum mode mode = state->uncovered || state->handover.reason ? MODE_FALLBACK : MODE_ARMED;
    if (mode == MODE_ARMED && state->mode != MODE_ARMED)
        restart_controller(state, tick->chain->model->input_count);
    if (mode == MODE_FALLBACK)
        state->fallback_due = 0;
    state->mode = mode;
}

static void refuse_arming(const struct tick *tick, struct cause cause)
{
    tick->state->arming = 0;
    tick->state->refusal = cause;
    tick->output->events |= EVENT_ARM_REFUSED;
}

static void stop_driving(const struct tick *tick, enum mode mode, struct cause cause)
{
    if (tick->state->arming)
        refuse_arming(tick, cause);
    tick->state->mode = mode;
    tick->state->uncovered = false;
    if (tick->state->excitation_began >= 0)
        tick->state->excitation.signal = EXCITATION_OFF;
    gate_drop(&tick->state->gate);
}

void modes_fault(const struct tick *tick, enum reason reason, int index)
{
    if (tick->state->mode == MODE_FAULT)
        return;
    tick->state->fault = now(tick, reason, index);
    tick->output->events |= EVENT_FAULT;
    stop_driving(tick, MODE_FAULT, tick->state->fault);
}

static void hand_over(const struct tick *tick, enum reason reason, int index)
{
    struct tick_state *state = tick->state;
    if (!state->handover.reason)
        state->handover = now(tick, reason, index);
    if (!tick_is_driving(state))
        return;
    if (tick->chain->fallback)
        choose_driver(tick);
    else
        modes_fault(tick, reason, index);
}

void modes_controller_failed(const struct tick *tick, enum reason reason, int index)
{
    bool news = !tick->state->handover.reason;
    if (news || reason == REASON_CONTROLLER_HUNG)
        tick->output->events |= EVENT_CONTROLLER_FAILED;
    if (news)
        hand_over(tick, reason, index);
}

void modes_alarm(const struct tick *tick, struct cause cause)
{
    struct tick_state *state = tick->state;
    bool had_plan = state->gate.has_plan;
    if (state->gate.awaiting && state->arming)
        modes_answered(tick, cause);
    gate_drop(&state->gate);
    gate_distrust(tick->chain->filter, &state->gate, state->tick);
    if (!had_plan)
        return;
    state->alarm = cause;
    tick->output->events |= EVENT_ALARM;
    choose_driver(tick);
}

void modes_arm(const struct tick *tick)
{
    struct tick_state *state = tick->state;
    state->arming = 0;
    state->handover = state->refusal = (struct cause){0};
    if (!tick->chain->filter || state->gate.has_plan)
        state->alarm = (struct cause){0};
    tick->output->events |= EVENT_ARMED;
    choose_driver(tick);
}

void modes_answered(const struct tick *tick, struct cause refusal)
{
    struct tick_state *state = tick->state;
    if (state->arming && !refusal.reason) {
        modes_arm(tick);
    } else if (state->arming && --state->arming == 0) {
        refuse_arming(tick, refusal);
    } else if (!refusal.reason && state->uncovered) {
        tick->output->events |= EVENT_RECOVERED;
        choose_driver(tick);
    }
}

static void take_command(const struct tick *tick, enum tick_command command)
{
    struct tick_state *state = tick->state;
    switch (command) {
    case COMMAND_ARM:
        if (state->mode == MODE_FAULT)
            refuse_arming(tick, now(tick, REASON_FAULT_LATCHED, 0));
        else if (tick_is_driving(state))
            modes_arm(tick);
        else
            state->arming = ARMING_ATTEMPTS;
        break;
    case COMMAND_DISARM:
        if (state->mode != MODE_FAULT)
            stop_driving(tick, MODE_DISARMED, now(tick, REASON_DISARMED, 0));
        break;
    case COMMAND_STOP:
        modes_fault(tick, REASON_EMERGENCY_STOP, 0);
        break;
    case COMMAND_RESET:
        if (state->mode == MODE_FAULT) {
            state->mode = MODE_DISARMED;
            state->fault = (struct cause){0};
        }
        break;
    case COMMAND_NONE:
        break;
    }
}

static void take_swap(const struct tick *tick, const struct tick_input *input)
{
    struct tick_state *state = tick->state;
    bool carried = input->swap == SWAP_RETUNED && !state->controller.unanswered &&
                   !(state->controller.flags & CTRLD_FIRST);
    state->controller.timing = input->timing;
    state->controller.unanswered = 0;
    if (carried) {
        state->controller.flags |= CTRLD_RETUNED;
        state->controller.due = 0;
    } else {
        restart_controller(state, tick->chain->model->input_count);
    }
    if (input->swap == SWAP_NEW && state->handover.reason) {
        state->handover = (struct cause){0};
        if (tick_is_driving(state))
            choose_driver(tick);
    }
}

static void take_setpoint(const struct tick *tick, const struct tick_input *input)
{
    struct tick_state *state = tick->state;
    int n = tick->chain->model->state_count;
    for (int i = 0; i < n; i++)
        if (input->setpoint_mask >> i & 1 && !isfinite(input->setpoint[i])) {
            tick->output->events |= EVENT_SETPOINT_REFUSED;
            return;
        }
    for (int i = 0; i < n; i++)
        if (input->setpoint_mask >> i & 1)
            state->setpoint[i] = input->setpoint[i];
    state->targets |= input->setpoint_mask;
    if (input->setpoint_ticks > 0) {
        state->streamed |= input->setpoint_mask;
        state->expiry = state->tick + input->setpoint_ticks;
    } else {
        state->streamed &= ~input->setpoint_mask;
    }
}

/* But for EXPIRY_HOLD, an expired setpoint is gone: arming again does not bring it back. */
static void expire_setpoint(const struct tick *tick)
{
    struct tick_state *state = tick->state;
    const struct rig *rig = tick->chain->rig;
    uint64_t expired = rig->expiry == EXPIRY_HOLD ? 0 : state->streamed;
    state->streamed = 0;
    tick->output->events |= EVENT_SETPOINT_EXPIRED;
    for (int i = 0; i < rig->model->state_count; i++)
        if (expired >> i & 1)
            state->setpoint[i] = rig->setpoint[i];
    state->targets = (state->targets & ~expired) | rig->targets;
    if (!tick_is_driving(state))
        return;
    if (rig->expiry == EXPIRY_FALLBACK)
        hand_over(tick, REASON_SETPOINT_EXPIRED, 0);
    else if (rig->expiry == EXPIRY_STOP)
        modes_fault(tick, REASON_SETPOINT_EXPIRED, 0);
}

static void take_excitation(const struct tick *tick, const struct excitation *excitation)
{
    bool sound = excitation_is_sound(excitation, tick->chain->model->input_count);
    tick->state->excitation = sound ? *excitation : (struct excitation){0};
    tick->state->excitation_began = -1;
}

void modes_take_commands(const struct tick *tick, const struct tick_input *input)
{
    struct tick_state *state = tick->state;
    if (input->swap != SWAP_NONE)
        take_swap(tick, input);
    take_command(tick, input->command);
    if (input->dob_bandwidth > 0 && isfinite(input->dob_bandwidth) && tick->chain->dob)
        dob_tune(tick->chain->dob, &state->dob, input->dob_bandwidth);
    if (input->excite)
        take_excitation(tick, &input->excitation);
    if (input->setpoint_mask)
        take_setpoint(tick, input);
    if (state->streamed && state->tick >= state->expiry)
        expire_setpoint(tick);
}

const char *mode_name(enum mode mode)
{
    static const char *const names[] = {"disarmed", "armed", "fallback", "fault"};
    return names[mode];
}
