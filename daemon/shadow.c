#include "daemon/shadow.h"

#include "ipc/message.h"

/* s. At ordinary priority a step may have to wait for a core, which is no hang. */
#define LEAST_TIMEOUT 1.0

const struct placement shadow_placement = {.cpu = -1};

struct shadow *shadow_new(struct hosted **controller, struct recipe **recipe)
{
    struct shadow *shadow = calloc(1, sizeof *shadow);
    if (shadow) {
        shadow->controller = TAKE(*controller);
        shadow->recipe = TAKE(*recipe);
    }
    return shadow;
}

void shadow_retire(struct shadow *shadow)
{
    if (!shadow)
        return;
    hosted_abandon(shadow->controller);
    hosted_retire(shadow->controller);
    recipe_free(shadow->recipe);
    free(shadow);
}

void shadow_observe(struct shadow *shadow, const struct chain *chain,
                    const struct tick_state *state)
{
    if (!shadow)
        return;
    int divisor = shadow->controller->facts.timing.divisor;
    shadow->running &= state->mode == MODE_ARMED;
    shadow->calling = state->mode == MODE_ARMED && state->sampled == state->tick && !state->stale &&
                      state->tick >= shadow->due;
    if (!shadow->calling)
        return;
    shadow->due = state->tick - state->tick % divisor + divisor;
    tick_situation(chain, state, &shadow->call);
    shadow->call.dt =
        (double)(shadow->running ? state->tick - shadow->last : divisor) / chain->rig->rate;
    shadow->call.flags = shadow->running ? shadow->flags : CTRLD_FIRST;
}

static void compare(struct shadow *shadow, const double *output, int inputs)
{
    for (int i = 0; i < inputs; i++) {
        double divergence = output[i] - shadow->rival[i];
        shadow->output[i] = output[i];
        shadow->divergence[i] = divergence;
        shadow->squares[i] = shadow->squares[i] + divergence * divergence;
        shadow->largest[i] = greater(shadow->largest[i], fabs(divergence));
    }
    durations_add(&shadow->steps, shadow->controller->worker->page->step_time);
    shadow->answers++;
}

static void exchange(struct shadow *shadow, const struct controller_call *call, int inputs)
{
    struct controller_result result;
    worker_step(shadow->controller->worker, call, 0, &result);
    if (result.status == CONTROLLER_CRASHED)
        shadow->failure = "crashed";
    else if (result.status == CONTROLLER_ERROR)
        shadow->failure = "returned an error";
    else if (result.status == CONTROLLER_DONE && !all_finite(result.input, inputs))
        shadow->failure = "returned an input that is not finite";
    else if (result.status == CONTROLLER_DONE)
        compare(shadow, result.input, inputs);
}

static void advance(struct shadow *shadow, const struct chain *chain,
                    const struct tick_state *state)
{
    struct worker *worker = shadow->controller->worker;
    int inputs = chain->model->input_count;
    exchange(shadow, NULL, inputs);
    if (worker->busy) {
        shadow->skipped += shadow->calling;
        if ((double)++shadow->waited >
            greater(worker->facts.timing.timeout_ticks, LEAST_TIMEOUT * chain->rig->rate)) {
            worker_abandon(worker);
            shadow->failure = "hung";
        }
    } else if (shadow->calling && !shadow->failure) {
        shadow->running = true;
        shadow->last = state->tick;
        shadow->waited = shadow->flags = 0;
        copy_values(shadow->rival, state->requested, inputs);
        exchange(shadow, &shadow->call, inputs);
    }
    if (state->override)
        shadow->flags |= CTRLD_OVERRIDDEN;
}

void shadow_step(struct shadow *shadow, const struct chain *chain, const struct tick_state *state,
                 double *values)
{
    int inputs = chain->model->input_count;
    if (shadow && !shadow->failure)
        advance(shadow, chain, state);
    bool shown = shadow && shadow->running && shadow->answers && !shadow->failure;
    for (int i = 0; i < inputs; i++) {
        values[i] = shown ? shadow->output[i] : NAN;
        values[inputs + i] = shown ? shadow->divergence[i] : NAN;
    }
    values[inputs + inputs] = shown ? (double)shadow->steps.last : NAN;
}

const char *shadow_attend(struct shadow *shadow)
{
    char fate[WORKER_FATE_SIZE];
    if (!shadow || shadow->mourned)
        return NULL;
    if (worker_has_ended(shadow->controller->worker, fate))
        shadow->controller->worker->lost = true;
    if (!shadow->failure)
        return NULL;
    worker_kill(shadow->controller->worker);
    shadow->mourned = true;
    return shadow->failure;
}

static json_t *describe_inputs(const struct model *model, const _Atomic double *shared)
{
    double values[MAX_INPUTS];
    for (int i = 0; i < model->input_count; i++)
        values[i] = shared[i];
    return model_describe(model, KIND_INPUT, values);
}

json_t *shadow_describe(const struct shadow *shadow, const struct model *model)
{
    if (!shadow)
        return NULL;
    const char *failure = shadow->failure;
    int64_t answers = shadow->answers;
    json_t *status =
        json_pack("{s:o, s:s, s:o*, s:s*, s:I, s:I}", "controller",
                  message_string(shadow->controller->facts.name), "hash", shadow->recipe->file.hash,
                  "pid", failure ? NULL : json_integer(shadow->controller->worker->pid), "failure",
                  failure, "answers", (json_int_t)answers, "skipped", (json_int_t)shadow->skipped);
    if (!answers)
        return status;
    double rms[MAX_INPUTS];
    for (int i = 0; i < model->input_count; i++)
        rms[i] = sqrt(shadow->squares[i] / (double)answers);
    json_object_update_new(status, json_pack("{s:o, s:o, s:o, s:o, s:o}", "output",
                                             describe_inputs(model, shadow->output), "divergence",
                                             describe_inputs(model, shadow->divergence), "rms",
                                             model_describe(model, KIND_INPUT, rms), "largest",
                                             describe_inputs(model, shadow->largest), "compute_us",
                                             durations_describe(&shadow->steps)));
    return status;
}
