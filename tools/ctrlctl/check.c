/* ctrlctl check: builds all of a rig that needs no device, and prints what was derived. */
#include "lib/chain/tick.h"
#include "lib/learning/train.h"
#include "lib/plugin/controller.h"
#include "lib/plugin/plant.h"
#include "lib/simulation/scenario.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/report.h"

static json_t *names_of_kind(const struct model *model, enum kind kind)
{
    json_t *names = json_array();
    for (int i = model->first[kind]; i < model->first[kind + 1]; i++)
        json_array_append_new(names, json_string(model->signals[i].name));
    return names;
}

static json_t *describe_model(const struct rig *rig)
{
    const struct model *model = rig->model;
    return json_pack("{s:o, s:o, s:o, s:s, s:f, s:i, s:s}", "states",
                     names_of_kind(model, KIND_STATE), "inputs", names_of_kind(model, KIND_INPUT),
                     "disturbances", names_of_kind(model, KIND_DISTURBANCE), "integrator",
                     model->integrator == INTEGRATOR_RK4 ? "rk4" : "euler", "step",
                     rig->period / dynamics_step_count(model, rig->period), "operations",
                     model->dynamics->body_length, "hash", model->hash);
}

static json_t *describe_controller(const struct rig *rig, const struct controller *controller)
{
    json_t *report = json_pack("{s:s, s:f, s:f}", "plugin", controller->plugin.entry->name, "rate",
                               rig->rate / controller->timing.divisor, "timeout",
                               controller->timing.timeout_ticks * rig->period);
    json_object_update(report, controller->host.report);
    return report;
}

static json_t *describe_scenario(const struct scenario *scenario)
{
    return json_pack("{s:f, s:i, s:i}", "duration", scenario->duration, "events",
                     scenario->event_count, "expectations", scenario->expectation_count);
}

static void print_values(const json_t *values)
{
    size_t index;
    const json_t *value;
    json_array_foreach(values, index, value)
    {
        printf("%s = %s  (%s)\n", json_string_value(json_object_get(value, "key")),
               json_string_value(json_object_get(value, "value")),
               json_string_value(json_object_get(value, "origin")));
    }
}

static int check(const struct arguments *arguments, struct error *error)
{
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(plant_free_at_exit) struct plant *plant = NULL;
    CLEANUP(controller_free_at_exit) struct controller *controller = NULL;
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(scenario_free_at_exit) struct scenario *scenario = NULL;
    TRY(rig_load(arguments->operands[0], arguments->sets, arguments->set_count, &rig, error));
    json_auto_t *training = NULL;
    TRY(train_check(rig, &training, error));
    TRY(plant_new(rig, 0, &plant, error));
    TRY(controller_of_rig(rig, &controller, error));
    TRY(scenario_read(rig, &scenario, error));
    TRY(scenario_prepare(scenario, error));
    TRY(chain_new(rig, &chain, error));

    json_t *report = json_pack("{s:s, s:f, s:o, s:{s:s, s:b}, s:o}", "name", rig->name, "rate",
                               rig->rate, "model", describe_model(rig), "plant", "plugin",
                               plant->plugin.entry->name, "simulated", plant->calls->simulated,
                               "controller", describe_controller(rig, controller));
    json_object_update_new(report, chain_describe(chain));
    if (rig_block(rig, "scenario"))
        json_object_set_new(report, "scenario", describe_scenario(scenario));
    if (training)
        json_object_set(report, "train", training);
    json_auto_t *values = option_text(arguments, "values") ? node_list_values(rig->document) : NULL;
    if (values && arguments->json)
        json_object_set(report, "values", values);
    report_result(arguments, report);
    if (values && !arguments->json)
        print_values(values);
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = check(arguments, &error);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command check_command = {
    .name = "check",
    .operands = "RIG",
    .summary = "Validate a rig, and print what was derived from it",
    .min_operands = 1,
    .max_operands = 1,
    .reads_rig = true,
    .options = {{"values", 0, NULL, "also list each value in effect, and where it was given"}},
    .run = run,
};
