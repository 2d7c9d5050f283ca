#include "lib/recording/candidate.h"

static bool is_under(const char *assignment, const char *key)
{
    size_t length = strlen(key);
    return strncasecmp(assignment, key, length) == 0 &&
           (assignment[length] == '.' || assignment[length] == '=');
}

static int read_sets(struct candidate *candidate, const char *const *sets, int set_count,
                     bool *controls, struct error *error)
{
    for (int i = 0; i < set_count; i++) {
        bool model = is_under(sets[i], "model.parameters");
        bool estimator = is_under(sets[i], "estimator");
        bool controller = is_under(sets[i], "controller");
        bool dob = is_under(sets[i], "dob");
        if (!model && !estimator && !controller && !dob)
            return FAIL_WITH(error, -EINVAL,
                             "set controller, dob, estimator or model.parameters, or use 'ctrlctl "
                             "sim'",
                             "--set %s cannot be tried on a recorded run", sets[i]);
        *controls |= model || controller;
        candidate->own_dob |= dob;
        candidate->own_estimator |= estimator;
    }
    return 0;
}

static void name_signals(struct candidate *candidate)
{
    const struct model *model = candidate->rig->model;
    struct candidate_signal *signal = candidate->signals;
    for (int i = 0; i < model->state_count; i++)
        snprintf((signal++)->name, SIGNAL_NAME_SIZE, "%s.estimate", model->states[i].name);
    for (int i = 0; i < model->input_count; i++)
        snprintf((signal++)->name, SIGNAL_NAME_SIZE, "%s.disturbance", model->inputs[i].name);
    for (int i = 0; candidate->controller && i < model->input_count; i++)
        snprintf((signal++)->name, SIGNAL_NAME_SIZE, "%s.requested", model->inputs[i].name);
    candidate->signal_count = (int)(signal - candidate->signals);
}

int candidate_new(const struct replay *replay, const char *const *sets, int set_count,
                  struct candidate **result, struct error *error)
{
    CLEANUP(candidate_free_at_exit) struct candidate *candidate = calloc(1, sizeof *candidate);
    if (!candidate)
        return FAIL_MEMORY(error);
    bool controls = false;
    TRY(read_sets(candidate, sets, set_count, &controls, error));
    TRY(table_rig(replay->table, sets, set_count, &candidate->rig, error));
    struct chain *chain = &candidate->chain;
    *chain = (struct chain){.rig = candidate->rig, .model = candidate->rig->model};
    TRY(estimator_new(chain->rig, &chain->estimator, error));
    TRY(dob_new(chain->rig, &chain->dob, error));
    if (controls) {
        TRY(controller_of_rig(chain->rig, &candidate->controller, error));
        candidate->memory = controller_memory(candidate->controller);
    }
    candidate->state = malloc(tick_state_size(chain));
    if (!candidate->state || (controls && !candidate->memory))
        return FAIL_MEMORY(error);
    name_signals(candidate);
    *result = TAKE(candidate);
    return 0;
}

void candidate_free(struct candidate *candidate)
{
    if (!candidate)
        return;
    free(candidate->state);
    free(candidate->memory);
    controller_free(candidate->controller);
    dob_free(candidate->chain.dob);
    estimator_free(candidate->chain.estimator);
    rig_free(candidate->rig);
    free(candidate);
}

/* The same plugin goes on from the recorded memory, as when it is tuned; another starts afresh. */
static void start_controller(struct candidate *candidate, const struct replay *replay)
{
    const struct controller *controller = candidate->controller;
    struct tick_state *state = candidate->state;
    state->controller.timing = controller->timing;
    state->controller.unanswered = 0;
    if (replay->snapshot->memory_size == controller->memory_size &&
        strcmp(replay->controller_hash, controller->plugin.hash) == 0) {
        memcpy(candidate->memory,
               (const char *)replay->snapshot->data + tick_state_size(replay->chain),
               controller->memory_size);
        state->controller.flags |= CTRLD_RETUNED;
    } else {
        state->controller.flags = CTRLD_FIRST;
        state->controller.due = 0;
    }
}

