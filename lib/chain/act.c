/* The second half of the tick: from the controller's result to the applied input. */
#include "lib/chain/modes.h"

/* A late controller's last output stands. Lateness counts the ticks that ran: when the whole
 * machine stalls, the controller is not to blame. */
static void take_result(const struct tick *tick, const struct controller_result *result)
{
    struct tick_state *state = tick->state;
    int m = tick->chain->model->input_count;
    if (result->status == CONTROLLER_SILENT) {
        int *unanswered = &state->controller.unanswered;
        if (*unanswered && ++*unanswered > state->controller.timing.timeout_ticks + 1) {
            *unanswered = 0;
            modes_controller_failed(tick, REASON_CONTROLLER_HUNG, 0);
        }
        return;
    }
    bool awaited = state->controller.unanswered && !(state->controller.flags & CTRLD_FIRST);
    state->controller.unanswered = 0;
    if (result->status == CONTROLLER_CRASHED)
        modes_controller_failed(tick, REASON_CONTROLLER_CRASHED, 0);
    else if (!awaited)
        return;
    else if (result->status != CONTROLLER_DONE)
        modes_controller_failed(tick, REASON_CONTROLLER_ERROR, 0);
    else if (!all_finite(result->input, m))
        modes_controller_failed(tick, REASON_CONTROLLER_NOT_FINITE,
                                first_not_finite(result->input, m));
    else if (state->mode == MODE_ARMED)
        copy_values(state->requested, result->input, m);
}

static void run_fallback(const struct tick *tick)
{
    const struct fallback *fallback = tick->chain->fallback;
    struct tick_state *state = tick->state;
    int m = tick->chain->model->input_count;
    if (state->tick < state->fallback_due)
        return;
    state->fallback_due = state->tick - state->tick % fallback->divisor + fallback->divisor;
    double input[MAX_INPUTS];
    fallback_apply(fallback, NULL, state->estimator.state, input);
    if (all_finite(input, m))
        copy_values(state->requested, input, m);
    else
        modes_fault(tick, REASON_FALLBACK_NOT_FINITE, first_not_finite(input, m));
}

/* The excitation for this tick. The DOB is told the applied input, so it leaves this alone. */
static void excite(const struct tick *tick, double *added)
{
    struct tick_state *state = tick->state;
    bool active = state->excitation.signal != EXCITATION_OFF && state->mode == MODE_ARMED;
    if (active && state->excitation_began < 0)
        state->excitation_began = state->tick;
    int64_t age = state->tick - state->excitation_began;
    for (int i = 0; i < tick->chain->model->input_count; i++)
        added[i] = active ? excitation_value(&state->excitation, i, age) : 0;
    if (state->excitation_began >= 0 && excitation_is_over(&state->excitation, age))
        state->excitation.signal = EXCITATION_OFF;
}

/* What a limit or the gate took off is charged to the excitation first, and to the controller only
 * beyond that: else its anti-windup would undo every step that the slew limit delays. */
static void account_for_excitation(const struct tick *tick, const double *added)
{
    struct tick_state *state = tick->state;
    for (int i = 0; i < tick->chain->model->input_count; i++) {
        double before = state->mode == MODE_ARMED ? state->excited[i] : 0;
        double surplus = state->applied[i] - (state->requested[i] - state->compensation[i]);
        state->excited[i] = clamp(surplus, lesser(0, lesser(before, added[i])),
                                  greater(0, greater(before, added[i])));
        state->compensation[i] -= state->excited[i];
    }
}

/* Under the fallback the DOB goes on estimating, and stops compensating. */
static void compensate(const struct tick *tick, const double *added, double *wanted)
{
    const struct model *model = tick->chain->model;
    struct tick_state *state = tick->state;
    for (int i = 0; i < model->input_count; i++) {
        state->compensation[i] = state->mode == MODE_ARMED ? state->dob.estimate[i] : 0;
        wanted[i] = clamp(state->requested[i] - state->compensation[i] + added[i],
                          model->inputs[i].min, model->inputs[i].max);
    }
}

