/* The first half of the tick: from the sample to the controller's call. */
#include "lib/chain/modes.h"

/* The input stayed as it was through the ticks that were missed. */
static void advance_clock(const struct tick *tick, int64_t now)
{
    struct tick_state *state = tick->state;
    int m = tick->chain->model->input_count;
    int64_t missed = now - state->tick - 1;
    for (int64_t back = 1; back <= missed && back <= HISTORY_TICKS; back++)
        copy_values(state->history.inputs + history_row(now - back, m), state->applied, m);
    for (int i = 0; i < m; i++) {
        double ticks = (double)(missed + 1);
        state->controller.applied_sum[i] += ticks * state->applied[i];
        state->controller.request_sum[i] += ticks * (state->applied[i] + state->dob.estimate[i]);
    }
    state->missed += missed;
    state->ticks++;
    state->tick = now;
}

/* A bad sample is refused whole, and enters no state. */
static bool accept_sample(const struct tick *tick, const struct tick_input *input)
{
    struct tick_state *state = tick->state;
    bool fresh = input->reading == CTRLD_FRESH;
    int bad = fresh ? first_not_finite(input->sensors, tick->chain->model->sensor_count) : -1;
    if (fresh && bad < 0) {
        state->stale = 0;
        return true;
    }
    if (state->stale <= tick->chain->rig->stale_ticks)
        state->stale++;
    if (!fresh && input->reading != CTRLD_STALE)
        modes_fault(tick, REASON_PLANT_FAILED, 0);
    else if (state->stale > tick->chain->rig->stale_ticks)
        modes_fault(tick, fresh ? REASON_SAMPLE_NOT_FINITE : REASON_SAMPLE_STALE, fresh ? bad : 0);
    return false;
}

/* Updates the estimate and the DOB. Returns whether this sample continues a settled run of them. */
static bool estimate(const struct tick *tick, const double *sensors)
{
    const struct chain *chain = tick->chain;
    struct tick_state *state = tick->state;
    int64_t gap = state->tick - state->sampled;
    bool settled = estimator_settled(chain->estimator, &state->estimator);
    double before[MAX_STATES];
    copy_values(before, state->estimator.state, chain->model->state_count);
    estimator_update(chain->estimator, &state->estimator, sensors, &state->history, state->tick,
                     gap);

    bool continues = settled && gap > 0 && gap <= HISTORY_MAX_GAP;
    if (continues && chain->dob) {
        double input[MAX_INPUTS];
        history_mean(&state->history, chain->model->input_count,
                     state->sampled - chain->rig->delay_ticks, (int)gap, input);
        dob_update(chain->dob, &state->dob, before, state->estimator.state, input, (int)gap);
    }
    return continues;
}

static void check_step(const struct tick *tick, bool continues)
{
    const struct filter *filter = tick->chain->filter;
    struct tick_state *state = tick->state;
    if (!continues || !filter->estimate.known) {
        monitor_start(tick->chain->monitor, &state->gate.monitor, state->estimator.state);
        return;
    }
    for (int i = 0; filter->estimate.memory > 0 && i < filter->states; i++) {
        struct interval region = {filter->estimate.region_low[i], filter->estimate.region_high[i]};
        struct interval near =
            interval_around(state->estimator.state[i], filter->estimate.error[i]);
        if (!state->gate.has_plan && !interval_within(near, region))
            gate_distrust(filter, &state->gate, state->tick);
    }
    struct interval input[MAX_INPUTS];
    history_hull(&state->history, filter->inputs, state->sampled - filter->delay,
                 state->tick - 1 - filter->delay, input);
    int unexplained =
        monitor_check(tick->chain->monitor, &state->gate.monitor, state->estimator.state, input,
                      (double)(state->tick - state->sampled) * filter->tick);
    if (unexplained >= 0)
        modes_alarm(tick, (struct cause){REASON_UNEXPLAINED, unexplained, state->tick});
}

