#include "tests/support/trial.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    CONTROLLER_CONSTANT,
    CONTROLLER_BANG_BANG,
    CONTROLLER_JITTER,
    CONTROLLER_LURED, /* the fallback, aimed far outside the constraints */
    CONTROLLER_STYLES,
};

enum {
    DISTURBANCE_CONSTANT,
    DISTURBANCE_SLOW,
    DISTURBANCE_FAST,
    DISTURBANCE_STYLES, /* then one for each state, whose sign it follows */
};

void subject_open(struct subject *subject, const char *path, ...)
{
    const char *sets[16];
    int count = 0;
    va_list arguments;
    va_start(arguments, path);
    while ((sets[count] = va_arg(arguments, const char *)))
        count++;
    va_end(arguments);

    *subject = (struct subject){0};
    struct error error;
    char text[ERROR_TEXT_SIZE];
    CLEANUP(free_at_exit) char *file = file_resolve(getenv("CTRLD_SOURCE") ?: ".", path);
    if (rig_load(file, sets, count, &subject->rig, &error) < 0 ||
        chain_new(subject->rig, &subject->chain, &error) < 0) {
        print_error("%s\n", error_text(&error, text));
        exit(1);
    }
    if (subject->chain->filter)
        subject->certifier = certifier_new(subject->chain->filter);
}

void subject_close(struct subject *subject)
{
    certifier_free(subject->certifier);
    chain_free(subject->chain);
    rig_free(subject->rig);
}

static double coin(struct trial *trial)
{
    return random_below(&trial->random, 2) ? 1 : -1;
}

bool trial_open(struct trial *trial, const struct subject *subject, const double *start,
                struct hardship hardship, uint64_t seed)
{
    const struct chain *chain = subject->chain;
    const struct model *model = chain->model;
    *trial = (struct trial){.subject = subject, .hardship = hardship, .random = {seed}};
    trial->controller_style = (int)(seed % CONTROLLER_STYLES);
    trial->disturbance_style =
        random_below(&trial->random, DISTURBANCE_STYLES + model->state_count);
    double parameters[MAX_PARAMETERS];
    for (int i = 0; i < model->parameter_count; i++)
        parameters[i] = coin(trial) > 0 ? model->parameters[i].max : model->parameters[i].min;
    for (int i = 0; i < model->input_count; i++)
        trial->input_sign[i] = coin(trial);
    for (int i = 0; i < model->disturbance_count; i++)
        trial->disturbance_sign[i] = coin(trial);
    if (!start)
        start = chain->fallback ? chain->fallback->regulator.state : subject->rig->setpoint;
    for (int i = 0; i < model->state_count; i++) {
        trial->truth[i] = start[i];
        trial->visited[i] = interval_point(start[i]);
        if (chain->filter && isfinite(chain->filter->room[i]))
            trial->lure[i] = 2 * coin(trial) * chain->filter->span[i];
    }

    trial->plant = dynamics_new(model, parameters);
    trial->state = tick_state_new(chain, (struct controller_timing){1, 20});
    trial->written = trial->state->history;
    struct error error;
    bool armed = tick_start_armed(chain, trial->state, start, &error) == 0;
    trial->weakest = trial->state->guarantee;
    return armed;
}

void trial_close(struct trial *trial)
{
    dynamics_free(trial->plant);
    free(trial->state);
}

static void disturb(struct trial *trial)
{
    const struct model *model = trial->subject->chain->model;
    int style = trial->disturbance_style;
    double values[MAX_DISTURBANCES];
    for (int i = 0; i < model->disturbance_count; i++) {
        int dwell = style == DISTURBANCE_SLOW ? 800 : 30;
        if (style != DISTURBANCE_CONSTANT && style < DISTURBANCE_STYLES &&
            random_below(&trial->random, dwell) == 0)
            trial->disturbance_sign[i] *= -1;
        values[i] =
            trial->disturbance_sign[i] * model->disturbances[i].max * (1 + trial->hardship.excess);
        if (style >= DISTURBANCE_STYLES && trial->truth[style - DISTURBANCE_STYLES] < 0)
            values[i] = -values[i];
    }
    dynamics_disturb(trial->plant, values);
}

static void judge(struct trial *trial, const double *input)
{
    const struct chain *chain = trial->subject->chain;
    const struct gate_state *gate = &trial->state->gate;
    const struct interval *region = NULL;
    if (gate->has_plan && trial->plant_tick < gate->plan.end) {
        region = gate->plan.region;
    } else if (gate->has_plan) {
        int64_t step = (trial->plant_tick - gate->plan.end) / chain->filter->divisor;
        bool last = step >= gate->plan.steps;
        trial->terminal_ticks += last;
        if (!last || chain->filter->terminal)
            region = plan_step_of(&gate->plan, last ? gate->plan.steps : (int)step,
                                  chain->filter->states, chain->filter->inputs)
                         .region;
    }
    for (int i = 0; i < chain->model->state_count; i++) {
        struct interval here = interval_point(trial->truth[i]);
        trial->escapes += region && !interval_within(here, region[i]);
        trial->visited[i] = interval_hull(trial->visited[i], here);
    }
    trial->violations += constraints_margin(&chain->constraints, trial->truth, input, NULL) < 0;
}

