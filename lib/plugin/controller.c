#include "lib/plugin/controller.h"

#include "lib/config/fields.h"

#define REHEARSAL_STEPS 3
#define LEAST_TIMEOUT 0.02 /* s */
#define TIMEOUT_PERIODS 3

int controller_isolation(const struct node *block, enum isolation *isolation, struct error *error)
{
    int choice = ISOLATION_WORKER;
    TRY(field_choice(node_get(block, "isolation"), "worker inline", &choice, error));
    *isolation = choice;
    return 0;
}

static int create(struct controller *controller, struct error *error)
{
    struct host *host = &controller->host;
    const struct ctrld_plugin *entry = controller->plugin.entry;
    int result =
        entry->controller->create(&host->public, &controller->instance, &controller->memory_size);
    controller->created = result == 0;
    TRY(host_conclude(host, entry->name, result, error));
    if (controller->memory_size > CONTROLLER_MAX_MEMORY)
        return REFUSE(error, host->block, "keep constant data in the instance",
                      "the plugin '%s' asks for more than %d bytes of memory", entry->name,
                      CONTROLLER_MAX_MEMORY);

    double timeout = greater(LEAST_TIMEOUT, TIMEOUT_PERIODS * host->public.period);
    TRY(field_number(NULL, node_get(host->block, "timeout"), DBL_MIN, 3600, &timeout, error));
    controller->timing = (struct controller_timing){
        .divisor = host->divisor,
        .timeout_ticks = (int)ceil(timeout * host->rig->rate * (1 - 1e-9)),
    };
    return 0;
}

int controller_new(const struct rig *rig, const struct node *block, const struct plugin_file *file,
                   struct controller **result, struct error *error)
{
    enum isolation isolation;
    int divisor = 1;
    TRY(controller_isolation(block, &isolation, error));
    TRY(field_divisor(node_get(block, "rate"), rig->rate, &divisor, error));
    CLEANUP(controller_free_at_exit) struct controller *controller = calloc(1, sizeof *controller);
    if (!controller)
        return FAIL_MEMORY(error);
    if (plugin_load(file, &controller->plugin, error) < 0)
        return node_blame(block, error);
    if (!controller->plugin.entry->controller)
        return REFUSE(error, block, "name it under 'plant:'", "'%s' is a plant, not a controller",
                      controller->plugin.entry->name);
    TRY(host_open(&controller->host, rig, block, "plugin rate isolation timeout", divisor, 0,
                  error));
    TRY(create(controller, error));
    *result = TAKE(controller);
    return 0;
}

int controller_of_rig(const struct rig *rig, struct controller **controller, struct error *error)
{
    const struct node *block;
    CLEANUP(plugin_file_close) struct plugin_file file = {.fd = -1};
    TRY(field_require(rig->document, "controller", "{plugin: lqr}", &block, error));
    TRY(plugin_file_open(block, &file, error));
    return controller_new(rig, block, &file, controller, error);
}

void controller_free(struct controller *controller)
{
    if (!controller)
        return;
    if (controller->created && controller->plugin.entry->controller->destroy)
        controller->plugin.entry->controller->destroy(controller->instance);
    host_close(&controller->host);
    plugin_unload(&controller->plugin);
    free(controller);
}

void *controller_memory(const struct controller *controller)
{
    size_t size = (controller->memory_size / 64 + 1) * 64;
    void *memory = aligned_alloc(64, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void controller_run(const struct controller *controller, void *memory,
                    const struct controller_call *call, struct controller_result *result)
{
    if (call->flags & CTRLD_FIRST)
        memset(memory, 0, controller->memory_size);
    for (int i = 0; i < controller->host.public.input_count; i++)
        result->input[i] = NAN;
    result->solve = CTRLD_SOLVE_NONE;
    struct ctrld_step step = {
        .tick = call->tick,
        .time = call->time,
        .dt = call->dt,
        .flags = call->flags,
        .targets = call->targets,
        .state = call->state,
        .setpoint = call->setpoint,
        .applied = call->applied,
        .compensation = call->compensation,
        .disturbance = call->disturbance,
        .mean_applied = call->mean_applied,
        .mean_request = call->mean_request,
        .solve = &result->solve,
    };
    int status = controller->plugin.entry->controller->step(controller->instance, memory, &step,
                                                            result->input);
    result->status = status == 0 ? CONTROLLER_DONE : CONTROLLER_ERROR;
}

int controller_rehearse(const struct controller *controller, void *memory,
                        const struct controller_call *situation, struct error *error)
{
    const struct ctrld_host *host = &controller->host.public;
    const char *name = controller->plugin.entry->name;
    struct controller_call call = *situation;
    call.dt = host->period;
    for (int i = 0; i < REHEARSAL_STEPS; i++) {
        struct controller_result result;
        call.flags = i == 0 ? CTRLD_FIRST : 0;
        controller_run(controller, memory, &call, &result);
        if (result.status != CONTROLLER_DONE)
            return FAIL(error, -ECANCELED, "'%s' returned an error in a trial step", name);
        int bad = first_not_finite(result.input, host->input_count);
        if (bad >= 0)
            return FAIL(error, -ECANCELED, "'%s' gave %g for '%s' in a trial step", name,
                        fabs(result.input[bad]), host->inputs[bad].name);
        call.tick += controller->timing.divisor;
        call.time += host->period;
    }
    return 0;
}
