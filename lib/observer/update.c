/* The estimator's part of the tick. */
#include "lib/observer/design.h"

/* While the sensors do not reveal a state, its variance grows to this multiple of the usual. */
#define VARIANCE_CEILING 100

static const double *acting_input(const struct design *design, const struct history *history,
                                  int64_t tick)
{
    return history->inputs +
           history_row(tick - design->rig->delay_ticks, design->model->input_count);
}

static void predict(const struct design *design, const double *transition, const double *input,
                    double *z)
{
    int n = design->model->state_count;
    dynamics_step(design->dynamics, z, input, design->rig->period);
    for (int i = 0; i < n; i++)
        z[i] += dot(transition + i * design->order + n, z + n, design->offsets);
}

static void step_constant(const struct estimator *estimator, const double *input,
                          const double *readings, double *z)
{
    const struct design *design = estimator->design;
    int sensors = estimator->model->sensor_count;
    double misfit[MAX_SENSORS];
    predict(design, design->transition, input, z);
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
        dynamics_step(design->dynamics, path, acting_input(design, history, from + k),
                      design->rig->period);
    dynamics_measure(design->dynamics, path, filled, NULL);
    take_readings(estimator, state, readings,
                  all_finite(filled, sensors) ? filled : state->readings);
    fit_compare(estimator, state->readings, path, last, NULL);

    copy_values(path, state->filtered, n);
    for (int k = 1; k <= gap; k++) {
        const double *input = acting_input(design, history, from + k - 1);
        dynamics_step(design->dynamics, path, input, design->rig->period);
        dynamics_measure(design->dynamics, path, filled, NULL);
        for (int i = 0; i < sensors; i++)
            filled[i] += first[i] + (last[i] - first[i]) * k / gap;
        step_constant(estimator, input, filled, state->filtered);
    }
}

/* P <- A P A' / fading + drift, with A the transition here, scaled down to the ceiling. */
static void predict_varying(const struct design *design, struct estimator_state *state,
                            const double *input)
{
    struct arena arena = design->arena;
    int n = design->model->state_count;
    int order = design->order;
    double *p = state->covariance;
    double *a = arena_take(&arena, n * n);
    double *transition = arena_take(&arena, order * order);
    double *product = arena_take(&arena, order * order);
    dynamics_linearise(design->dynamics, state->filtered, input, a, NULL, NULL);
    gain_transition(design, all_finite(a, n * n) ? a : design->a, design->rig->period, transition,
                    arena);
    predict(design, transition, input, state->filtered);

    double shrink[ESTIMATOR_MAX_VARYING_ORDER];
    matrix_multiply(product, transition, p, order, order, order);
    for (int i = 0; i < order; i++) {
        for (int j = 0; j <= i; j++)
            p[i * order + j] =
                dot(product + i * order, transition + j * order, order) / design->fading;
        p[i * order + i] += design->drift[i];
        shrink[i] = sqrt(lesser(1, VARIANCE_CEILING * design->variance[i] / p[i * order + i]));
        for (int j = 0; j <= i; j++)
            p[j * order + i] = p[i * order + j] *= shrink[i] * shrink[j];
    }
}

/* Kalman's correction, one sensor at a time: k = P c / (c'P c + tolerance^2). */
static void correct_varying(const struct estimator *estimator, struct estimator_state *state)
{
    const struct design *design = estimator->design;
    struct arena arena = design->arena;
    int n = estimator->model->state_count;
    int order = design->order;
    double *p = state->covariance;
    double *slopes = arena_take(&arena, estimator->model->sensor_count * n);
    double misfit[MAX_SENSORS];
    double change[ESTIMATOR_MAX_VARYING_ORDER] = {0};
    fit_compare(estimator, state->readings, state->filtered, misfit, slopes);
    for (int k = 0; k < estimator->model->sensor_count; k++) {
        const double *c = slopes + k * n;
        if (!all_finite(c, n))
            continue;
        double pc[ESTIMATOR_MAX_VARYING_ORDER] = {0};
        for (int i = 0; i < order; i++)
            pc[i] = dot(p + i * order, c, n);
        double weight = 1 / (dot(c, pc, n) + design->tolerance[k] * design->tolerance[k]);
        double left = misfit[k] - dot(c, change, n);
        for (int i = 0; i < order; i++) {
            change[i] += pc[i] * weight * left;
            for (int j = 0; j < order; j++)
                p[i * order + j] -= pc[i] * pc[j] * weight;
        }
    }
    for (int i = 0; i < order; i++)
        state->filtered[i] += change[i];
}

static void follow(const struct estimator *estimator, struct estimator_state *state,
                   const double *readings, const struct history *history, int64_t from, int gap)
{
    const struct design *design = estimator->design;
    if (design->varying) {
        double expected[MAX_SENSORS];
        for (int k = 0; k < gap; k++)
            predict_varying(design, state, acting_input(design, history, from + k));
        if (gap > 1)
            dynamics_measure(design->dynamics, state->filtered, expected, NULL);
        bool foreseen = gap > 1 && all_finite(expected, estimator->model->sensor_count);
        take_readings(estimator, state, readings, foreseen ? expected : state->readings);
        correct_varying(estimator, state);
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
          ESTIMATOR_STAGES);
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
        follow(estimator, state, readings, history, tick - elapsed, (int)elapsed);
    if (!continues || !all_finite(state->filtered, estimator->design->order))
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
