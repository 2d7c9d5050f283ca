/* A plant that is a fitted model with no equations: one of its steps a tick. */
#include "lib/config/fields.h"
#include "plugins/plants/sim/sim.h"

int sim_load_sampled(struct sim *sim, const struct rig *rig, struct error *error)
{
    const struct node *file = node_get(rig_block(rig, "model"), "fitted");
    CLEANUP(free_at_exit) char *path = NULL;
    TRY(field_path(file, &path, error));
    if (koopman_load(path, &sim->sampled, error) < 0)
        return node_blame(file, error);
    const struct koopman_signals *signals = &sim->sampled->signals;
    if (signals->state_count != rig->model->state_count ||
        signals->input_count != rig->model->input_count)
        return REFUSE(error, file, "load the rig afresh", "%s has other signals now", path);
    if (!(fabs(signals->period * rig->rate - 1) <= 1e-4)) {
        error_cause(error, "this fitted model can be simulated only at its own rate");
        error_remedy(error, "set 'rate: %.9g', or fit it with --period %g", 1 / signals->period,
                     rig->period);
        return node_blame(rig_block(rig, "rate"), error);
    }
    koopman_rest(sim->sampled, sim->state, sim->written, sim->history);
    return 0;
}

void sim_step_sampled(struct sim *sim, const double *input)
{
    struct koopman *model = sim->sampled;
    /* A kick moves a state's past with it, and so leaves its speed as it was. */
    for (int i = 0; i < model->signals.state_count; i++) {
        double jump = sim->state[i] - sim->history[i];
        for (int lag = 0; lag < model->delays; lag++)
            sim->history[koopman_column(model, i, lag)] += jump;
    }
    koopman_step(model, sim->history, input, sim->history);
    for (int i = 0; i < model->signals.state_count; i++)
        sim->state[i] = sim->history[i] =
            clamp(sim->history[i], sim->model->states[i].min, sim->model->states[i].max);
}
