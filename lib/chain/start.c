/* The tick's state before tick 0. */
#include "lib/chain/modes.h"
#include "lib/safety/certifier.h"

size_t tick_state_size(const struct chain *chain)
{
    return sizeof(struct tick_state) + (chain->filter ? filter_certificate_size(chain->filter) : 0);
}

struct tick_state *tick_state_new(const struct chain *chain, struct controller_timing timing)
{
    const struct model *model = chain->model;
    struct tick_state *state = calloc(1, tick_state_size(chain));
    if (!state)
        return NULL;
    state->tick = state->sampled = state->acted = state->excitation_began = -1;
    state->excitation = chain->excitation;
    state->margin = INFINITY;
    state->controller.timing = timing;
    state->targets = chain->rig->targets;
    copy_values(state->setpoint, chain->rig->setpoint, model->state_count);
    for (int i = 0; i < model->input_count; i++)
        state->applied[i] = model->inputs[i].stop_value;
    for (int k = 0; k < HISTORY_TICKS; k++)
        copy_values(state->history.inputs + history_row(k, model->input_count), state->applied,
                    model->input_count);
    if (chain->dob)
        dob_tune(chain->dob, &state->dob, chain->dob->bandwidth);
    return state;
}

static int certify_start(const struct chain *chain, struct tick_state *state, struct error *error)
{
    const struct filter *filter = chain->filter;
    CLEANUP(certifier_free_at_exit) struct certifier *certifier = certifier_new(filter);
    if (!certifier)
        return FAIL_MEMORY(error);
    const struct certificate *certificate =
        certify_standing(certifier, state->estimator.state, state->applied, 0);
    if (certificate->guarantee == GUARANTEE_OFF) {
        char text[CAUSE_TEXT_SIZE];
        state->refusal = certificate->refusal;
        return FAIL_WITH(error, -ECANCELED,
                         "start nearer to where the fallback rests, or see 'ctrlctl check'",
                         "cannot arm: %s", cause_text(chain->rig, state->refusal, text));
    }
    monitor_start(chain->monitor, &state->gate.monitor, state->estimator.state);
    gate_store(filter, &state->gate, certificate);
    state->guarantee = certificate->guarantee;
    return 0;
}

int tick_start_armed(const struct chain *chain, struct tick_state *state, const double *truth,
                     struct error *error)
{
    if (!all_finite(truth, chain->model->state_count))
        return FAIL(error, -ECANCELED, "cannot arm: the plant's first state is not finite");
    estimator_seed(chain->estimator, &state->estimator, truth);
    state->sampled = 0;
    if (chain->filter)
        TRY(certify_start(chain, state, error));
    struct tick_output unseen = {0};
    modes_arm(&(struct tick){chain, state, &unseen});
    return 0;
}
