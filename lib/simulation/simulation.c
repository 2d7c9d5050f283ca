#include "lib/simulation/simulation.h"

static void read_plant(struct simulation *simulation)
{
    struct ctrld_measurement sample = {simulation->input.sensors, simulation->truth, 0};
    const struct plant *plant = simulation->plant;
    simulation->input.reading =
        plant->calls->read(plant->instance, simulation->input.tick, &sample);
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
        return REFUSE(error, rig_block(rig, "plant"), "add --set 'plant={plugin: sim}'",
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

static void judge(struct simulation *simulation)
{
    const struct tick_state *state = simulation->state;
    int worst = 0;
    if (constraints_margin(&simulation->chain->constraints, simulation->truth, state->applied,
                           &worst) < 0 &&
        simulation->violations++ == 0)
        simulation->violation = (struct cause){REASON_CONSTRAINT, worst, state->tick};
    if (state->guarantee < simulation->weakest)
        simulation->weakest = state->guarantee;
}

void simulation_step(struct simulation *simulation)
{
    const struct chain *chain = simulation->chain;
    const struct plant *plant = simulation->plant;
    struct tick_input *input = &simulation->input;
    struct tick_output *output = &simulation->output;
    struct controller_result result;
    result.status = CONTROLLER_SILENT;

    read_plant(simulation);
    tick_observe(chain, simulation->state, input, output);
    if (output->call_controller)
        controller_run(simulation->controller, simulation->memory, &output->call, &result);
    tick_act(chain, simulation->state, &result, output);
    plant->calls->write(plant->instance, simulation->state->applied,
                        tick_is_driving(simulation->state));
    if (output->certify)
        input->certificate = certify(simulation->certifier, &output->request);
    judge(simulation);

    tick_input_next(input);
}
