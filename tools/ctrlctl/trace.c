/* ctrlctl trace: records an LTTng session, and says where the ticks' time went. */
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/live.h"
#include "tools/ctrlctl/lttng.h"
#include "tools/ctrlctl/trace_summary.h"

#define DEFAULT_DURATION 5
#define MAX_DURATION 3600
#define OPEN_DIRECTORIES 16

struct folder {
    char *path;
    bool temporary;
};

struct summaries {
    struct trace_summary *loops;
    size_t count;
};

static int folder_open(struct folder *folder, const char *given, struct error *error)
{
    if (given) {
        /* Only an empty directory can be removed, so an earlier trace is never mixed in. */
        rmdir(given);
        if (mkdir(given, 0777) < 0 || !(folder->path = realpath(given, NULL)))
            return FAIL_WITH(error, -EINVAL, "name a new or empty directory",
                             "cannot put the trace in %s: %m", given);
        return 0;
    }
    const char *parent = getenv("TMPDIR");
    if (asprintf(&folder->path, "%s/ctrld-trace-XXXXXX", parent ? parent : "/tmp") < 0) {
        folder->path = NULL;
        return FAIL_MEMORY(error);
    }
    folder->temporary = mkdtemp(folder->path);
    return folder->temporary ? 0 : FAIL(error, -EIO, "cannot make %s: %m", folder->path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void folder_close(struct folder *folder)
{
    if (folder->temporary)
        nftw(folder->path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    free(folder->path);
}

/* A signal ends the recording early, and leaves no session behind. */
static int record(pid_t pid, const char *directory, double duration, struct error *error)
{
    sigset_t ending;
    sigset_t before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, &before);
    struct session session = {0};
    int result = session_start(&session, pid, directory, error);
    if (result == 0) {
        time_t seconds = (time_t)duration;
        fprintf(stderr, "Tracing for %g s\n", duration);
        sigtimedwait(&ending, NULL,
                     &(struct timespec){seconds, (long)((duration - (double)seconds) * 1e9)});
    }
    session_close(&session);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static void take_line(const char *line, void *argument)
{
    const struct summaries *summaries = argument;
    trace_summary_take(summaries->loops, summaries->count, line);
}

/* The status of all loops, whose order gives their numbers in the trace. */
static int find_daemon(const struct arguments *arguments, json_t **status, struct error *error)
{
    struct arguments asking = *arguments;
    asking.command = &status_command;
    json_auto_t *named = NULL;
    if (asking.loop)
        TRY(live_request(&asking, NULL, CTRLD_DEFAULT_TIMEOUT, &named, error));
    asking.loop = NULL;
    TRY(live_request(&asking, NULL, CTRLD_DEFAULT_TIMEOUT, status, error));
    if (!json_is_true(json_object_get(*status, "traceable")))
        return FAIL_WITH(error, -ECANCELED, "its log says why", "the daemon could not load LTTng");
    return 0;
}

static int trace(const struct arguments *arguments, json_t *report, struct error *error)
{
    double duration = DEFAULT_DURATION;
    json_auto_t *status = NULL;
    CLEANUP(folder_close) struct folder folder = {0};
    TRY(option_real(arguments, "duration", 1e-3, MAX_DURATION, &duration, error));
    TRY(find_daemon(arguments, &status, error));
    TRY(folder_open(&folder, option_text(arguments, "output"), error));
    TRY(record((pid_t)json_integer_value(json_object_get(status, "pid")), folder.path, duration,
               error));

    const json_t *loops = json_object_get(status, "loops");
    size_t count = json_array_size(loops);
    CLEANUP(free_at_exit) struct trace_summary *summaries = calloc(count + 1, sizeof *summaries);
    if (!summaries)
        return FAIL_MEMORY(error);
    bool whole;
    TRY(trace_read(folder.path, take_line, &(struct summaries){summaries, count}, &whole, error));
    json_t *described = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *name = json_object_get(json_array_get(loops, i), "name");
        if (arguments->loop && strcmp(arguments->loop, json_string_value(name)) != 0)
            continue;
        json_t *loop = json_pack("{s:O}", "name", name);
        json_object_update_new(loop, trace_summary_describe(&summaries[i]));
        json_array_append_new(described, loop);
    }
    json_object_update_new(report, json_pack("{s:o, s:b}", "loops", described, "whole", whole));
    if (!whole)
        fputs("LTTng discarded some events, so the worst ticks may be missing\n", stderr);
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    json_auto_t *report = json_object();
    int result = trace(arguments, report, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    if (arguments->json) {
        report_json(TAKE(report));
        return EXIT_DONE;
    }
    const json_t *loops = json_object_get(report, "loops");
    for (size_t i = 0; i < json_array_size(loops); i++) {
        if (i > 0)
            putchar('\n');
        trace_summary_print(json_array_get(loops, i));
    }
    return EXIT_DONE;
}

const struct command trace_command = {
    .name = "trace",
    .summary = "Trace the ticks with LTTng, and show where their time goes",
    .details = "It needs lttng-tools and babeltrace2. Run it as root or as the daemon's user.",
    .live = true,
    .options = {{"duration", 0, "S", "how long to record (default: 5)"},
                {"output", 'o', "DIR", "keep the trace in this new directory"}},
    .run = run,
};
