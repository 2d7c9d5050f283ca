/* ctrlctl sim: runs a rig against its simulated plant, as fast as the machine allows. */
#include <inttypes.h>

#include "lib/simulation/scenario.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/sim_output.h"
#include "tools/ctrlctl/verdict.h"

static int run_ticks(struct scenario *scenario, struct simulation *simulation, int64_t ticks,
                     struct sim_output *output, struct error *error)
{
    for (int64_t i = 0; i < ticks; i++) {
        int ran = scenario_step(scenario, simulation, error);
        TRY(ran);
        if (ran && !sim_output_add(output))
            break;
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

    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = NULL;
    CLEANUP(scenario_free_at_exit) struct scenario *scenario = NULL;
    CLEANUP(sim_output_close) struct sim_output output = {0};
    CLEANUP(output_close) struct output junit = {0};
    TRY(rig_load(arguments->operands[0], arguments->sets, arguments->set_count, &rig, error));
    TRY(scenario_read(rig, &scenario, error));
    TRY(chain_new(rig, &chain, error));
    TRY(simulation_new(rig, chain, seed, &simulation, error));
    TRY(scenario_prepare(scenario, error));
    TRY(verdict_open(arguments, &junit, error));
    TRY(sim_output_open(&output, path, simulation, error));
    int64_t ticks = simulation_ticks(rig, duration > 0 ? duration : scenario->duration);
    TRY(run_ticks(scenario, simulation, ticks, &output, error));
    TRY(sim_output_commit(&output, error));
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
            {"output", 'o', "FILE", "write each tick to FILE.csv, or record the run in FILE.mcap"},
        },
    .run = run,
};
