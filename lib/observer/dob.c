#include "lib/observer/dob.h"

#include "lib/config/fields.h"
#include "lib/math/matrix.h"

/* Where an input's effect falls below about this share of its largest, its estimate slows down. */
#define RANK_DAMPING 1e-2

int dob_read_bandwidth(const struct rig *rig, const struct node *node, double *bandwidth,
                       struct error *error)
{
    return field_number(rig->model, node, DBL_MIN, M_PI * rig->rate, bandwidth, error);
}

int dob_new(const struct rig *rig, struct dob **result, struct error *error)
{
    const struct model *model = rig->model;
    const struct node *block = rig_block(rig, "dob");
    *result = NULL;
    if (field_is_off(block))
        return 0;
    CLEANUP(dob_free_at_exit) struct dob *dob = calloc(1, sizeof *dob);
    if (!dob || !(dob->dynamics = dynamics_new(model, NULL)))
        return FAIL_MEMORY(error);
    dob->model = model;
    dob->period = rig->period;
    for (int i = 0; i < model->input_count; i++)
        dob->limit[i] = (model->inputs[i].max - model->inputs[i].min) / 2;
    for (int i = 0; i < model->state_count; i++)
        dob->weight[i] = 1;

    const struct node *bandwidth;
    TRY(field_keys(block, "bandwidth limit weights", error));
    TRY(field_require(block, "bandwidth", "25", &bandwidth, error));
    TRY(dob_read_bandwidth(rig, bandwidth, &dob->bandwidth, error));
    TRY(model_values(model, KIND_INPUT, node_get(block, "limit"), NOT_NEGATIVE, dob->limit, error));
    TRY(model_values(model, KIND_STATE, node_get(block, "weights"), NOT_NEGATIVE, dob->weight,
                     error));
    *result = TAKE(dob);
    return 0;
}

void dob_free(struct dob *dob)
{
    if (!dob)
        return;
    dynamics_free(dob->dynamics);
    free(dob);
}

void dob_tune(const struct dob *dob, struct dob_state *state, double bandwidth)
{
    state->bandwidth = bandwidth;
    state->share = -expm1(-bandwidth * dob->period);
}

/* Solves (B'WB + damping) matched = B'W residual. */
static bool match(const struct dob *dob, struct dob_state *state, const double *b,
                  const double *residual, double *matched)
{
    int n = dob->model->state_count;
    int m = dob->model->input_count;
    double normal[MAX_INPUTS * MAX_INPUTS];
    for (int i = 0; i < m; i++) {
        double *row = normal + i * m;
        matched[i] = 0;
        for (int j = 0; j < m; j++)
            row[j] = 0;
        for (int k = 0; k < n; k++) {
            double weighted = dob->weight[k] * b[k * m + i];
            matched[i] += weighted * residual[k];
            for (int j = 0; j < m; j++)
                row[j] += weighted * b[k * m + j];
        }
        if (!isfinite(row[i]))
            return false;
        state->reach[i] = greater(state->reach[i], row[i]);
        row[i] += RANK_DAMPING * RANK_DAMPING * state->reach[i] + DBL_MIN;
    }
    return matrix_solve(normal, matched, m, 1);
}

/* With F one step of the model and B its derivative by the input:
 *     r = (after - F(before, input + d)) / dt,    d <- saturate(d + share pinv(B) r).
 * For a plant that is affine in its input, d is the low-passed pinv(B) of the plain residual.
 * Predicting with the estimate keeps it unbiased for other plants, and for long periods. */
void dob_update(const struct dob *dob, struct dob_state *state, const double *before,
                const double *after, const double *input, int ticks)
{
    int n = dob->model->state_count;
    int m = dob->model->input_count;
    double duration = ticks * dob->period;
    double share = ticks == 1 ? state->share : -expm1(-state->bandwidth * duration);
    double felt[MAX_INPUTS];
    double residual[MAX_STATES];
    for (int i = 0; i < m; i++)
        felt[i] = input[i] + state->estimate[i];
    copy_values(residual, before, n);
    dynamics_step(dob->dynamics, residual, felt, duration);
    for (int i = 0; i < n; i++)
        residual[i] = (after[i] - residual[i]) / duration;

    double b[MAX_STATES * MAX_INPUTS];
    double matched[MAX_INPUTS];
    dynamics_linearise(dob->dynamics, after, felt, NULL, b, NULL);
    if (!match(dob, state, b, residual, matched)) {
        /* The model is undefined here, perhaps because of the estimate: let it fade. */
        for (int i = 0; i < m; i++)
            state->estimate[i] *= 1 - share;
        return;
    }
    for (int i = 0; i < m; i++)
        state->estimate[i] =
            clamp(state->estimate[i] + share * matched[i], -dob->limit[i], dob->limit[i]);
    for (int i = 0; i < n; i++)
        state->unmatched[i] +=
            share * (residual[i] - dot(b + i * m, matched, m) - state->unmatched[i]);
}

json_t *dob_describe(const struct dob *dob)
{
    return json_pack("{s:f, s:o}", "bandwidth", dob->bandwidth, "limit",
                     model_describe(dob->model, KIND_INPUT, dob->limit));
}
