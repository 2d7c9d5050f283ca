#include "daemon/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "daemon/clock.h"
#include "daemon/ending.h"

#define PASSED_COUNT (WORKER_FD_END - WORKER_FD_BRIEF)
#define PATIENCE_STEP_MS 20
#define DESTROY_LIMIT_MS 1000

static int write_brief(int fd, const struct rig *rig, const struct recipe *recipe, bool locked,
                       struct error *error)
{
    json_auto_t *brief = json_pack("[oosb]", node_pack(rig->document), node_pack(recipe->block),
                                   recipe->file.path, locked);
    if (!brief)
        return FAIL(error, -EINVAL, "the paths of the rig and the plugin must be valid UTF-8");
    CLEANUP(free_at_exit) char *text = json_dumps(brief, JSON_COMPACT);
    if (!text || pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text))
        return FAIL_MEMORY(error);
    return 0;
}

/* Goes by way of numbers above them all, since one may already have another's place. */
static int arrange_descriptors(posix_spawn_file_actions_t *actions, const int *passed)
{
    int above = WORKER_FD_END;
    int failure = posix_spawn_file_actions_addopen(actions, 0, "/dev/null", O_RDONLY, 0);
    for (int i = 0; i < PASSED_COUNT; i++)
        above = passed[i] >= above ? passed[i] + 1 : above;
    for (int i = 0; !failure && i < PASSED_COUNT; i++)
        failure = posix_spawn_file_actions_adddup2(actions, passed[i], above + i);
    for (int i = 0; !failure && i < PASSED_COUNT; i++)
        failure = posix_spawn_file_actions_adddup2(actions, above + i, WORKER_FD_BRIEF + i);
    return failure ? failure : posix_spawn_file_actions_addclosefrom_np(actions, WORKER_FD_END);
}

