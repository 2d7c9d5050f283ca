/* ctrlctl train: makes an artefact from a rig's model, with the trainer that the first operand
 * names. */
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/learning/train.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/report.h"

#define CLEAR_LINE "\r\033[K"

struct progress_line {
    struct progress progress; /* first, so that show() finds the rest */
    const char *stage;
    int percent;
};

static void show(struct progress *progress, const char *stage, double done)
{
    struct progress_line *line = (struct progress_line *)progress;
    int percent = (int)(100 * done);
    if (stage == line->stage && percent <= line->percent)
        return;
    line->stage = stage;
    line->percent = percent;
    fprintf(stderr, CLEAR_LINE "%s: %d%%", stage, percent);
}

/* Without the folders and the output, so that where it runs does not change the artefact. */
static char *describe_command(const struct arguments *arguments, int64_t seed)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    fprintf(stream, "ctrlctl train %s %s --seed %" PRId64, arguments->operands[0],
            basename(arguments->operands[1]), seed);
    for (int i = 0; i < arguments->set_count; i++)
        fprintf(stream, " --set '%s'", arguments->sets[i]);
    fclose(stream);
    return text;
}

/* Before the work, not after it. The file is not kept open, or Ctrl-C would leave a stray one. */
static int check_output(const char *path, const char *rig, struct error *error)
{
    if (!path)
        return FAIL_WITH(error, -EINVAL, "add -o FILE.safetensors", "train needs a file to write");
    struct stat old;
    struct stat source;
    bool exists = stat(path, &old) == 0;
    if (exists && stat(rig, &source) == 0 && old.st_dev == source.st_dev &&
        old.st_ino == source.st_ino)
        return FAIL_WITH(error, -EINVAL, "name another file", "%s is the rig itself", path);
    CLEANUP(output_close) struct output trial = {0};
    return exists && S_ISFIFO(old.st_mode) ? 0 : output_open(&trial, path, error);
}

static int train(const struct arguments *arguments, struct error *error)
{
    const struct trainer *trainer;
    int64_t seed = 0;
    const char *path = option_text(arguments, "output");
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    TRY(trainer_find(arguments->operands[0], &trainer, error));
    TRY(option_whole(arguments, "seed", 0, INT64_MAX, &seed, error));
    TRY(rig_load(arguments->operands[1], arguments->sets, arguments->set_count, &rig, error));
    TRY(check_output(path, arguments->operands[1], error));

    CLEANUP(free_at_exit) char *command = describe_command(arguments, seed);
    json_auto_t *report = json_pack("{s:o?}", "file", json_string(path));
    if (!command || !report)
        return FAIL_MEMORY(error);
    struct progress_line line = {.progress = {isatty(STDERR_FILENO) ? show : NULL}};
    struct training training = {rig, seed, command, path, &line.progress};
    int result = trainer->train(&training, report, error);
    if (line.stage)
        fputs(CLEAR_LINE, stderr);
    TRY(result);
    report_result(arguments, TAKE(report));
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = train(arguments, &error);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command train_command = {
    .name = "train",
    .operands = "q RIG",
    .summary = "Train a controller on a rig's model",
    .details =
        "q: a table for the qpolicy controller, by value iteration or Q-learning, for up to\n"
        "four states. Its settings are under train: {q: {...}} in the rig.",
    .min_operands = 2,
    .max_operands = 2,
    .reads_rig = true,
    .options =
        {
            {"output", 'o', "FILE", "the artefact to write"},
            {"seed", 0, "N", "for the trainer's random choices (default: 0)"},
        },
    .run = run,
};