/* A tick with no good sample holds the input, as a missed one does. */
static void check_stall(const struct tick *tick, bool sampled)
{
    struct tick_state *state = tick->state;
    int64_t held = state->tick - state->sampled - sampled;
    if (held > tick->chain->filter->missed)
        modes_alarm(tick, (struct cause){REASON_STALL, held < INT32_MAX ? (int)held : INT32_MAX,
                                         state->tick});
}

static void renew_plan(const struct tick *tick, const struct certificate *offered)
{
    const struct filter *filter = tick->chain->filter;
    struct tick_state *state = tick->state;
    struct cause cause;
    if (gate_collect(filter, &state->gate, state->tick, offered, &cause))
        modes_answered(tick, cause);
    if (!state->gate.has_plan)
        return;
    cause = gate_check(filter, &state->gate, state->tick, state->estimator.state);
    if (cause.reason)
        modes_alarm(tick, cause);
}

void tick_situation(const struct chain *chain, const struct tick_state *state,
                    struct controller_call *call)
{
    int n = chain->model->state_count;
    int m = chain->model->input_count;
    call->tick = state->tick;
    call->time = (double)state->tick / chain->rig->rate;
    call->targets = state->targets;
    copy_values(call->state, state->estimator.state, n);
    copy_values(call->setpoint, state->setpoint, n);
    copy_values(call->applied, state->applied, m);
    copy_values(call->compensation, state->compensation, m);
    for (int i = 0; i < m; i++) {
        call->disturbance[i] = state->dob.estimate[i];
        call->mean_applied[i] = state->applied[i];
        call->mean_request[i] = state->applied[i] + state->dob.estimate[i];
    }
}

static void take_means(const struct tick *tick, bool first, struct controller_call *call)
{
    struct tick_state *state = tick->state;
    int m = tick->chain->model->input_count;
    double ticks = (double)(state->tick - state->controller.last);
    for (int i = 0; !first && i < m; i++) {
        call->mean_applied[i] = state->controller.applied_sum[i] / ticks;
        call->mean_request[i] = state->controller.request_sum[i] / ticks;
    }
    zero_values(state->controller.applied_sum, m);
    zero_values(state->controller.request_sum, m);
}

static void call_controller(const struct tick *tick)
{
    struct tick_state *state = tick->state;
    if (state->mode != MODE_ARMED || state->tick < state->controller.due ||
        state->controller.unanswered)
        return;
    struct controller_call *call = &tick->output->call;
    int divisor = state->controller.timing.divisor;
    bool first = state->controller.flags & CTRLD_FIRST;
    tick_situation(tick->chain, state, call);
    call->dt =
        (double)(first ? divisor : state->tick - state->controller.last) / tick->chain->rig->rate;
    call->flags = first ? CTRLD_FIRST : state->controller.flags;
    for (int i = 0; first && i < tick->chain->model->input_count; i++)
        call->compensation[i] = state->dob.estimate[i] - state->excited[i];
    take_means(tick, first, call);
    tick->output->call_controller = true;
    state->controller.flags = 0;
    state->controller.last = state->tick;
    state->controller.due = state->tick - state->tick % divisor + divisor;
    state->controller.unanswered = 1;
}

void tick_observe(const struct chain *chain, struct tick_state *state,
                  const struct tick_input *input, struct tick_output *output)
{
    const struct tick tick = {chain, state, output};
    output->events = 0;
    output->call_controller = output->certify = false;

    advance_clock(&tick, input->tick);
    modes_take_commands(&tick, input);
    bool sampled = accept_sample(&tick, input);
    if (chain->filter)
        check_stall(&tick, sampled);
    if (!sampled)
        return;

    bool continues = estimate(&tick, input->sensors);
    if (chain->filter) {
        check_step(&tick, continues);
        renew_plan(&tick, input->certificate);
    } else if (state->arming && estimator_settled(chain->estimator, &state->estimator)) {
        modes_arm(&tick);
    }
    state->sampled = state->tick;
    call_controller(&tick);
}
