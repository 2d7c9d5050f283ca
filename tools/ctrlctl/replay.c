/* ctrlctl replay: runs a recording's inputs through the tick again. */
#include "lib/formats/csv.h"
#include "lib/recording/build.h"
#include "lib/recording/candidate.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/csv_output.h"
#include "tools/ctrlctl/report.h"

static void write_header(FILE *csv, const struct replay *replay, const struct candidate *candidate)
{
    int count = candidate ? 1 : columns_count(replay->rig->model, false);
    for (int i = 0; i < count; i++)
        fprintf(csv, "%s%s", i ? "," : "", replay->table->columns[i].name);
    for (int i = 0; candidate && i < candidate->signal_count; i++)
        fprintf(csv, ",%s,%s.candidate", candidate->signals[i].name, candidate->signals[i].name);
    fputc('\n', csv);
}

static void write_row(FILE *csv, const struct replay *replay, const struct candidate *candidate)
{
    if (!candidate) {
        csv_write_row(csv, replay->values, columns_count(replay->rig->model, false));
        return;
    }
    double values[1 + 2 * CANDIDATE_MAX_SIGNALS] = {replay->table->time};
    for (int i = 0; i < candidate->signal_count; i++) {
        values[1 + 2 * i] = candidate->signals[i].recorded;
        values[2 + 2 * i] = candidate->signals[i].tried;
    }
    csv_write_row(csv, values, 1 + 2 * candidate->signal_count);
}

static int run_ticks(struct replay *replay, struct candidate *candidate, FILE *csv,
                     struct error *error)
{
    if (csv)
        write_header(csv, replay, candidate);
    int ready;
    while ((ready = replay_read(replay, error)) > 0) {
        if (candidate)
            candidate_run(candidate, replay);
        else
            replay_run(replay);
        if (csv)
            write_row(csv, replay, candidate);
    }
    return ready;
}

/* A person is shown every digit, and JSON has no NaN or infinity. */
static json_t *exact(const struct arguments *arguments, double value)
{
    return arguments->json && isfinite(value) ? json_real(value) : json_sprintf("%.17g", value);
}

static json_t *describe_difference(const struct arguments *arguments, const struct rig *rig,
                                   const struct difference *difference)
{
    if (!difference->ticks)
        return NULL;
    return json_pack("{s:I, s:f, s:s, s:o, s:o, s:I}", "tick", (json_int_t)difference->tick, "t",
                     (double)difference->tick / rig->rate, "signal", difference->signal, "recorded",
                     exact(arguments, difference->recorded), "replayed",
                     exact(arguments, difference->replayed), "differing_ticks",
                     (json_int_t)difference->ticks);
}

/* Of each signal that the candidate changes. Where its controller failed, there is no figure. */
static json_t *describe_distances(const struct candidate *candidate)
{
    json_t *distances = json_object();
    for (int i = 0; i < candidate->signal_count; i++) {
        const struct candidate_signal *signal = &candidate->signals[i];
        if (signal->largest > 0)
            json_object_set_new(distances, signal->name,
                                json_pack("{s:o?, s:o?, s:f}", "rms",
                                          json_real(sqrt(signal->squares / (double)signal->count)),
                                          "largest", json_real(signal->largest), "at",
                                          (double)signal->largest_tick / candidate->rig->rate));
    }
    return distances;
}

static bool check_build(const struct table *table)
{
    const char *build = table_metadata(table, "build");
    const char *processor = table_metadata(table, "processor");
    if (strcmp(build, build_identity()) == 0 && strcmp(processor, build_processor()) == 0)
        return true;
    fprintf(stderr,
            "ctrlctl: %s is from the build %s on %s, and this is %s on %s: that alone may make "
            "them differ\n",
            table->path, build, processor, build_identity(), build_processor());
    return false;
}

/* Returns whether all was identical, or a negative errno. */
static int replay_file(const struct arguments *arguments, struct error *error)
{
    double from = 0;
    const char *path = option_text(arguments, "output");
    TRY(option_real(arguments, "from", 0, 1e12, &from, error));
    CLEANUP(replay_free_at_exit) struct replay *replay = NULL;
    CLEANUP(candidate_free_at_exit) struct candidate *candidate = NULL;
    CLEANUP(output_close) struct output output = {0};
    TRY(replay_open(arguments->operands[0], from, &replay, error));
    bool same_build = check_build(replay->table);
    if (arguments->set_count)
        TRY(candidate_new(replay, arguments->sets, arguments->set_count, &candidate, error));
    if (path)
        TRY(csv_output_open(&output, path, arguments->operands[0], error));
    TRY(run_ticks(replay, candidate, output.stream, error));
    if (path)
        TRY(output_commit(&output, error));

    if (candidate && replay->difference.ticks)
        fputs("ctrlctl: the recording does not replay exactly even without --set\n", stderr);
    else if (candidate && !arguments->json)
        fputs("ctrlctl: the plant did not respond to these settings; 'ctrlctl sim' shows how it "
              "would\n",
              stderr);
    const struct difference *difference =
        candidate && !replay->difference.ticks ? &candidate->difference : &replay->difference;
    report_result(arguments,
                  json_pack("{s:b, s:I, s:f, s:I, s:b, s:b, s:o?, s:o*}", "identical",
                            !difference->ticks, "ticks", (json_int_t)replay->ticks, "from",
                            (double)replay->first_tick / replay->rig->rate, "skipped",
                            (json_int_t)replay->skipped, "cut", replay->table->cut, "same_build",
                            same_build, "difference",
                            describe_difference(arguments, replay->rig, difference), "distance",
                            candidate ? describe_distances(candidate) : NULL));
    return !difference->ticks;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = replay_file(arguments, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    return result ? EXIT_DONE : EXIT_FAILED;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "FILE",
    .summary = "Run a recording through the tick again, and compare every bit",
    .details =
        "Exit status 1 if anything differs. --set tries other settings of the controller, the\n"
        "DOB, the estimator or the model's parameters on the same samples, with no authority.",
    .min_operands = 1,
    .max_operands = 1,
    .reads_rig = true,
    .options =
        {
            {"from", 0, "S", "start from the last snapshot at or before this time"},
            {"output", 'o', "FILE.csv", "write the replayed signals; with --set, both versions"},
        },
    .run = run,
};