/* Moves from the last input towards `target` for the time that has passed since. */
static double slew(const struct tick *tick, int input, double target)
{
    const struct tick_state *state = tick->state;
    double reach = tick->chain->model->inputs[input].slew * tick->chain->rig->period *
                   (double)(state->tick - state->acted);
    return clamp(target, state->applied[input] - reach, state->applied[input] + reach);
}

static void drive(const struct tick *tick, double *wanted)
{
    const struct chain *chain = tick->chain;
    struct tick_state *state = tick->state;
    double input[MAX_INPUTS];
    double added[MAX_INPUTS];
    excite(tick, added);
    int m = chain->model->input_count;
    compensate(tick, added, wanted);
    for (int i = 0; i < m; i++)
        input[i] = slew(tick, i, wanted[i]);
    state->override = chain->filter && (gate_pass(chain->filter, &state->gate, state->tick,
                                                  state->estimator.state, state->applied, input) ||
                                        state->uncovered);
    copy_values(state->applied, input, m);
    account_for_excitation(tick, added);
    state->acted = state->tick;
}

static void apply_stop_actions(const struct tick *tick, double *wanted)
{
    const struct model *model = tick->chain->model;
    struct tick_state *state = tick->state;
    for (int i = 0; i < model->input_count; i++) {
        const struct signal *input = &model->inputs[i];
        wanted[i] = input->stop == STOP_HOLD ? state->applied[i] : input->stop_value;
        state->applied[i] = input->stop == STOP_RAMP ? slew(tick, i, wanted[i]) : wanted[i];
        state->requested[i] = wanted[i];
        state->compensation[i] = state->excited[i] = 0;
    }
    state->override = false;
    state->acted = state->tick;
}

static void request_certificate(const struct tick *tick, const double *wanted)
{
    const struct chain *chain = tick->chain;
    struct tick_state *state = tick->state;
    if (!(tick_is_driving(state) || state->arming) ||
        !estimator_settled(chain->estimator, &state->estimator))
        return;
    tick->output->certify =
        gate_request(chain->filter, &state->gate, state->tick, state->estimator.state, wanted,
                     &state->history, &tick->output->request);
    /* The stop action need not be safe for a whole period: ask for the fallback's input. */
    if (tick->output->certify && state->arming)
        fallback_apply(chain->fallback, NULL, state->estimator.state, tick->output->request.wanted);
}

static void keep_books(const struct tick *tick, bool sampled)
{
    const struct chain *chain = tick->chain;
    struct tick_state *state = tick->state;
    int m = chain->model->input_count;
    copy_values(state->history.inputs + history_row(state->tick, m), state->applied, m);
    if (state->override) {
        state->overrides++;
        state->controller.flags |= CTRLD_OVERRIDDEN;
    }
    if (sampled) {
        state->margin =
            constraints_margin(&chain->constraints, state->estimator.state, state->applied, NULL);
        /* An estimate may stray past a limit that the plant is proved to keep. */
        bool proved = state->gate.has_plan && chain->filter->inexact &&
                      state->gate.plan.guarantee > GUARANTEE_HEURISTIC;
        state->violations += state->margin < 0 && !proved;
    }
    state->guarantee = state->gate.has_plan ? state->gate.plan.guarantee
                       : state->uncovered   ? GUARANTEE_HEURISTIC
                                            : GUARANTEE_OFF;
}

void tick_act(const struct chain *chain, struct tick_state *state,
              const struct controller_result *result, struct tick_output *output)
{
    const struct tick tick = {chain, state, output};
    bool sampled = state->sampled == state->tick && !state->stale;
    double wanted[MAX_INPUTS];

    take_result(&tick, result);
    if (sampled && state->mode == MODE_FALLBACK)
        run_fallback(&tick);
    if (!tick_is_driving(state))
        apply_stop_actions(&tick, wanted);
    else if (sampled)
        drive(&tick, wanted);
    keep_books(&tick, sampled);
    if (sampled && chain->filter)
        request_certificate(&tick, wanted);
}

bool tick_has_stopped(const struct chain *chain, const struct tick_state *state)
{
    for (int i = 0; i < chain->model->input_count; i++) {
        const struct signal *input = &chain->model->inputs[i];
        if (input->stop != STOP_HOLD && state->applied[i] != input->stop_value)
            return false;
    }
    return !tick_is_driving(state);
}
