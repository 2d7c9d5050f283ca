/* ctrlctl sim: runs a rig against its simulated plant, as fast as the machine allows. */
#include <inttypes.h>
#include <strings.h>

#include "lib/chain/signals.h"
#include "lib/formats/csv.h"
#include "lib/simulation/scenario.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/verdict.h"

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

static int run_ticks(struct scenario *scenario, struct simulation *simulation, int64_t ticks,
                     FILE *csv, struct error *error)
{
    const struct chain *chain = simulation->chain;
    if (csv)
        write_header(csv, chain->model);
    for (int64_t i = 0; i < ticks && !(csv && ferror(csv)); i++) {
        int ran = scenario_step(scenario, simulation, error);
        TRY(ran);
        if (!ran || !csv)
            continue;
        double values[SIGNALS_MAX];
        signals_fill(chain, simulation->state, simulation->truth, values);
        csv_write_row(csv, values, signals_count(chain->model));
    }
    return 0;
}

/* Returns whether the run passed, or a negative errno. */
static int simulate(const struct arguments *arguments, struct error *error)
{
    double duration = 0;
    int64_t seed = 0;
    const char *path = option_text(arguments, "output");
    TRY(option_real(arguments, "duration", 1e-9, SCENARIO_MAX_DURATION, &duration, error));
    TRY(option_whole(arguments, "seed", 0, INT64_MAX, &seed, error));
    const char *suffix = path ? strrchr(basename(path), '.') : NULL;
    if (suffix && strcasecmp(suffix, ".csv") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .csv", "%s would hold CSV", path);

    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = NULL;
    CLEANUP(scenario_free_at_exit) struct scenario *scenario = NULL;
    CLEANUP(output_close) struct output output = {0};
    CLEANUP(output_close) struct output junit = {0};
    TRY(rig_load(arguments->operands[0], arguments->sets, arguments->set_count, &rig, error));
    TRY(scenario_read(rig, &scenario, error));
    TRY(chain_new(rig, &chain, error));
    TRY(simulation_new(rig, chain, seed, &simulation, error));
    TRY(scenario_prepare(scenario, error));
    TRY(verdict_open(arguments, &junit, error));
    if (path)
        TRY(output_open(&output, path, error));
    int64_t ticks = simulation_ticks(rig, duration > 0 ? duration : scenario->duration);
    TRY(run_ticks(scenario, simulation, ticks, output.stream, error));
    if (path)
        TRY(output_commit(&output, error));
    return verdict_report(arguments, scenario, simulation, &junit, error);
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
    .details =
        "It plays the rig's scenario, if there is one. Exit status 1 if an expectation fails,\n"
        "the loop cannot arm, or there is a violation or a fault that was not expected.",
    .min_operands = 1,
    .max_operands = 1,
    .reads_rig = true,
    .options =
        {
            {"duration", 0, "S", "simulated seconds (default: the scenario's, or 10)"},
            {"seed", 0, "N", "for the plant's noise and random disturbances (default: 0)"},
            {"junit", 0, "FILE.xml", "write the verdict and each expectation as JUnit"},
            {"output", 'o', "FILE.csv", "write a row for each tick"},
        },
    .run = run,
};