static void start(struct candidate *candidate, const struct replay *replay)
{
    const struct chain *chain = &candidate->chain;
    struct tick_state *state = candidate->state;
    candidate->starts = replay->starts;
    memcpy(state, replay->state, sizeof *state);
    state->gate.has_plan = state->gate.awaiting = false;
    state->arming = 0;
    state->streamed = 0;
    if (candidate->own_estimator) {
        state->estimator = (struct estimator_state){0};
        if (replay->state->estimator.started)
            estimator_seed(chain->estimator, &state->estimator, replay->state->estimator.state);
    }
    if (!chain->dob)
        state->dob = (struct dob_state){0};
    else if (candidate->own_dob)
        dob_tune(chain->dob, &state->dob, chain->dob->bandwidth);
    if (candidate->controller)
        start_controller(candidate, replay);
}

/* The first half of a tick, in the mode and with the setpoint that the real loop had. */
static void observe(struct candidate *candidate, const struct replay *replay)
{
    const struct tick_state *real = replay->state;
    const struct model *model = candidate->chain.model;
    struct tick_state *state = candidate->state;
    if (real->mode == MODE_ARMED && state->mode != MODE_ARMED) {
        state->controller.flags = CTRLD_FIRST;
        state->controller.due = 0;
    }
    state->mode = real->mode;
    state->targets = real->targets;
    copy_values(state->setpoint, real->setpoint, model->state_count);

    const struct tick_input *given = &replay->recorded.input;
    struct tick_input input = {.tick = given->tick,
                               .reading = given->reading,
                               .dob_bandwidth = candidate->own_dob ? 0 : given->dob_bandwidth};
    copy_values(input.sensors, given->sensors, model->sensor_count);
    tick_observe(&candidate->chain, state, &input, &candidate->output);
}

/* In place of the second half: the controller is heard, and the real input is applied. */
static void act(struct candidate *candidate, const struct tick_state *real)
{
    struct tick_state *state = candidate->state;
    int m = candidate->chain.model->input_count;
    if (candidate->controller && candidate->output.call_controller) {
        struct controller_result result;
        controller_run(candidate->controller, candidate->memory, &candidate->output.call, &result);
        for (int i = 0; i < m; i++)
            state->requested[i] = result.status == CONTROLLER_DONE ? result.input[i] : NAN;
        state->controller.unanswered = 0;
    }
    if (real->override)
        state->controller.flags |= CTRLD_OVERRIDDEN;
    copy_values(state->applied, real->applied, m);
    copy_values(state->compensation, real->compensation, m);
    copy_values(state->excited, real->excited, m);
    copy_values(state->history.inputs + history_row(state->tick, m), real->applied, m);
}

static void compare(struct candidate *candidate, int index, double recorded, double tried)
{
    struct candidate_signal *signal = &candidate->signals[index];
    double distance = isnan(tried) ? INFINITY : fabs(tried - recorded);
    signal->recorded = recorded;
    signal->tried = tried;
    signal->count++;
    signal->squares += distance * distance;
    if (distance > signal->largest) {
        signal->largest = distance;
        signal->largest_tick = candidate->state->tick;
    }
    difference_note(&candidate->difference, candidate->state->tick, signal->name, "", recorded,
                    tried);
}

void candidate_run(struct candidate *candidate, struct replay *replay)
{
    if (candidate->starts != replay->starts)
        start(candidate, replay);
    replay_run(replay);
    observe(candidate, replay);
    act(candidate, replay->state);

    const struct tick_state *real = replay->state;
    const struct tick_state *state = candidate->state;
    const struct model *model = candidate->chain.model;
    int index = 0;
    for (int i = 0; i < model->state_count; i++)
        compare(candidate, index++, real->estimator.state[i], state->estimator.state[i]);
    for (int i = 0; i < model->input_count; i++)
        compare(candidate, index++, real->dob.estimate[i], state->dob.estimate[i]);
    for (int i = 0; candidate->controller && i < model->input_count; i++, index++)
        if (real->mode == MODE_ARMED)
            compare(candidate, index, real->requested[i], state->requested[i]);
        else
            candidate->signals[index].recorded = candidate->signals[index].tried = NAN;
}