/* In a process group of its own, Ctrl-C does not reach it before the loop has stopped. */
static int spawn(struct worker *worker, const int *passed, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setschedpolicy(&attributes, SCHED_OTHER);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSCHEDULER);
    int failure = arrange_descriptors(&actions, passed);
    if (!failure)
        failure = posix_spawn(&worker->pid, "/proc/self/exe", &actions, &attributes,
                              (char *[]){WORKER_NAME, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (!failure && (worker->pidfd = pidfd_open(worker->pid, 0)) < 0)
        failure = errno;
    return failure ? FAIL(error, -EIO, "cannot start a worker: %s", strerror(failure)) : 0;
}

/* Keeps one end of a new pipe, and returns the other. */
static int share_pipe(int *kept, int kept_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *kept = ends[kept_end];
    return ends[1 - kept_end];
}

static int start(struct worker *worker, const struct rig *rig, const struct recipe *recipe,
                 bool locked, int page, struct error *error)
{
    CLEANUP(close_at_exit) int brief = memfd_create("ctrld-brief", MFD_CLOEXEC);
    CLEANUP(close_at_exit) int lifeline = share_pipe(&worker->lifeline, 1);
    CLEANUP(close_at_exit) int reports = share_pipe(&worker->reports, 0);
    if (brief < 0 || lifeline < 0 || reports < 0 || page < 0 ||
        ftruncate(page, sizeof *worker->page + CONTROLLER_MAX_MEMORY) < 0 ||
        fcntl(page, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return FAIL(error, -EIO, "cannot start a worker: %m");
    TRY(write_brief(brief, rig, recipe, locked, error));
    return spawn(worker, (int[PASSED_COUNT]){brief, recipe->file.fd, page, lifeline, reports},
                 error);
}

static void end_texts(struct worker_report *report)
{
    report->error.file[sizeof report->error.file - 1] = '\0';
    report->error.cause[sizeof report->error.cause - 1] = '\0';
    report->error.remedy[sizeof report->error.remedy - 1] = '\0';
    report->facts.name[sizeof report->facts.name - 1] = '\0';
}

/* The worker is lost unless a report comes. */
static int await_report(struct worker *worker, const char *stage, const struct patience *patience,
                        struct worker_report *report, struct error *error)
{
    struct pollfd ends[] = {{worker->reports, POLLIN, 0}, {worker->pidfd, POLLIN, 0}};
    char fate[WORKER_FATE_SIZE];
    worker->lost = true;
    while (!patience->cancelled && !ending_is_pending() && clock_now() < patience->deadline) {
        poll(ends, LENGTH(ends), PATIENCE_STEP_MS);
        if (ends[0].revents && read(ends[0].fd, report, sizeof *report) == sizeof *report) {
            worker->lost = false;
            end_texts(report);
            *error = report->error;
            return report->result == 0 ? 0 : report->result == -EINVAL ? -EINVAL : -ECANCELED;
        }
        if (ends[0].revents)
            ends[0].fd = -1;
        if (ends[1].revents && worker_has_ended(worker, fate))
            return FAIL(error, -ECANCELED, "the plugin %s in %s", fate, stage);
    }
    worker_kill(worker);
    return FAIL_WITH(error, -ETIMEDOUT, "if it needs longer, raise ctrld's --load-timeout",
                     "the plugin was still in %s after %g s", stage, patience->limit);
}

static int map_page(struct worker *worker, int fd, struct error *error)
{
    const struct controller_facts *facts = &worker->facts;
    if (facts->memory_size > CONTROLLER_MAX_MEMORY || facts->timing.divisor < 1 ||
        facts->timing.timeout_ticks < 1 || facts->timing.timeout_ticks == INT_MAX)
        return FAIL(error, -ECANCELED, "the plugin has overwritten its worker's memory");
    void *page = mmap(NULL, sizeof *worker->page + facts->memory_size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_POPULATE, fd, 0);
    if (page == MAP_FAILED)
        return FAIL(error, -EIO, "cannot map a worker's page: %m");
    worker->page = page;
    return 0;
}

int worker_new(const struct rig *rig, const struct recipe *recipe, bool locked,
               const struct patience *patience, struct worker **result, struct error *error)
{
    CLEANUP(worker_free_at_exit) struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return FAIL_MEMORY(error);
    worker->pidfd = worker->lifeline = worker->reports = -1;
    CLEANUP(close_at_exit) int page = memfd_create("ctrld-page", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct worker_report report;
    TRY(start(worker, rig, recipe, locked, page, error));
    TRY(await_report(worker, "create()", patience, &report, error));
    worker->facts = report.facts;
    TRY(map_page(worker, page, error));
    *result = TAKE(worker);
    return 0;
}

int worker_rehearse(struct worker *worker, const struct controller_call *situation,
                    const struct patience *patience, struct error *error)
{
    struct worker_report report;
    worker_post(worker, TASK_REHEARSE, situation);
    return await_report(worker, "a trial step", patience, &report, error);
}

int worker_place(struct worker *worker, const struct placement *placement, struct error *error)
{
    worker->priority = worker->present_priority = placement_priority(placement, RANK_WORKER);
    if (realtime_pin(worker->pid, placement->cpu) < 0 ||
        realtime_set_priority(worker->pid, worker->priority) < 0)
        return FAIL(error, -EIO, "cannot give the worker its core and priority: %m");
    return 0;
}

bool worker_has_ended(const struct worker *worker, char fate[WORKER_FATE_SIZE])
{
    siginfo_t end = {0};
    if (waitid(P_PID, worker->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || !end.si_pid)
        return false;
    const char *name = sigabbrev_np(end.si_status);
    if (end.si_code == CLD_EXITED)
        snprintf(fate, WORKER_FATE_SIZE, "exited with status %d", end.si_status);
    else
        snprintf(fate, WORKER_FATE_SIZE, "was killed by SIG%s", name ? name : "RT");
    return true;
}

void worker_kill(const struct worker *worker)
{
    kill(worker->pid, SIGKILL);
}

static void end_process(struct worker *worker)
{
    cpu_set_t ours;
    realtime_set_priority(worker->pid, 0);
    if (sched_getaffinity(0, sizeof ours, &ours) == 0)
        sched_setaffinity(worker->pid, sizeof ours, &ours);
    if (worker->page && !worker->hung) {
        worker_post(worker, TASK_END, NULL);
        poll(&(struct pollfd){worker->pidfd, POLLIN, 0}, 1, DESTROY_LIMIT_MS);
    }
    worker_kill(worker);
    waitpid(worker->pid, NULL, 0);
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->pid > 0)
        end_process(worker);
    if (worker->page)
        munmap(worker->page, sizeof *worker->page + worker->facts.memory_size);
    close_at_exit(&worker->pidfd);
    close_at_exit(&worker->lifeline);
    close_at_exit(&worker->reports);
    free(worker);
}
