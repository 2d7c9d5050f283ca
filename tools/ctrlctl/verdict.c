#include "tools/ctrlctl/verdict.h"

#include <strings.h>

#include "lib/formats/junit.h"
#include "tools/ctrlctl/report.h"

static json_t *describe_cause(const struct rig *rig, struct cause cause)
{
    char text[CAUSE_TEXT_SIZE];
    if (!cause.reason)
        return json_null();
    return json_sprintf("at %g s, %s", (double)cause.tick / rig->rate,
                        cause_text(rig, cause, text));
}

static json_t *summarise(const struct simulation *simulation)
{
    const struct rig *rig = simulation->chain->rig;
    const struct tick_state *state = simulation->state;
    char text[ERROR_TEXT_SIZE];
    json_t *cause = simulation->armed
                        ? describe_cause(rig, state->fault.reason ? state->fault : state->handover)
                        : json_string(error_text(&simulation->refusal, text));
    json_t *violation = json_null();
    if (simulation->violations)
        violation = json_sprintf(
            "at %g s, '%s'", (double)simulation->violation.tick / rig->rate,
            constraint_name(simulation->chain->constraints.node, simulation->violation.index));
    json_t *summary = json_pack(
        "{s:s, s:I, s:s, s:o?, s:s, s:o?, s:I, s:o?, s:f, s:o}", "name", rig->name, "ticks",
        (json_int_t)state->ticks, "mode", mode_name(state->mode), "cause", cause, "guarantee",
        guarantee_name(simulation->weakest), "alarm", describe_cause(rig, state->alarm),
        "violations", (json_int_t)simulation->violations, "first_violation", violation,
        "override_share", simulation_override_share(simulation), "final",
        model_describe(rig->model, KIND_STATE, simulation->truth));
    solves_report(&simulation->solves, summary);
    return summary;
}

int verdict_open(const struct arguments *arguments, struct output *junit, struct error *error)
{
    const char *path = option_text(arguments, "junit");
    if (!path)
        return 0;
    const char *suffix = strrchr(basename(path), '.');
    if (suffix && strcasecmp(suffix, ".xml") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .xml", "%s would hold XML", path);
    return output_open(junit, path, error);
}

/* The run as a whole, in the form of an expectation. */
static json_t *describe_run(const char *mishap, const json_t *summary, bool faulted)
{
    const char *detail =
        json_string_value(json_object_get(summary, faulted ? "cause" : "first_violation"));
    json_t *text = mishap ? json_sprintf("%s: %s", mishap, detail ? detail : "")
                          : json_string("it armed, with no unexpected fault or violation");
    return json_pack("{s:s, s:b, s:o?}", "name", "run", "passed", !mishap, "text", text);
}

static void print_cases(const json_t *cases)
{
    size_t index;
    const json_t *item;
    printf("expectations:\n");
    json_array_foreach(cases, index, item)
    {
        printf("  %-4s  %s: %s\n", json_is_true(json_object_get(item, "passed")) ? "ok" : "FAIL",
               json_string_value(json_object_get(item, "name")),
               json_string_value(json_object_get(item, "text")));
    }
}

int verdict_report(const struct arguments *arguments, const struct scenario *scenario,
                   const struct simulation *simulation, struct output *junit, struct error *error)
{
    bool passed = scenario_passed(scenario, simulation);
    json_auto_t *summary = summarise(simulation);
    json_auto_t *cases = json_array();
    for (int i = 0; i < scenario->expectation_count; i++)
        json_array_append_new(
            cases, expectation_describe(&scenario->expectations[i], scenario->rig->rate));
    json_object_update_new(summary, json_pack("{s:o?, s:b, s:o*}", "cost",
                                              json_real(expectation_value(&scenario->cost)),
                                              "passed", passed, "expectations",
                                              arguments->json ? json_copy(cases) : NULL));
    bool faulted = !simulation->armed || simulation->state->mode == MODE_FAULT;
    json_array_append_new(cases,
                          describe_run(scenario_mishap(scenario, simulation), summary, faulted));
    if (junit->stream) {
        junit_write(junit->stream, scenario->rig->name, cases);
        TRY(output_commit(junit, error));
    }
    report_result(arguments, TAKE(summary));
    if (!arguments->json && scenario->expectation_count > 0)
        print_cases(cases);
    return passed;
}
