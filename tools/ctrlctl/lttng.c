#include "tools/ctrlctl/lttng.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base/macros.h"

#define NOT_FOUND 127
#define ATTEMPTS 150 /* a program that has missed a session daemon tries again after 5 s */
#define PAUSE_US 50000
#define LTTNG(...) ((const char *[]){"lttng", "--no-sessiond", __VA_ARGS__, NULL})

struct answer {
    const char *wanted; /* may be NULL */
    bool found;
    char complaint[256]; /* the first */
};

/* It is out of reach of Ctrl-C, and ends with this process. */
static pid_t spawn(const char *const *words, int output)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvp(words[0], (char *const *)words);
    _exit(NOT_FOUND);
}

static int refuse_missing(const char *program, struct error *error)
{
    return FAIL_WITH(error, -ENOENT, "install the packages lttng-tools and babeltrace2",
                     "cannot run %s", program);
}

/* Gives `take` each line that the program prints. -ECANCELED if it fails. */
static int run(const char *const *words, void (*take)(const char *, void *), void *argument,
               struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return FAIL(error, -EIO, "cannot run %s: %m", words[0]);
    pid_t pid = spawn(words, ends[1]);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    for (char line[1024]; output && fgets(line, sizeof line, output);)
        take(line, argument);
    if (output)
        fclose(output);
    else
        close(ends[0]);
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return FAIL(error, -EIO, "cannot run %s: %m", words[0]);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND)
        return refuse_missing(words[0], error);
    return status == 0 ? 0 : FAIL(error, -ECANCELED, "%s failed", words[0]);
}

static void take_answer(const char *line, void *argument)
{
    struct answer *answer = argument;
    answer->found |= answer->wanted && strstr(line, answer->wanted);
    if (!answer->complaint[0] && strstr(line, "Error"))
        snprintf(answer->complaint, sizeof answer->complaint, "%.*s", (int)strcspn(line, "\n"),
                 line);
}

/* Returns whether a line of the answer has `wanted`. */
static int ask(const char *const *words, const char *wanted, struct error *error)
{
    struct answer answer = {.wanted = wanted};
    int result = run(words, take_answer, &answer, error);
    if (result == -ECANCELED)
        error_cause(error, "'%s %s' failed: %s", words[0], words[2], answer.complaint);
    return result < 0 ? result : answer.found;
}

static int find_sessiond(struct session *session, struct error *error)
{
    int result = ask(LTTNG("list"), NULL, error);
    if (result != -ECANCELED)
        return result;
    CLEANUP(close_at_exit) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    session->own_sessiond = spawn((const char *[]){"lttng-sessiond", "--no-kernel", NULL}, nowhere);
    for (int i = 0; i < ATTEMPTS && session->own_sessiond > 0; i++) {
        usleep(PAUSE_US);
        if (waitpid(session->own_sessiond, NULL, WNOHANG) != 0)
            session->own_sessiond = 0;
        else if (ask(LTTNG("list"), NULL, error) == 0)
            return 0;
    }
    return FAIL_WITH(error, -ECANCELED, "run lttng-sessiond, from lttng-tools, to see why",
                     "there is no LTTng session daemon, and none would start");
}

static int await_registration(pid_t pid, struct error *error)
{
    char wanted[32];
    snprintf(wanted, sizeof wanted, "PID: %d ", pid);
    for (int i = 0; i < ATTEMPTS; i++) {
        int result = ask(LTTNG("list", "--userspace"), wanted, error);
        if (result != 0)
            return result;
        usleep(PAUSE_US);
    }
    return FAIL_WITH(error, -ECANCELED,
                     "trace as root, as the daemon's user with its LTTNG_HOME, or as a member of "
                     "the group 'tracing' while lttng-sessiond.service runs",
                     "your LTTng session daemon does not see ctrld (process %d)", pid);
}

int session_start(struct session *session, pid_t pid, const char *directory, struct error *error)
{
    char name[sizeof session->name];
    char process[32];
    snprintf(name, sizeof name, "ctrld-%d", getpid());
    snprintf(process, sizeof process, "--vpid=%d", pid);
    TRY(ask((const char *[]){"babeltrace2", "--version", "", NULL}, NULL, error));
    TRY(find_sessiond(session, error));
    TRY(await_registration(pid, error));
    TRY(ask(LTTNG("create", name, "--output", directory), NULL, error));
    memcpy(session->name, name, sizeof name);
    /* With a read timer, the traced thread need not wake the consumer. Buffers for each process are
     * released with the session. */
    TRY(ask(LTTNG("enable-channel", "--userspace", "--session", name, "--buffers-pid",
                  "--read-timer=20000", "--subbuf-size=256k", "--num-subbuf=8", "ticks"),
            NULL, error));
    TRY(ask(LTTNG("track", "--userspace", "--session", name, process), NULL, error));
    TRY(ask(LTTNG("enable-event", "--userspace", "--session", name, "--channel=ticks", "ctrld:*"),
            NULL, error));
    return ask(LTTNG("start", name), NULL, error);
}

void session_close(struct session *session)
{
    struct error error;
    if (session->name[0])
        ask(LTTNG("destroy", session->name), NULL, &error);
    if (session->own_sessiond > 0 && kill(session->own_sessiond, SIGTERM) == 0)
        waitpid(session->own_sessiond, NULL, 0);
    *session = (struct session){0};
}

struct reading {
    void (*take)(const char *line, void *argument);
    void *argument;
    bool whole;
};

static void take_event(const char *line, void *argument)
{
    struct reading *reading = argument;
    if (strstr(line, "discarded"))
        reading->whole = false;
    else
        reading->take(line, reading->argument);
}

int trace_read(const char *directory, void (*take)(const char *line, void *argument),
               void *argument, bool *whole, struct error *error)
{
    struct reading reading = {take, argument, true};
    const char *words[] = {"babeltrace2",   "--clock-cycles", "--no-delta",
                           "--color=never", directory,        NULL};
    int result = run(words, take_event, &reading, error);
    *whole = reading.whole;
    if (result == -ECANCELED)
        error_cause(error, "babeltrace2 cannot read the trace in %s", directory);
    return result;
}
