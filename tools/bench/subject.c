#include "tools/bench/subject.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base/macros.h"

#define MOST_WORDS 18
#define LIFETIME 200 /* s: these programs run under SCHED_FIFO */

pid_t subject_spawn(const char *const *words, int output)
{
    pid_t pid = fork();
    if (pid < 0)
        err(1, "cannot start %s", words[0]);
    if (pid > 0)
        return pid;
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(output < 0 ? nowhere : output, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    alarm(LIFETIME);
    execvp(words[0], (char *const *)words);
    _exit(127);
}

bool subject_wait(pid_t pid)
{
    int status;
    return waitpid(pid, &status, 0) == pid && status == 0;
}

void subject_start(struct subject *subject, const char *ctrld, const char *rig,
                   const char *const *sets)
{
    *subject = (struct subject){.folder = "/tmp/ctrld-XXXXXX"};
    if (!mkdtemp(subject->folder))
        err(1, "cannot make a folder");
    snprintf(subject->socket, sizeof subject->socket, "%s/socket", subject->folder);
    const char *words[MOST_WORDS] = {ctrld, rig, "--socket", subject->socket, "--flight-seconds",
                                     "0"};
    for (int i = 6; *sets && i + 2 < MOST_WORDS; i += 2) {
        words[i] = "--set";
        words[i + 1] = *sets++;
    }
    subject->pid = subject_spawn(words, -1);
    do {
        if (waitpid(subject->pid, NULL, WNOHANG) != 0)
            errx(1, "%s did not start on %s", ctrld, rig);
        usleep(10000);
        ctrld_free(subject->client);
        subject->client = ctrld_new();
    } while (ctrld_connect(subject->client, subject->socket) < 0);
    if (ctrld_attach(subject->client, NULL) < 0)
        errx(1, "%s", ctrld_error(subject->client));
}

void subject_end(struct subject *subject)
{
    ctrld_free(subject->client);
    kill(subject->pid, SIGTERM);
    if (!subject_wait(subject->pid))
        errx(1, "the daemon did not end cleanly");
    rmdir(subject->folder);
}

void subject_follow(const struct subject *subject, struct ctrld_sample *samples, int count)
{
    double values[CTRLD_MAX_COLUMNS];
    ctrld_read_newest(subject->client, samples, values);
    for (int i = 0; i < count;) {
        int result = ctrld_read(subject->client, &samples[i], values);
        if (result < 0)
            errx(1, "%s", ctrld_error(subject->client));
        if (result == 0)
            usleep(10000);
        i += result;
    }
}

const char *subject_ask(const struct subject *subject, const char *request)
{
    const char *reply;
    if (ctrld_request(subject->client, request, &reply) < 0)
        errx(1, "%s: %s", request, ctrld_error(subject->client));
    return reply;
}

json_t *subject_status(const struct subject *subject)
{
    json_auto_t *reply = json_loads(subject_ask(subject, "{\"request\": \"status\"}"), 0, NULL);
    return json_incref(json_array_get(json_object_get(reply, "loops"), 0));
}

static double locked_bytes(pid_t pid)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    CLEANUP(fclose_at_exit) FILE *status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmLck:", 6) == 0)
            return 1024 * strtod(line + 6, NULL);
    errx(1, "cannot read the locked memory of process %d", pid);
}

double subject_locked_bytes(const struct subject *subject)
{
    json_auto_t *status = subject_status(subject);
    json_t *worker = json_object_get(json_object_get(status, "plugin"), "pid");
    return locked_bytes(subject->pid) +
           (worker ? locked_bytes((pid_t)json_integer_value(worker)) : 0);
}
