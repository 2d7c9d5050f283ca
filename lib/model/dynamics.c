#include "lib/model/dynamics.h"

struct dynamics *dynamics_new(const struct model *model, const double *parameters)
{
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = calloc(1, sizeof *dynamics);
    if (!dynamics || !(dynamics->slots = model_slots(model, model->dynamics, parameters)) ||
        !(dynamics->jacobian_slots = model_slots(model, model->jacobian, parameters)) ||
        !(dynamics->input_jacobian_slots = model_slots(model, model->input_jacobian, parameters)) ||
        !(dynamics->measurement_slots = model_slots(model, model->measurements, parameters)) ||
        !(dynamics->sensor_jacobian_slots = model_slots(model, model->sensor_jacobian, parameters)))
        return NULL;
    dynamics->model = model;
    for (int i = 0; i < model->state_count; i++)
        dynamics->saturates |= isfinite(model->states[i].min);
    return TAKE(dynamics);
}

void dynamics_free(struct dynamics *dynamics)
{
    if (!dynamics)
        return;
    free(dynamics->slots);
    free(dynamics->jacobian_slots);
    free(dynamics->input_jacobian_slots);
    free(dynamics->measurement_slots);
    free(dynamics->sensor_jacobian_slots);
    free(dynamics);
}

void dynamics_disturb(struct dynamics *dynamics, const double *disturbances)
{
    model_put(dynamics->model, KIND_DISTURBANCE, disturbances, dynamics->slots);
}

static void run_at(const struct model *model, const struct tape *tape, double *slots,
                   const double *state, const double *input)
{
    model_put(model, KIND_STATE, state, slots);
    if (input)
        model_put(model, KIND_INPUT, input, slots);
    tape_run(tape, tape->body, slots);
}

void dynamics_rate(struct dynamics *dynamics, const double *state, const double *input,
                   double *rate)
{
    const struct model *model = dynamics->model;
    run_at(model, model->dynamics, dynamics->slots, state, input);
    tape_outputs(model->dynamics, dynamics->slots, rate);
}

int dynamics_step_count(const struct model *model, double duration)
{
    return duration <= model->step ? 1 : (int)ceil(duration / model->step - 1e-9);
}

/* One step of the model's integrator, on slots of `width` doubles that start with the states.
 * Stage s of Runge and Kutta's method takes the rate k_s at x + reach[s-1] h k_(s-1), and the step
 * ends at x + h sum(weight[s] k_s). Euler's method is its first stage alone. */
static inline __attribute__((always_inline)) void
integrate(const struct model *model, int stages, bool saturates, double *slots, int width, double h)
{
    static const double weight[4] = {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6};
    static const double reach[4] = {0.5, 0.5, 1, 0};
    const struct tape *tape = model->dynamics;
    int count = model->state_count;
    _Alignas(64) double start[MAX_STATES * width];
    _Alignas(64) double sum[MAX_STATES * width];
    /* Each stage's states again: a rate may be a state, whose slot has been overwritten. */
    _Alignas(64) double points[2][MAX_STATES * width];
#pragma omp simd
    for (int i = 0; i < count * width; i++)
        start[i] = slots[i];

#pragma GCC unroll 4
    for (int stage = 0; stage < stages; stage++) {
        if (width == 1)
            tape_run(tape, tape->body, slots);
        else
            lanes_run(tape, (struct lanes *)slots);
        double share = stages == 1 ? h : h * weight[stage];
        const double *point = stage == 0 ? start : points[stage % 2];
        for (int i = 0; i < count; i++) {
            const double *rate =
                (tape->outputs[i] < count ? point : slots) + tape->outputs[i] * width;
            double low = model->states[i].min;
            double high = model->states[i].max;
#pragma omp simd
            for (int lane = 0; lane < width; lane++) {
                int at = i * width + lane;
                sum[at] = stage == 0 ? share * rate[lane] : sum[at] + share * rate[lane];
                double next =
                    start[at] + (stage == stages - 1 ? sum[at] : h * reach[stage] * rate[lane]);
                slots[at] = points[(stage + 1) % 2][at] = saturates ? clamp(next, low, high) : next;
            }
        }
    }
}

void dynamics_step(struct dynamics *dynamics, double *state, const double *input, double duration)
{
    const struct model *model = dynamics->model;
    model_put(model, KIND_STATE, state, dynamics->slots);
    model_put(model, KIND_INPUT, input, dynamics->slots);
    int steps = dynamics_step_count(model, duration);
    for (int i = 0; i < steps; i++)
        if (model->integrator == INTEGRATOR_RK4)
            integrate(model, 4, dynamics->saturates, dynamics->slots, 1, duration / steps);
        else
            integrate(model, 1, dynamics->saturates, dynamics->slots, 1, duration / steps);
    for (int i = 0; i < model->state_count; i++)
        state[i] = dynamics->slots[i];
}

SIMD_KERNEL static void integrate_lanes(const struct model *model, struct lanes *slots, double h)
{
    if (model->integrator == INTEGRATOR_RK4)
        integrate(model, 4, true, (double *)slots, LANE_COUNT, h);
    else
        integrate(model, 1, true, (double *)slots, LANE_COUNT, h);
}

void dynamics_step_lanes(const struct model *model, struct lanes *slots, double duration)
{
    int steps = dynamics_step_count(model, duration);
    for (int i = 0; i < steps; i++)
        integrate_lanes(model, slots, duration / steps);
}

struct lanes *dynamics_lanes(const struct dynamics *dynamics)
{
    return lanes_new(dynamics->model->dynamics, dynamics->slots);
}

void dynamics_linearise(struct dynamics *dynamics, const double *state, const double *input,
                        double *a, double *b, double *e)
{
    const struct model *model = dynamics->model;
    if (b && !a && !e) {
        run_at(model, model->input_jacobian, dynamics->input_jacobian_slots, state, input);
        tape_outputs(model->input_jacobian, dynamics->input_jacobian_slots, b);
        return;
    }
    run_at(model, model->jacobian, dynamics->jacobian_slots, state, input);
    double *blocks[] = {[KIND_STATE] = a, [KIND_INPUT] = b, [KIND_DISTURBANCE] = e};
    const int *output = model->jacobian->outputs;
    for (int row = 0; row < model->state_count; row++)
        for (int kind = 0; kind < LENGTH(blocks); kind++) {
            int columns = model_count(model, kind);
            for (int column = 0; blocks[kind] && column < columns; column++)
                blocks[kind][row * columns + column] = dynamics->jacobian_slots[output[column]];
            output += columns;
        }
}

void dynamics_measure(struct dynamics *dynamics, const double *state, double *readings, double *c)
{
    const struct model *model = dynamics->model;
    run_at(model, model->measurements, dynamics->measurement_slots, state, NULL);
    tape_outputs(model->measurements, dynamics->measurement_slots, readings);
    if (!c)
        return;
    run_at(model, model->sensor_jacobian, dynamics->sensor_jacobian_slots, state, NULL);
    tape_outputs(model->sensor_jacobian, dynamics->sensor_jacobian_slots, c);
}
