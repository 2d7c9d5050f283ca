#include "lib/control/fallback.h"

#include "lib/config/fields.h"

#define SETTLING_TICKS 100000

/* Follows the formula from the regulator's state until the model stops moving. */
static void settle(struct fallback *fallback, struct dynamics *dynamics, double period)
{
    const struct model *model = fallback->model;
    double *state = fallback->regulator.state;
    int ticks = SETTLING_TICKS / dynamics_step_count(model, period);
    for (int k = 0; k < ticks; k++) {
        double input[MAX_INPUTS];
        double next[MAX_STATES];
        fallback_apply(fallback, NULL, state, input);
        for (int i = 0; i < model->input_count; i++)
            input[i] = clamp(input[i], model->inputs[i].min, model->inputs[i].max);
        copy_values(next, state, model->state_count);
        dynamics_step(dynamics, next, input, period);
        if (!all_finite(next, model->state_count))
            return;
        bool moving = false;
        for (int i = 0; i < model->state_count; i++) {
            moving |= fabs(next[i] - state[i]) > 1e-12 * (1 + fabs(state[i]));
            state[i] = next[i];
        }
        if (!moving)
            return;
    }
}

/* A formula that comes to rest nowhere keeps the state that it started from. */
static void find_rest(struct fallback *fallback, struct dynamics *dynamics, double period)
{
    struct regulator *regulator = &fallback->regulator;
    int n = fallback->model->state_count;
    double start[MAX_STATES];
    struct error ignored;
    copy_values(start, regulator->state, n);
    settle(fallback, dynamics, period);
    fallback->rests = regulator_hold(regulator, dynamics, 0, 0, fallback->block, &ignored) == 0;
    if (!fallback->rests)
        copy_values(regulator->state, start, n);
}

int fallback_new(const struct rig *rig, uint64_t wrapped, struct fallback **result,
                 struct error *error)
{
    const struct model *model = rig->model;
    const struct node *block = rig_block(rig, "fallback");
    *result = NULL;
    if (field_is_off(block))
        return 0;
    CLEANUP(fallback_free_at_exit) struct fallback *fallback = calloc(1, sizeof *fallback);
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(model, NULL);
    if (!fallback || !dynamics)
        return FAIL_MEMORY(error);

    const struct node *law = node_get(block, "law");
    int policy = law ? FALLBACK_FORMULA : FALLBACK_LQR;
    TRY(field_choice(node_get(block, "policy"), "lqr formula", &policy, error));
    TRY(field_keys(block, policy == FALLBACK_LQR ? "policy about Q R" : "policy about law", error));
    fallback->model = model;
    fallback->block = block;
    fallback->policy = policy;
    fallback->wrapped = wrapped;

    struct regulator *regulator = &fallback->regulator;
    const struct node *about = node_get(block, "about") ?: rig_block(rig, "setpoint");
    uint64_t named;
    TRY(model_target(model, about, regulator->state, &named, error));
    if (policy == FALLBACK_LQR) {
        TRY(weights_read(model, block, &fallback->weights, error));
        TRY(regulator_hold(regulator, dynamics, named, regulator_ignored(model, &fallback->weights),
                           about ?: block, error));
        fallback->rests = true;
    } else {
        TRY(field_require(block, "law", "{INPUT: EXPRESSION}", &law, error));
        TRY(formula_compile_law(&fallback->law, model, law, USES_STATES, error));
        find_rest(fallback, dynamics, rig->period);
    }
    *result = TAKE(fallback);
    return 0;
}

void fallback_free(struct fallback *fallback)
{
    if (!fallback)
        return;
    formula_close(&fallback->law);
    free(fallback);
}

/* By central differences, which also give a law with a kink at its rest a fair slope. */
static void find_slope(struct fallback *fallback)
{
    int n = fallback->model->state_count;
    struct regulator *regulator = &fallback->regulator;
    for (int j = 0; j < n; j++) {
        double state[MAX_STATES];
        double below[MAX_INPUTS] = {0};
        double above[MAX_INPUTS] = {0};
        double step = 1e-5 * (1 + fabs(regulator->state[j]));
        copy_values(state, regulator->state, n);
        state[j] -= step;
        fallback_apply(fallback, NULL, state, below);
        state[j] += 2 * step;
        fallback_apply(fallback, NULL, state, above);
        for (int i = 0; i < fallback->model->input_count; i++)
            regulator->gain[i * n + j] = (below[i] - above[i]) / (2 * step);
    }
}

int fallback_tune(struct fallback *fallback, const struct rig *rig, int divisor,
                  struct error *error)
{
    fallback->divisor = divisor;
    if (fallback->policy == FALLBACK_FORMULA) {
        find_slope(fallback);
        return 0;
    }
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    if (!dynamics)
        return FAIL_MEMORY(error);
    return regulator_stabilise(&fallback->regulator, dynamics, &fallback->weights,
                               divisor * rig->period, fallback->block, error);
}

double *fallback_slots(const struct fallback *fallback)
{
    return model_slots(fallback->model, fallback->law.tape ?: fallback->model->measurements, NULL);
}

void fallback_apply(const struct fallback *fallback, double *slots, const double *state,
                    double *input)
{
    if (fallback->policy == FALLBACK_LQR) {
        regulator_apply(&fallback->regulator, fallback->model, fallback->wrapped, state, input);
        return;
    }
    struct formula law = fallback->law;
    if (slots)
        law.slots = slots;
    formula_put(&law, KIND_STATE, state);
    formula_evaluate(&law, input);
}

json_t *fallback_describe(const struct fallback *fallback, const struct rig *rig)
{
    json_t *report =
        json_pack("{s:s, s:f}", "policy", fallback->policy == FALLBACK_LQR ? "lqr" : "formula",
                  "rate", rig->rate / fallback->divisor);
    if (fallback->rests)
        json_object_update_new(report, regulator_describe(&fallback->regulator, fallback->model));
    return report;
}
