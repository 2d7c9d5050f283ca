#include "lib/observer/estimator.h"

int estimator_new(const struct rig *rig, struct estimator **result, struct error *error)
{
    if (rig->model->has_sensors)
        return FAIL(error, -ENOTSUP, "every state must be measured");
    struct estimator *estimator = calloc(1, sizeof *estimator);
    if (!estimator)
        return FAIL_MEMORY(error);
    estimator->model = rig->model;
    *result = estimator;
    return 0;
}

void estimator_free(struct estimator *estimator)
{
    free(estimator);
}

int estimator_bound(const struct estimator *estimator, const double *low, const double *high,
                    int missed_ticks, struct estimate_bound *bound, struct error *error)
{
    (void)low, (void)high, (void)missed_ticks, (void)error;
    *bound = (struct estimate_bound){.known = true};
    for (int i = 0; i < estimator->model->state_count; i++) {
        bound->region_low[i] = -INFINITY;
        bound->region_high[i] = INFINITY;
    }
    return 0;
}

void estimator_seed(const struct estimator *estimator, struct estimator_state *state,
                    const double *truth)
{
    copy_values(state->state, truth, estimator->model->state_count);
    state->started = true;
}

void estimator_update(const struct estimator *estimator, struct estimator_state *state,
                      const double *readings, const struct history *history, int64_t tick,
                      int64_t elapsed)
{
    (void)history, (void)tick, (void)elapsed;
    const struct model *model = estimator->model;
    for (int i = 0; i < model->state_count; i++) {
        double turns = state->started && model->states[i].periodic
                           ? rint((state->state[i] - readings[i]) / (2 * M_PI))
                           : 0;
        state->state[i] = readings[i] + 2 * M_PI * turns;
    }
    state->started = true;
}

bool estimator_settled(const struct estimator *estimator, const struct estimator_state *state)
{
    (void)estimator;
    return state->started;
}

json_t *estimator_describe(const struct estimator *estimator)
{
    (void)estimator;
    return NULL;
}
