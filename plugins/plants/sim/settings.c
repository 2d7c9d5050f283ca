#include "plugins/plants/sim/sim.h"

#include "lib/config/fields.h"

/* One number for all the signals of a kind, or a mapping by name. */
static int read_each(const struct model *model, enum kind kind, const struct node *node,
                     double *values, struct error *error)
{
    if (!node || node->kind == NODE_MAP)
        return model_values(model, kind, node, NOT_NEGATIVE, values, error);
    for (int i = 0; i < model_count(model, kind); i++)
        TRY(field_number(model, node, NOT_NEGATIVE, &values[i], error));
    return 0;
}

static int read_disturbances(struct sim *sim, const struct node *map, struct error *error)
{
    const struct model *model = sim->model;
    const struct node *items[MAX_DISTURBANCES];
    TRY(model_index(model, KIND_DISTURBANCE, map, items, error));
    for (int i = 0; i < model->disturbance_count; i++) {
        if (!items[i])
            continue;
        struct switching *switching = &sim->switching[i];
        switching->amplitude = 0;
        sim->expressions[i] = items[i]->kind == NODE_MAP ? NULL : items[i];
        if (sim->expressions[i])
            continue;
        const struct node *amplitude;
        switching->dwell = 0.5;
        TRY(field_keys(items[i], "switch dwell", error));
        TRY(field_require(items[i], "switch", "0.5", &amplitude, error));
        TRY(field_number(model, amplitude, NOT_NEGATIVE, &switching->amplitude, error));
        TRY(field_number(model, node_get(items[i], "dwell"), POSITIVE, &switching->dwell, error));
        sim->sign[i] = random_below(&sim->switching_random, 2) ? 1 : -1;
    }
    formula_close(&sim->disturbances);
    return formula_compile(&sim->disturbances, model, sim->expressions, model->disturbance_count,
                           USES_STATES | USES_INPUTS | USES_TIME, error);
}

int sim_change(struct sim *sim, const struct node *block, struct error *error)
{
    TRY(model_values(sim->model, KIND_PARAMETER, node_get(block, "parameters"), ANY_NUMBER,
                     sim->parameters, error));
    dynamics_free(sim->dynamics);
    sim->dynamics = dynamics_new(sim->model, sim->parameters);
    if (!sim->dynamics)
        return FAIL_MEMORY(error);
    return read_disturbances(sim, node_get(block, "disturbances"), error);
}

static int read_truth(struct sim *sim, const struct node *block, struct error *error)
{
    const struct model *model = sim->model;
    for (int i = 0; i < model->parameter_count; i++)
        sim->parameters[i] = model->parameters[i].value;
    TRY(sim_change(sim, block, error));

    const struct node *initial[MAX_STATES];
    TRY(model_index(model, KIND_STATE, node_get(block, "initial"), initial, error));
    for (int i = 0; i < model->state_count; i++) {
        const struct signal *state = &model->states[i];
        sim->state[i] = clamp(0, state->min, state->max);
        TRY(field_number(model, initial[i], state->min, state->max, &sim->state[i], error));
    }
    return 0;
}

/* What the model declares is true of the plant, unless the plant says otherwise. */
static int read_imperfections(struct sim *sim, const struct rig *rig, const struct node *block,
                              struct error *error)
{
    const struct model *model = sim->model;
    for (int i = 0; i < model->sensor_count; i++) {
        sim->noise[i] = model->sensors[i].noise;
        sim->resolution[i] = model->sensors[i].resolution;
    }
    sim->delay_ticks = rig->delay_ticks;
    TRY(read_each(model, KIND_SENSOR, node_get(block, "noise"), sim->noise, error));
    TRY(read_each(model, KIND_SENSOR, node_get(block, "resolution"), sim->resolution, error));
    TRY(read_each(model, KIND_INPUT, node_get(block, "lag"), sim->lag, error));
    return rig_read_delay(rig, node_get(block, "delay"), &sim->delay_ticks, error);
}

int sim_configure(struct sim *sim, struct host *host)
{
    const struct model *model = host->rig->model;
    const struct node *block = host->block;
    struct error *error = &host->error;
    sim->model = model;
    sim->period = host->public.period;
    struct random seeds = {host->public.seed};
    sim->noise_random.state = random_bits(&seeds);
    sim->switching_random.state = random_bits(&seeds);

    TRY(host_check_keys(host, "parameters initial disturbances noise resolution delay lag"));
    TRY(read_truth(sim, block, error));
    TRY(read_imperfections(sim, host->rig, block, error));

    int m = model->input_count;
    sim->pipeline = calloc(sim->delay_ticks * m + 1, sizeof *sim->pipeline);
    if (!sim->pipeline)
        return FAIL_MEMORY(error);
    for (int i = 0; i < m; i++) {
        sim->written[i] = sim->actuator[i] = model->inputs[i].stop_value;
        for (int k = 0; k < sim->delay_ticks; k++)
            sim->pipeline[k * m + i] = sim->written[i];
    }
    return 0;
}