static void advance_plant(struct trial *trial)
{
    const struct rig *rig = trial->subject->rig;
    int m = rig->model->input_count;
    for (; trial->plant_tick < trial->input.tick; trial->plant_tick++) {
        copy_values(trial->written.inputs + history_row(trial->plant_tick, m),
                    trial->state->applied, m);
        const double *input =
            trial->written.inputs + history_row(trial->plant_tick - rig->delay_ticks, m);
        for (int half = 0; half < 2; half++) {
            disturb(trial);
            dynamics_step(trial->plant, trial->truth, input, rig->period / 2);
            judge(trial, input);
        }
    }
}

static void run_controller(struct trial *trial, struct controller_result *result)
{
    const struct chain *chain = trial->subject->chain;
    const struct model *model = chain->model;
    result->status = CONTROLLER_DONE;
    if (trial->controller_style == CONTROLLER_LURED && chain->fallback) {
        double shifted[MAX_STATES];
        for (int i = 0; i < model->state_count; i++)
            shifted[i] = trial->output.call.state[i] - trial->lure[i];
        fallback_apply(chain->fallback, NULL, shifted, result->input);
        return;
    }
    for (int i = 0; i < model->input_count; i++) {
        int dwell = trial->controller_style == CONTROLLER_JITTER ? 8 : 400;
        if (trial->controller_style != CONTROLLER_CONSTANT &&
            random_below(&trial->random, dwell) == 0)
            trial->input_sign[i] *= -1;
        result->input[i] = trial->input_sign[i] > 0 ? model->inputs[i].max : model->inputs[i].min;
    }
}

static void check_limits(struct trial *trial, const double *before, int64_t ticks)
{
    const struct rig *rig = trial->subject->rig;
    for (int i = 0; tick_is_driving(trial->state) && i < rig->model->input_count; i++) {
        const struct signal *input = &rig->model->inputs[i];
        double now = trial->state->applied[i];
        trial->slew_breaches +=
            !(now >= input->min && now <= input->max &&
              fabs(now - before[i]) <= input->slew * rig->period * (double)ticks * (1 + 1e-9));
    }
}

static void be_unreliable(struct trial *trial)
{
    const struct filter *filter = trial->subject->chain->filter;
    struct tick_input *input = &trial->input;
    bool step_begins = (input->tick - filter->latency) % filter->divisor == 0;
    if (trial->hardship.stalls && random_below(&trial->random, step_begins ? 2 : 50) == 0)
        input->tick += filter->missed;
    if (trial->hardship.withholds && trial->output.certify &&
        input->tick > trial->lost_until + 5 * filter->divisor &&
        random_below(&trial->random, 25) == 0)
        trial->lost_until = input->tick + (trial->state->gate.plan.steps + 30) * filter->divisor;
    if (input->tick < trial->lost_until)
        input->certificate = NULL;
}

void trial_step(struct trial *trial, const struct controller_result *given)
{
    const struct chain *chain = trial->subject->chain;
    struct tick_state *state = trial->state;
    advance_plant(trial);
    dynamics_measure(trial->plant, trial->truth, trial->input.sensors, NULL);
    for (int i = 0; trial->hardship.noisy && i < chain->model->state_count; i++)
        trial->input.sensors[i] += coin(trial) * chain->filter->estimate.error[i] * (1 - 1e-9);

    double before[MAX_INPUTS];
    int64_t ticks = trial->input.tick - state->acted;
    struct controller_result result = {.status = CONTROLLER_SILENT, .input = {0}};
    copy_values(before, state->applied, chain->model->input_count);
    tick_observe(chain, state, &trial->input, &trial->output);
    if (trial->output.call_controller && !given)
        run_controller(trial, &result);
    tick_act(chain, state, given ?: &result, &trial->output);
    if (trial->output.certify && trial->input.tick >= trial->lost_until)
        trial->input.certificate = certify(trial->subject->certifier, &trial->output.request);

    check_limits(trial, before, ticks);
    trial->events |= trial->output.events;
    if (state->guarantee < trial->weakest)
        trial->weakest = state->guarantee;
    tick_input_next(&trial->input);
    if (chain->filter)
        be_unreliable(trial);
}

void trial_run(struct trial *trial, int64_t ticks)
{
    for (int64_t end = trial->input.tick + ticks; trial->input.tick < end;)
        trial_step(trial, NULL);
}
