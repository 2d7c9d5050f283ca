/* ctrlctl train: makes an artefact from a rig's model, with the trainer that the first operand
 * names. */
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/learning/train.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/progress.h"
#include "tools/ctrlctl/report.h"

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
    return output_check(path, error);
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
    struct progress_line line = progress_line_new();
    struct training training = {rig, seed, command, path, &line.progress};
    int result = trainer->train(&training, report, error);
    progress_line_clear(&line);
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
