/* ctrlctl record and dump. The file is opened here, and the daemon writes to its descriptor. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "ipc/connection.h"
#include "lib/base/file.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/live.h"

#define NAP_US 20000
#define LONGEST 1e9 /* s */

struct taping {
    const struct arguments *arguments;
    const char *path;
    double duration; /* s; 0 for no end */
    struct ctrld_client *client;
    struct output file;
    json_t *progress; /* the daemon's last word */
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

static void taping_close(struct taping *taping)
{
    json_decref(taping->progress);
    output_close(&taping->file);
    ctrld_free(taping->client);
}

static bool has(const struct taping *taping, const char *flag)
{
    return json_is_true(json_object_get(taping->progress, flag));
}

static int64_t count(const struct taping *taping, const char *name)
{
    return json_integer_value(json_object_get(taping->progress, name));
}

/* Takes the request. */
static int ask(struct taping *taping, json_t *request, int file, struct error *error)
{
    json_auto_t *owned = request;
    json_auto_t *reply = NULL;
    if (!owned)
        return FAIL(error, -EINVAL, "the loop's name is not valid UTF-8");
    TRY(live_result(taping->client, connection_exchange(taping->client, owned, file, &reply, NULL),
                    error));
    json_decref(taping->progress);
    taping->progress = TAKE(reply);
    return 0;
}

static int await(struct taping *taping, const char *flag, struct error *error)
{
    while (!has(taping, flag)) {
        usleep(NAP_US);
        TRY(ask(taping, json_pack("{s:s, s:b}", "request", "recording", "end", interrupted), -1,
                error));
    }
    return 0;
}

/* The file takes its name once it has a header, so a failed start leaves an older one alone. */
static int begin(struct taping *taping, struct error *error)
{
    const struct arguments *arguments = taping->arguments;
    const char *suffix = strrchr(basename(taping->path), '.');
    if (!suffix || strcasecmp(suffix, ".mcap") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .mcap; 'ctrlctl export' makes CSV of it",
                         "%s is no name for a recording", taping->path);
    TRY(live_connect(arguments, &taping->client, error));
    /* The first signal ends the file properly; a second one kills. */
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    TRY(output_open(&taping->file, taping->path, error));
    TRY(ask(taping,
            json_pack("{s:s, s:s*, s:o*}", "request", arguments->command->name, "loop",
                      arguments->loop, "duration",
                      taping->duration > 0 ? json_real(taping->duration) : NULL),
            fileno(taping->file.stream), error));
    TRY(await(taping, "started", error));
    return output_commit(&taping->file, error);
}

static int report(const struct taping *taping)
{
    const char *failure = json_string_value(json_object_get(taping->progress, "failure"));
    int64_t samples = count(taping, "samples");
    int64_t lost = count(taping, "lost");
    if (taping->arguments->json)
        report_json(json_pack("{s:o?, s:I, s:I, s:s*}", "file", json_string(taping->path),
                              "samples", (json_int_t)samples, "lost", (json_int_t)lost, "error",
                              failure));
    else
        printf("%s: %" PRId64 " samples, %" PRId64 " lost\n", taping->path, samples, lost);
    if (failure)
        fprintf(stderr, "ctrlctl: %s\n", failure);
    return failure || lost ? EXIT_FAILED : EXIT_DONE;
}

static int tape(const struct arguments *arguments, const char *path, double duration, bool endless)
{
    struct error error;
    CLEANUP(taping_close) struct taping taping = {arguments, path, .duration = duration};
    int result = begin(&taping, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    if (endless && isatty(STDERR_FILENO))
        fprintf(stderr, "Recording to %s until Ctrl-C\n", path);
    result = await(&taping, "done", &error);
    if (result == 0)
        return report(&taping);
    error_remedy(&error, "%s holds what was written until then", path);
    return report_failure(arguments, result, &error);
}

static int run_record(const struct arguments *arguments)
{
    struct error error;
    const char *named = option_text(arguments, "output");
    double duration = 0;
    int result = option_real(arguments, "duration", 1e-6, LONGEST, &duration, &error);
    if (result == 0 && arguments->operand_count + (named != NULL) != 1)
        result = FAIL_WITH(&error, -EINVAL, "write 'ctrlctl record FILE.mcap'", "name one file");
    if (result < 0)
        return report_failure(arguments, result, &error);
    return tape(arguments, named ? named : arguments->operands[0], duration, duration == 0);
}

static int run_dump(const struct arguments *arguments)
{
    const char *named = arguments->operand_count ? arguments->operands[0] : NULL;
    const char *option = option_text(arguments, "output");
    struct error error;
    if (named && option)
        return report_failure(arguments, FAIL(&error, -EINVAL, "name one file"), &error);
    char date[32];
    char dated[64];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime(&now.tv_sec));
    snprintf(dated, sizeof dated, "dump-%s.%03ldZ.mcap", date, now.tv_nsec / 1000000);
    return tape(arguments, named ? named : option ? option : dated, 0, false);
}

const struct command record_command = {
    .name = "record",
    .operands = "[FILE.mcap]",
    .summary = "Record every tick, until Ctrl-C",
    .details = "The file opens in 'ctrlctl plot', 'export' and 'replay'. The exit status is 1 if\n"
               "samples were lost.",
    .max_operands = 1,
    .live = true,
    .options = {{"output", 'o', "FILE.mcap", "the file, if it is not the operand"},
                {"duration", 0, "S", "stop after this long"}},
    .run = run_record,
};

const struct command dump_command = {
    .name = "dump",
    .operands = "[FILE.mcap]",
    .summary = "Save the last seconds",
    .details = "It saves as many as ctrld's --flight-seconds, by default in dump-DATE.mcap.",
    .max_operands = 1,
    .live = true,
    .options = {{"output", 'o', "FILE.mcap", "the file, if it is not the operand"}},
    .run = run_dump,
};
