/* ctrlctl sim: runs a rig against its simulated plant, as fast as the machine allows. */
#include <inttypes.h>
#include <strings.h>

#include "lib/chain/signals.h"
#include "lib/formats/csv.h"
#include "lib/simulation/simulation.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/report.h"

#define DEFAULT_DURATION 10.0

static void write_header(FILE *csv, const struct model *model)
{
    for (int i = 0; i < signals_count(model); i++) {
        char name[SIGNAL_NAME_SIZE];
        char unit[SIGNAL_NAME_SIZE];
        signals_label(model, i, name, unit);
        fprintf(csv, "%s%s", i ? "," : "", name);
    }
    fputc('\n', csv);
}

static void run_ticks(struct simulation *simulation, int64_t ticks, FILE *csv)
{
    const struct chain *chain = simulation->chain;
    if (csv)
        write_header(csv, chain->model);
    for (int64_t i = 0; i < ticks && !(csv && ferror(csv)); i++) {
        simulation_step(simulation);
        if (!csv)
            continue;
        double values[SIGNALS_MAX];
        signals_fill(chain, simulation->state, simulation->truth, values);
        csv_write_row(csv, values, signals_count(chain->model));
    }
}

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
    return json_pack("{s:s, s:I, s:s, s:o?, s:s, s:o?, s:I, s:o?, s:f, s:o}", "name", rig->name,
                     "ticks", (json_int_t)state->ticks, "mode", mode_name(state->mode), "cause",
                     cause, "guarantee", guarantee_name(simulation->weakest), "alarm",
                     describe_cause(rig, state->alarm), "violations",
                     (json_int_t)simulation->violations, "first_violation", violation,
                     "override_share", (double)state->overrides / (double)state->ticks, "final",
                     model_describe(rig->model, KIND_STATE, simulation->truth));
}

/* Returns whether the run passed, or a negative errno. */
static int simulate(const struct arguments *arguments, struct error *error)
{
    double duration = DEFAULT_DURATION;
    int64_t seed = 0;
    const char *path = option_text(arguments, "output");
    TRY(option_real(arguments, "duration", 1e-9, 1e9, &duration, error));
    TRY(option_whole(arguments, "seed", 0, INT64_MAX, &seed, error));
    const char *suffix = path ? strrchr(basename(path), '.') : NULL;
    if (suffix && strcasecmp(suffix, ".csv") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .csv", "%s would hold CSV", path);

    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = NULL;
    CLEANUP(output_close) struct output output = {0};
    TRY(rig_load(arguments->operands[0], arguments->sets, arguments->set_count, &rig, error));
    TRY(chain_new(rig, &chain, error));
    TRY(simulation_new(rig, chain, seed, &simulation, error));
    if (path)
        TRY(output_open(&output, path, error));
    run_ticks(simulation, (int64_t)greater(1, rint(duration * rig->rate)), output.stream);
    if (path)
        TRY(output_commit(&output, error));

    report_result(arguments, summarise(simulation));
    return simulation->armed && simulation->violations == 0 &&
           simulation->state->mode != MODE_FAULT;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = simulate(arguments, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    return result ? EXIT_DONE : EXIT_FAILED;
}

const struct command sim_command = {
    .name = "sim",
    .operands = "RIG",
    .summary = "Simulate a rig, as fast as the machine allows",
    .details = "Exit status 1 if a constraint is violated, a fault latches or the loop cannot arm.",
    .min_operands = 1,
    .max_operands = 1,
    .reads_rig = true,
    .options =
        {
            {"duration", 0, "S", "simulated seconds (default: 10)"},
            {"seed", 0, "N", "for the plant's noise and random disturbances (default: 0)"},
            {"output", 'o', "FILE.csv", "write a row for each tick"},
        },
    .run = run,
};
