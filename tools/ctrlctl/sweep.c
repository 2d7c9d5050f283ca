/* ctrlctl sweep: simulates a rig for many values of its keys and many seeds, on all cores. */
#include <sched.h>
#include <strings.h>

#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/progress.h"
#include "tools/ctrlctl/report.h"
#include "tools/ctrlctl/sweep_plot.h"
#include "tools/ctrlctl/sweep_table.h"

#define DEFAULT_PATIENCE 60 /* s */

static int read_sweep(const struct arguments *arguments, struct sweep *sweep, struct error *error)
{
    int64_t seeds = 1;
    int64_t first_seed = 0;
    TRY(option_real(arguments, "duration", 1e-9, SCENARIO_MAX_DURATION, &sweep->duration, error));
    TRY(option_whole(arguments, "seeds", 1, SWEEP_MAX_RUNS, &seeds, error));
    TRY(option_whole(arguments, "seed", 0, INT32_MAX, &first_seed, error));
    sweep->run_count = sweep->seeds = (int)seeds;
    sweep->first_seed = (int)first_seed;
    for (int i = 0; i < arguments->repeated_count; i++)
        TRY(sweep_add(sweep, arguments->repeated[i], error));
    for (int i = 1; i < arguments->operand_count; i++)
        TRY(sweep_add(sweep, arguments->operands[i], error));
    if (sweep->axis_count == 0 && !option_text(arguments, "seeds"))
        return FAIL_WITH(error, -EINVAL, "add --vary KEY=LO:HI:N, or --seeds N", "nothing varies");
    return 0;
}

/* Shards 1 to N are consecutive blocks of rows. Shard 0 is shard N, for tools that count from 0. */
static int read_shard(const char *text, struct pool *pool, struct error *error)
{
    char *slash;
    char *end = NULL;
    int64_t index = strtoll(text, &slash, 10);
    int64_t count = slash > text && *slash == '/' ? strtoll(slash + 1, &end, 10) : 0;
    if (count < 1 || count > SWEEP_MAX_RUNS || *end || index < 0 || index > count)
        return FAIL(error, -EINVAL, "--shard takes I/N, with I from 1 to N, not '%s'", text);
    index = index ? index : count;
    int total = pool->sweep->run_count;
    pool->first = (int)((index - 1) * total / count);
    pool->count = (int)(index * total / count) - pool->first;
    return 0;
}

static int read_pool(const struct arguments *arguments, struct pool *pool, struct error *error)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return FAIL(error, -EIO, "cannot count the cores: %m");
    int64_t jobs = CPU_COUNT(&cores);
    int64_t patience = DEFAULT_PATIENCE;
    TRY(option_whole(arguments, "jobs", 1, CPU_SETSIZE, &jobs, error));
    TRY(option_whole(arguments, "timeout", 1, 1000000, &patience, error));
    pool->jobs = (int)jobs;
    pool->patience = (int)patience;
    return read_shard(option_text(arguments, "shard") ?: "1/1", pool, error);
}

static int check_output(const char *path, struct error *error)
{
    const char *suffix = strrchr(basename(path), '.');
    if (suffix && strcasecmp(suffix, ".csv") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .csv", "%s would hold CSV", path);
    return output_check(path, error);
}

static int write_table(const struct pool *pool, const char *path, struct error *error)
{
    CLEANUP(output_close) struct output output = {0};
    TRY(output_open(&output, path, error));
    sweep_table_write(pool, output.stream);
    return output_commit(&output, error);
}

/* The passing run of least cost. */
static json_t *describe_best(const struct pool *pool)
{
    const struct sweep *sweep = pool->sweep;
    int best = -1;
    double least = INFINITY;
    for (int run = pool->first; run < pool->first + pool->count; run++)
        if (pool_row(pool, run)->outcome == OUTCOME_PASSED && pool_row(pool, run)->cost < least) {
            best = run;
            least = pool_row(pool, run)->cost;
        }
    if (best < 0)
        return NULL;
    json_t *report = json_object();
    for (int i = 0; i < sweep->axis_count; i++)
        json_object_set_new(report, sweep->axes[i].key, json_string(sweep_value(sweep, best, i)));
    json_object_update_new(report, json_pack("{s:I, s:f}", "seed",
                                             (json_int_t)sweep_seed(sweep, best), "cost", least));
    return report;
}

static json_t *summarise(const struct pool *pool)
{
    int counts[OUTCOME_CRASHED + 1] = {0};
    for (int run = pool->first; run < pool->first + pool->count; run++)
        counts[pool_row(pool, run)->outcome]++;
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:o?}", "runs", pool->count, "passed",
                     counts[OUTCOME_PASSED], "failed", counts[OUTCOME_FAILED], "refused",
                     counts[OUTCOME_REFUSED], "crashed", counts[OUTCOME_CRASHED], "best",
                     describe_best(pool));
}

static int run_sweep(const struct arguments *arguments, struct error *error)
{
    const char *path = option_text(arguments, "output");
    const char *figure = option_text(arguments, "plot");
    const char *column = option_text(arguments, "show") ?: "cost";
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(scenario_free_at_exit) struct scenario *scenario = NULL;
    CLEANUP(sweep_close) struct sweep sweep = {0};
    CLEANUP(pool_close) struct pool pool = {.sweep = &sweep};
    TRY(read_sweep(arguments, &sweep, error));
    TRY(read_pool(arguments, &pool, error));
    TRY(rig_load(arguments->operands[0], arguments->sets, arguments->set_count, &rig, error));
    TRY(scenario_read(rig, &scenario, error));
    sweep.rig = rig;
    sweep.scenario = scenario;
    if (path)
        TRY(check_output(path, error));
    if (figure)
        TRY(sweep_plot_check(&sweep, column, figure, error));

    struct progress_line line = progress_line_new();
    int result = pool_run(&pool, &line.progress, error);
    progress_line_clear(&line);
    TRY(result);
    if (path)
        TRY(write_table(&pool, path, error));
    if (path || arguments->json)
        report_result(arguments, summarise(&pool));
    else
        sweep_table_write(&pool, stdout);
    return figure ? sweep_plot(&pool, column, figure, error) : 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = run_sweep(arguments, &error);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command sweep_command = {
    .name = "sweep",
    .operands = "RIG --vary KEY=LO:HI:N...",
    .summary = "Simulate a rig for many values and seeds, on all cores",
    .details = "A key is dotted, as for --set. Its values are LO:HI:N, LO:HI:N:log or A,B,...\n"
               "Each run has a CSV row; one that fails, crashes or is refused says so there.",
    .min_operands = 1,
    .max_operands = -1,
    .reads_rig = true,
    .repeatable = "vary",
    .options =
        {
            {"vary", 0, "KEY=VALUES", "a key to vary; several give every combination"},
            {"seeds", 0, "N", "runs for each combination (default: 1)"},
            {"seed", 0, "N", "the first seed (default: 0)"},
            {"duration", 0, "S", "simulated seconds (default: the scenario's, or 10)"},
            {"output", 'o', "FILE.csv", "write the rows there, and print a summary"},
            {"plot", 0, "FILE.png", "a heat map over the first two keys, or a line over one"},
            {"show", 0, "COLUMN", "what to plot (default: cost)"},
            {"shard", 0, "I/N", "make only the Ith of N blocks of rows"},
            {"jobs", 'j', "N", "runs at a time (default: one for each core)"},
            {"timeout", 0, "S", "end a run that is stuck for so long (default: 60)"},
        },
    .run = run,
};
