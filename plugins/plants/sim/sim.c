#include "plugins/plants/sim/sim.h"

#include "lib/config/fields.h"

static void destroy(void *instance)
{
    struct sim *sim = instance;
    if (!sim)
        return;
    dynamics_free(sim->dynamics);
    koopman_free(sim->sampled);
    formula_close(&sim->disturbances);
    free(sim->pipeline);
    free(sim);
}
DEFINE_CLEANUP(struct sim *, destroy)

/* The input that acts during this tick: through the delay, then the mean of the first-order lag. */
static void actuate(struct sim *sim, double *input)
{
    int m = sim->model->input_count;
    for (int i = 0; i < m; i++) {
        input[i] = sim->written[i];
        if (sim->delay_ticks > 0) {
            double *slot = &sim->pipeline[sim->tick % sim->delay_ticks * m + i];
            input[i] = *slot;
            *slot = sim->written[i];
        }
        if (sim->lag[i] > 0) {
            double ratio = sim->period / sim->lag[i];
            double move = (input[i] - sim->actuator[i]) * -expm1(-ratio);
            sim->actuator[i] += move;
            input[i] -= move / ratio;
        }
    }
}

/* Disturbances are held for a tick, at their value for its middle. */
static void disturb(struct sim *sim, const double *input)
{
    double values[MAX_DISTURBANCES];
    double time = ((double)sim->tick + 0.5) * sim->period;
    formula_put(&sim->disturbances, KIND_STATE, sim->state);
    formula_put(&sim->disturbances, KIND_INPUT, input);
    formula_put(&sim->disturbances, KIND_TIME, &time);
    formula_evaluate(&sim->disturbances, values);
    for (int i = 0; i < sim->model->disturbance_count; i++) {
        const struct switching *switching = &sim->switching[i];
        if (switching->amplitude == 0)
            continue;
        if (random_uniform(&sim->switching_random, 0, switching->dwell) < sim->period)
            sim->sign[i] = -sim->sign[i];
        values[i] = sim->sign[i] * switching->amplitude;
    }
    dynamics_disturb(sim->dynamics, values);
}

static void sense(struct sim *sim, double *readings)
{
    const struct model *model = sim->model;
    dynamics_measure(sim->dynamics, sim->state, readings, NULL);
    for (int i = 0; i < model->sensor_count; i++) {
        double span = model->sensors[i].wrap;
        if (sim->noise[i] > 0)
            readings[i] += sim->noise[i] * random_normal(&sim->noise_random);
        if (sim->resolution[i] > 0)
            readings[i] = sim->resolution[i] * rint(readings[i] / sim->resolution[i]);
        if (span > 0)
            readings[i] -= span * floor(readings[i] / span + 0.5);
    }
}

static void advance(struct sim *sim, int64_t tick)
{
    double input[MAX_INPUTS] = {0};
    for (; sim->tick < tick; sim->tick++) {
        actuate(sim, input);
        disturb(sim, input);
        if (sim->sampled)
            sim_step_sampled(sim, input);
        else
            dynamics_step(sim->dynamics, sim->state, input, sim->period);
    }
}

static enum ctrld_reading read_plant(void *instance, int64_t tick, struct ctrld_measurement *sample)
{
    struct sim *sim = instance;
    advance(sim, tick);
    copy_values(sample->truth, sim->state, sim->model->state_count);
    sense(sim, sample->sensors);
    return CTRLD_FRESH;
}

static void write_plant(void *instance, const double *input, int32_t enabled)
{
    (void)enabled;
    struct sim *sim = instance;
    copy_values(sim->written, input, sim->model->input_count);
}

static int kick(void *instance, int64_t tick, const struct node *map, struct error *error)
{
    struct sim *sim = instance;
    const struct model *model = sim->model;
    double jumps[MAX_STATES] = {0};
    TRY(model_values(model, KIND_STATE, map, ANY_NUMBER, jumps, error));
    advance(sim, tick);
    for (int i = 0; i < model->state_count; i++)
        sim->state[i] = clamp(sim->state[i] + jumps[i], model->states[i].min, model->states[i].max);
    return 0;
}

static int change(void *instance, int64_t tick, const struct node *block, struct error *error)
{
    TRY(field_keys(block, "parameters disturbances", error));
    advance(instance, tick);
    return sim_change(instance, block, error);
}

static int create(const struct ctrld_host *public, void **instance)
{
    struct host *host = host_of(public);
    CLEANUP(destroy_at_exit) struct sim *sim = calloc(1, sizeof *sim);
    if (!sim)
        return FAIL_MEMORY(&host->error);
    TRY(sim_configure(sim, host));
    if (sim->model->sampled)
        TRY(sim_load_sampled(sim, host->rig, &host->error));
    host->kick = kick;
    host->change = change;
    *instance = TAKE(sim);
    return 0;
}

static const struct ctrld_plant plant = {
    .simulated = 1,
    .create = create,
    .read = read_plant,
    .write = write_plant,
    .destroy = destroy,
};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "sim", NULL, &plant};
