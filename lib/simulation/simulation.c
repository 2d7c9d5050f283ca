#include "lib/simulation/simulation.h"

static void read_plant(struct simulation *simulation)
{
    struct ctrld_measurement sample = {simulation->input.sensors, simulation->truth, 0};
    const struct plant *plant = simulation->plant;
    simulation->input.reading =
        plant->calls->read(plant->instance, simulation->input.tick, &sample);
    if (simulation->input.tick < simulation->stale_until)
        simulation->input.reading = CTRLD_STALE;
    if (simulation->input.tick < simulation->nan_until)
        for (int i = 0; i < simulation->chain->model->sensor_count; i++)
            sample.sensors[i] = NAN;
}

int simulation_new(const struct rig *rig, const struct chain *chain, uint64_t seed,
                   struct simulation **result, struct error *error)
{
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = calloc(1, sizeof *simulation);
    if (!simulation)
        return FAIL_MEMORY(error);
    simulation->chain = chain;
    TRY(plant_new(rig, seed, &simulation->plant, error));
    if (!simulation->plant->calls->simulated)
        return REFUSE(error, rig_block(rig, "plant"), "add --set plant.plugin=sim",
                      "the plant '%s' is hardware, and cannot be simulated",
                      simulation->plant->plugin.entry->name);
    TRY(controller_of_rig(rig, &simulation->controller, error));
    simulation->memory = controller_memory(simulation->controller);
    simulation->state = tick_state_new(chain, simulation->controller->timing);
    simulation->certifier = chain->filter ? certifier_new(chain->filter) : NULL;
    if (!simulation->memory || !simulation->state || (chain->filter && !simulation->certifier))
        return FAIL_MEMORY(error);

    TRY(plant_open(simulation->plant, error));
    read_plant(simulation);
    simulation->armed =
        tick_start_armed(chain, simulation->state, simulation->truth, &simulation->refusal) == 0;
    simulation->weakest = simulation->state->guarantee;
    *result = TAKE(simulation);
    return 0;
}

void simulation_free(struct simulation *simulation)
{
    if (!simulation)
        return;
    certifier_free(simulation->certifier);
    free(simulation->state);
    free(simulation->memory);
    controller_free(simulation->controller);
    plant_free(simulation->plant);
    free(simulation);
}

int simulation_swap(struct simulation *simulation, struct controller *controller, bool retuned,
                    struct error *error)
{
    const struct tick_state *state = simulation->state;
    void *memory = controller_memory(controller);
    if (!memory) {
        controller_free(controller);
        return FAIL_MEMORY(error);
    }
    bool carried = retuned && !state->controller.unanswered &&
                   controller->memory_size == simulation->controller->memory_size;
    if (carried)
        memcpy(memory, simulation->memory, controller->memory_size);
    simulation->input.swap =
        carried || (retuned && state->handover.reason) ? SWAP_RETUNED : SWAP_NEW;
    simulation->input.timing = controller->timing;
    simulation->failure = FAILURE_NONE;
    free(simulation->memory);
    controller_free(simulation->controller);
    simulation->memory = memory;
    simulation->controller = controller;
    return 0;
}

static void run_controller(struct simulation *simulation, struct controller_result *result)
{
    result->status = CONTROLLER_SILENT;
    if (simulation->failure == FAILURE_CRASH) {
        result->status = CONTROLLER_CRASHED;
        simulation->failure = FAILURE_HANG;
    }
    if (!simulation->output.call_controller || simulation->failure == FAILURE_HANG)
        return;
    controller_run(simulation->controller, simulation->memory, &simulation->output.call, result);
    if (simulation->failure == FAILURE_ERROR)
        result->status = CONTROLLER_ERROR;
    if (simulation->failure == FAILURE_NAN)
        result->input[0] = NAN;
    solves_add(&simulation->solves, result);
}

static void judge(struct simulation *simulation)
{
    const struct tick_state *state = simulation->state;
    int worst = 0;
    simulation->violated = constraints_margin(&simulation->chain->constraints, simulation->truth,
                                              state->applied, &worst) < 0;
    if (simulation->violated && simulation->violations++ == 0)
        simulation->violation = (struct cause){REASON_CONSTRAINT, worst, simulation->input.tick};
    if (state->guarantee < simulation->weakest)
        simulation->weakest = state->guarantee;
}

bool simulation_step(struct simulation *simulation)
{
    const struct chain *chain = simulation->chain;
    const struct plant *plant = simulation->plant;
    struct tick_input *input = &simulation->input;
    struct tick_output *output = &simulation->output;
    struct controller_result result;

    read_plant(simulation);
    if (input->tick < simulation->stalled_until) {
        judge(simulation);
        input->tick++;
        return false;
    }
    if (simulation->entry)
        journal_begin(simulation->entry, chain, simulation->state, input);
    tick_observe(chain, simulation->state, input, output);
    run_controller(simulation, &result);
    tick_act(chain, simulation->state, &result, output);
    if (simulation->entry)
        journal_end(simulation->entry, chain, simulation->state, &result, output,
                    simulation->truth);
    plant->calls->write(plant->instance, simulation->state->applied,
                        tick_is_driving(simulation->state));
    if (output->certify)
        input->certificate = certify(simulation->certifier, &output->request);
    judge(simulation);

    tick_input_next(input);
    return true;
}
