/* The estimator's part of the tick. */
#include "lib/observer/design.h"

static const double *acting_input(const struct design *design, const struct history *history,
                                  int64_t tick)
{
    return history->inputs +
           history_row(tick - design->rig->delay_ticks, design->model->input_count);
}

static void step_constant(const struct estimator *estimator, const double *input,
                          const double *readings, double *z)
{
    const struct design *design = estimator->design;
    int sensors = estimator->model->sensor_count;
    double misfit[MAX_SENSORS];
    design_predict(design, design->transition, input, z);
    fit_compare(estimator, readings, z, misfit, NULL);
    for (int i = 0; i < design->order; i++)
        z[i] += dot(design->gain + i * sensors, misfit, sensors);
}

static void take_readings(const struct estimator *estimator, struct estimator_state *state,
                          const double *readings, const double *near)
{
    for (int i = 0; i < estimator->model->sensor_count; i++)
        state->readings[i] = unwrap(readings[i], estimator->span[i], near[i]);
}

/* Fills the gap with the model's own path, bent to meet the readings at both ends. So the gain
 * works on a reading at every tick, and no pattern of gaps can make it unstable. */
static void bridge(const struct estimator *estimator, struct estimator_state *state,
                   const double *readings, const struct history *history, int64_t from, int gap)
{
    const struct design *design = estimator->design;
    int n = estimator->model->state_count;
    int sensors = estimator->model->sensor_count;
    double path[MAX_STATES];
    double first[MAX_SENSORS];
    double last[MAX_SENSORS];
    double filled[MAX_SENSORS];
    copy_values(path, state->filtered, n);
    fit_compare(estimator, state->readings, path, first, NULL);
    for (int k = 0; k < gap; k++)
        design_advance(design, acting_input(design, history, from + k), path);
    dynamics_measure(design->dynamics, path, filled, NULL);
    take_readings(estimator, state, readings,
                  all_finite(filled, sensors) ? filled : state->readings);
    fit_compare(estimator, state->readings, path, last, NULL);

    copy_values(path, state->filtered, n);
    for (int k = 1; k <= gap; k++) {
        const double *input = acting_input(design, history, from + k - 1);
        design_advance(design, input, path);
        dynamics_measure(design->dynamics, path, filled, NULL);
        for (int i = 0; i < sensors; i++)
            filled[i] += first[i] + (last[i] - first[i]) * k / gap;
        step_constant(estimator, input, filled, state->filtered);
    }
}

/* Returns whether the estimate is still on track. */
static bool follow(const struct estimator *estimator, struct estimator_state *state,
                   const double *readings, const struct history *history, int64_t from, int gap)
{
    const struct design *design = estimator->design;
    bool on_track = true;
    if (design->varying) {
        double expected[MAX_SENSORS];
        for (int k = 0; k < gap; k++)
            varying_predict(design, state, acting_input(design, history, from + k));
        if (gap > 1)
            dynamics_measure(design->dynamics, state->filtered, expected, NULL);
        bool foreseen = gap > 1 && all_finite(expected, estimator->model->sensor_count);
        take_readings(estimator, state, readings, foreseen ? expected : state->readings);
        on_track = varying_correct(estimator, state, gap);
    } else if (gap > 1) {
        bridge(estimator, state, readings, history, from, gap);
    } else {
        take_readings(estimator, state, readings, state->readings);
        step_constant(estimator, acting_input(design, history, from), state->readings,
                      state->filtered);
    }
    state->stage_age += state->stages_left > 0 ? gap : 0;
    if (state->stage_age >= design->stage_ticks) {
        state->stage_age = 0;
        state->stages_left--;
    }
    return on_track && all_finite(state->filtered, design->order);
}

static void begin(const struct design *design, struct estimator_state *state, const double *start,
                  int stages)
{
    int order = design->order;
    zero_values(state->filtered, order);
    copy_values(state->filtered, start, design->model->state_count);
    for (int i = 0; design->varying && i < order; i++)
        for (int j = 0; j < order; j++)
            state->covariance[i * order + j] = i == j ? design->variance[i] : 0;
    state->stages_left = stages;
    state->stage_age = 0;
}

static void start_afresh(const struct estimator *estimator, struct estimator_state *state,
                         const double *readings)
{
    const struct model *model = estimator->model;
    if (!state->started) {
        copy_values(state->state, estimator->design->probes[0].state, model->state_count);
        /* Sensors that read the same state begin on the same turn. */
        for (int i = 0; i < model->sensor_count; i++) {
            int read = model->sensors[i].state;
            state->readings[i] = readings[read < 0 ? i : estimator->source[read]];
        }
    }
    take_readings(estimator, state, readings, state->readings);
    if (!all_finite(state->readings, model->sensor_count))
        copy_values(state->readings, readings, model->sensor_count);
    double start[MAX_STATES];
    copy_values(start, state->state, model->state_count);
    fit_state(estimator, state->readings, start);
    begin(estimator->design, state, all_finite(start, model->state_count) ? start : state->state,
          estimator->design->stages);
}

/* The true state is within its limits and near its own reading, so the estimate should be too. */
static void publish(const struct estimator *estimator, struct estimator_state *state)
{
    for (int i = 0; i < estimator->model->state_count; i++) {
        const struct signal *limits = &estimator->model->states[i];
        int sensor = estimator->source[i];
        double value = clamp(state->filtered[i], limits->min, limits->max);
        if (sensor >= 0)
            value = clamp(value, state->readings[sensor] - estimator->margin[sensor],
                          state->readings[sensor] + estimator->margin[sensor]);
        state->state[i] = isfinite(value) ? value : state->filtered[i];
    }
}

void estimator_seed(const struct estimator *estimator, struct estimator_state *state,
                    const double *truth)
{
    copy_values(state->state, truth, estimator->model->state_count);
    state->started = true;
    if (!estimator->design)
        return;
    begin(estimator->design, state, truth, 0);
    dynamics_measure(estimator->design->dynamics, truth, state->readings, NULL);
}

/* Apart, so that a rig with nothing to estimate does not pay for its stack. */
__attribute__((noinline)) static void
estimate(const struct estimator *estimator, struct estimator_state *state, const double *readings,
         const struct history *history, int64_t tick, int64_t elapsed)
{
    bool continues = state->started && elapsed <= HISTORY_MAX_GAP;
    if (continues && elapsed == 0)
        take_readings(estimator, state, readings, state->readings);
    else if (continues)
        continues = follow(estimator, state, readings, history, tick - elapsed, (int)elapsed);
    if (!continues)
        start_afresh(estimator, state, readings);
    publish(estimator, state);
}

void estimator_update(const struct estimator *estimator, struct estimator_state *state,
                      const double *readings, const struct history *history, int64_t tick,
                      int64_t elapsed)
{
    if (estimator->design) {
        estimate(estimator, state, readings, history, tick, elapsed);
    } else {
        for (int i = 0; i < estimator->model->state_count; i++) {
            int sensor = estimator->source[i];
            double value = unwrap(readings[sensor], estimator->span[sensor], state->state[i]);
            state->state[i] = state->started && isfinite(value) ? value : readings[sensor];
        }
    }
    state->started = true;
}

bool estimator_settled(const struct estimator *estimator, const struct estimator_state *state)
{
    return state->started && (estimator->all_sourced || state->stages_left == 0);
}
