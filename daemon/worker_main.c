#include "daemon/worker_main.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "daemon/clock.h"
#include "daemon/realtime.h"
#include "daemon/worker_page.h"

/* The tick demotes a step that runs long. If the daemon is itself stopped, the kernel kills it. */
#define REALTIME_LIMIT_US 1000000

static struct worker_page *page; /* for the signal handler */

/* Has the kernel send SIGKILL when the pipe closes. PR_SET_PDEATHSIG would fire as soon as the
 * thread that started this process ends. */
static bool tie_to_daemon(void)
{
    struct pollfd line = {WORKER_FD_LIFELINE, POLLIN, 0};
    return fcntl(line.fd, F_SETOWN, getpid()) == 0 && fcntl(line.fd, F_SETSIG, SIGKILL) == 0 &&
           fcntl(line.fd, F_SETFL, O_ASYNC) == 0 && poll(&line, 1, 0) == 0;
}

static void announce_death(void)
{
    page->dying = 1;
    futex_post(&page->answered, page->asked);
    realtime_set_priority(0, 0);
}

static void crash(int number)
{
    announce_death();
    raise(number);
}

/* The tick then learns of a crash at once, however long the core takes to dump. */
static void catch_crashes(void)
{
    static char stack[1 << 16];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    struct sigaction action = {.sa_handler = crash, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (int i = 0; i < LENGTH(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    atexit(announce_death);
}

__attribute__((noinline)) static void grow_stack(void)
{
    char stack[REALTIME_STACK_SIZE];
    explicit_bzero(stack, sizeof stack);
}

/* json_loadfd() would make a system call for each byte. */
static json_t *read_brief(void)
{
    CLEANUP(fclose_at_exit) FILE *stream = fdopen(WORKER_FD_BRIEF, "r");
    return stream ? json_loadf(stream, 0, NULL) : NULL;
}

static int create(struct rig **rig, struct controller **controller, struct error *error)
{
    json_auto_t *brief = read_brief();
    json_t *document;
    json_t *packed_block;
    const char *path;
    int locked;
    if (json_unpack(brief, "[oosb]", &document, &packed_block, &path, &locked) < 0)
        return FAIL(error, -EIO, "the worker cannot read its brief");
    CLEANUP(plugin_file_close) struct plugin_file file = {.fd = WORKER_FD_PLUGIN};
    snprintf(file.path, sizeof file.path, "%s", path);
    CLEANUP(node_free_at_exit) struct node *block = node_unpack(packed_block);
    struct node *tree = block ? node_unpack(document) : NULL;
    if (!tree)
        return FAIL_MEMORY(error);
    TRY(rig_read(tree, rig, error));
    TRY(controller_new(*rig, block, &file, controller, error));

    page = mmap(NULL, sizeof *page + (*controller)->memory_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                WORKER_FD_PAGE, 0);
    if (page == MAP_FAILED)
        return FAIL(error, -EIO, "the worker cannot map its page: %m");
    close(WORKER_FD_PAGE);
    catch_crashes();
    grow_stack();
    return locked ? realtime_lock_memory(error) : 0;
}

static bool send_report(const struct worker_report *report)
{
    return write(WORKER_FD_REPORTS, report, sizeof *report) == sizeof *report;
}

static void serve(const struct controller *controller, struct worker_report *report)
{
    for (unsigned served = 0;;) {
        while (page->asked == served)
            futex_wait(&page->asked, served, NEVER);
        served = page->asked;
        if (page->task == TASK_STEP) {
            int64_t began = clock_now();
            controller_run(controller, page->memory, &page->call, &page->result);
            page->step_time = clock_now() - began;
            futex_post(&page->answered, served);
        } else if (page->task == TASK_REHEARSE) {
            report->result =
                controller_rehearse(controller, page->memory, &page->call, &report->error);
            page->answered = served;
            send_report(report);
        } else {
            return;
        }
    }
}

int worker_main(void)
{
    if (!tie_to_daemon())
        return EXIT_FAILURE;
    realtime_share_heap();
    prctl(PR_SET_NAME, WORKER_NAME);
    setrlimit(RLIMIT_RTTIME, &(struct rlimit){REALTIME_LIMIT_US, REALTIME_LIMIT_US});
    close_range(WORKER_FD_BRIEF, WORKER_FD_END - 1, CLOSE_RANGE_CLOEXEC);

    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(controller_free_at_exit) struct controller *controller = NULL;
    struct worker_report report = {0};
    report.result = create(&rig, &controller, &report.error);
    if (report.result == 0)
        report.facts = controller_facts_of(controller);
    if (!send_report(&report) || report.result < 0)
        return EXIT_FAILURE;
    serve(controller, &report);
    return EXIT_SUCCESS;
}
