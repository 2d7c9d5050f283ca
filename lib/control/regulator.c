#include "lib/control/regulator.h"

#include "lib/config/fields.h"
#include "lib/math/riccati.h"

int weights_read(const struct model *model, const struct node *block, struct weights *weights,
                 struct error *error)
{
    const struct node *q = node_get(block, "Q");
    for (int i = 0; i < model->state_count; i++)
        weights->q[i] = q ? 0 : 1;
    for (int i = 0; i < model->input_count; i++)
        weights->r[i] = 1;
    TRY(model_values(model, KIND_STATE, q, NOT_NEGATIVE, weights->q, error));
    return model_values(model, KIND_INPUT, node_get(block, "R"), POSITIVE, weights->r, error);
}

uint64_t regulator_ignored(const struct model *model, const struct weights *weights)
{
    uint64_t ignored = 0;
    for (int i = 0; i < model->state_count; i++)
        ignored |= (uint64_t)(weights->q[i] == 0 && !tape_uses(model->dynamics, i)) << i;
    return ignored;
}

/* The sampled linear model about the regulator's point, in memory from the arena. */
static void sample(const struct regulator *regulator, struct dynamics *dynamics, double period,
                   double **ad, double **bd, struct arena *arena)
{
    int n = dynamics->model->state_count;
    int m = dynamics->model->input_count;
    *ad = arena_take(arena, n * n);
    *bd = arena_take(arena, n * m);
    double *a = arena_take(arena, n * n);
    double *b = arena_take(arena, n * m);
    dynamics_linearise(dynamics, regulator->state, regulator->input, a, b, NULL);
    matrix_discretise(*ad, *bd, a, b, n, m, period, *arena);
}

bool regulator_find_gain(struct regulator *regulator, struct dynamics *dynamics,
                         const struct weights *weights, double period, struct arena arena)
{
    int n = dynamics->model->state_count;
    int m = dynamics->model->input_count;
    double *a;
    double *b;
    sample(regulator, dynamics, period, &a, &b, &arena);
    double *q = arena_take(&arena, n * n);
    double *r = arena_take(&arena, m * m);
    double *gain = arena_take(&arena, m * n);
    zero_values(q, n * n);
    zero_values(r, m * m);
    for (int i = 0; i < n; i++)
        q[i * n + i] = weights->q[i];
    for (int i = 0; i < m; i++)
        r[i * m + i] = weights->r[i];
    if (!riccati_solve(gain, NULL, a, b, q, r, n, m, arena))
        return false;
    copy_values(regulator->gain, gain, m * n);
    return true;
}

int regulator_hold(struct regulator *regulator, struct dynamics *dynamics, uint64_t pinned,
                   uint64_t ignored, const struct node *where, struct error *error)
{
    const struct model *model = dynamics->model;
    if (model->sampled)
        return REFUSE(error, where, SAMPLED_REMEDY, "an LQR " SAMPLED_CAUSE);
    CLEANUP(arena_close) struct arena arena = arena_new(model->state_count + model->input_count);
    if (!arena.next)
        return FAIL_MEMORY(error);
    int drifting =
        equilibrium_find(dynamics, pinned, ignored, regulator->state, regulator->input, arena);
    if (drifting < 0)
        return 0;
    return REFUSE(error, where, "choose a point at which the plant can rest, or widen the limits",
                  "no input within its limits holds the plant at this point: '%s' drifts",
                  model->states[drifting].name);
}

int regulator_stabilise(struct regulator *regulator, struct dynamics *dynamics,
                        const struct weights *weights, double period, const struct node *where,
                        struct error *error)
{
    int n = dynamics->model->state_count;
    int m = dynamics->model->input_count;
    CLEANUP(arena_close) struct arena arena = arena_new(n + m);
    if (!arena.next)
        return FAIL_MEMORY(error);
    if (!regulator_find_gain(regulator, dynamics, weights, period, arena))
        return REFUSE(error, where,
                      "check that the inputs reach every state that Q weighs, and that the "
                      "equations have a finite slope there",
                      "no LQR gain stabilises the model at this point");

    struct arena scratch = arena;
    double *a;
    double *b;
    sample(regulator, dynamics, period, &a, &b, &scratch);
    double *closed = arena_take(&scratch, n * n);
    matrix_multiply(closed, b, regulator->gain, n, m, n);
    for (int i = 0; i < n * n; i++)
        closed[i] = a[i] - closed[i];
    if (!(matrix_spectral_radius(closed, n, scratch) < 1 + 2e-5))
        return REFUSE(error, where, "give the states that run away a weight in Q",
                      "with these weights the LQR leaves the model unstable");
    return 0;
}

void regulator_apply(const struct regulator *regulator, const struct model *model, uint64_t wrapped,
                     const double *state, double *input)
{
    int n = model->state_count;
    double offset[MAX_STATES];
    for (int i = 0; i < n; i++) {
        offset[i] = state[i] - regulator->state[i];
        if (wrapped >> i & 1)
            offset[i] = model_difference(model, i, state[i], regulator->state[i]);
    }
    for (int i = 0; i < model->input_count; i++)
        input[i] = regulator->input[i] - dot(regulator->gain + i * n, offset, n);
}

json_t *regulator_describe(const struct regulator *regulator, const struct model *model)
{
    json_t *gain = json_object();
    for (int i = 0; i < model->input_count; i++)
        json_object_set_new(
            gain, model->inputs[i].name,
            model_describe(model, KIND_STATE, regulator->gain + i * model->state_count));
    return json_pack("{s:o, s:o, s:o}", "about",
                     model_describe(model, KIND_STATE, regulator->state), "holding_input",
                     model_describe(model, KIND_INPUT, regulator->input), "gain", gain);
}
