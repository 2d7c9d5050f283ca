#include "lib/simulation/pool.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "lib/base/random.h"

#define STAGE "sweep"
#define TRIALS 64
#define PROGRESS_MILLISECONDS 100

struct board {
    atomic_int next; /* in the order of work */
    atomic_int done;
    struct error refusal; /* of the last trial */
    _Alignas(struct sweep_row) char rows[];
};

/* The last chain that this process built, or why it could not. */
struct design {
    int number;
    int result;
    struct error error;
    struct rig *rig;
    struct chain *chain;
};

struct task {
    int design;
    int run;
};

/* In a run's own process: all that its watchdog knows. */
static volatile sig_atomic_t seconds_left;
static int seconds_allowed;

static size_t board_size(const struct pool *pool)
{
    return sizeof(struct board) + (pool->count + 1) * sweep_row_size(pool->sweep);
}

/* The one past the last is for trials. */
static struct sweep_row *row_at(const struct pool *pool, int index)
{
    return (struct sweep_row *)(pool->board->rows + index * sweep_row_size(pool->sweep));
}

const struct sweep_row *pool_row(const struct pool *pool, int run)
{
    return row_at(pool, run - pool->first);
}

static void design_close(struct design *design)
{
    chain_free(TAKE(design->chain));
    rig_free(TAKE(design->rig));
}

static int design_for(const struct sweep *sweep, int run, struct design *design)
{
    int number = sweep_design(sweep, run);
    if (number == design->number)
        return design->result;
    design_close(design);
    design->number = number;
    design->result = sweep_chain_rig(sweep, run, &design->rig, &design->error);
    if (design->result >= 0)
        design->result = chain_new(design->rig, &design->chain, &design->error);
    return design->result;
}

/* A child that does not outlive its parent. */
static pid_t fork_child(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    return child;
}

static int wait_for(pid_t child)
{
    int status = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}

static void note_progress(void)
{
    seconds_left = seconds_allowed;
}

static void check_progress(int number)
{
    if (seconds_left-- == 0) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

/* The watchdog counts its own calls, so that a suspended sweep loses no row. What a plugin
 * prints stays out of the table, and a thousand crashes leave no thousand core files. */
static void confine_run(int patience)
{
    struct timeval interval = {1, 0};
    seconds_left = seconds_allowed = patience;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = check_progress, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void give_up(struct sweep_row *row, enum outcome outcome, const struct error *error)
{
    char text[ERROR_TEXT_SIZE];
    char *start = stpcpy(row->note, outcome == OUTCOME_REFUSED ? "refused: " : "");
    size_t length = strnlen(error_text(error, text), row->note + sizeof row->note - 1 - start);
    while (length > 0 && (text[length] & 0xc0) == 0x80) /* not in the middle of a character */
        length--;
    *(char *)mempcpy(start, text, length) = 0;
    row->outcome = outcome;
}

static void explain_end(int status, struct error *error)
{
    if (!WIFSIGNALED(status))
        error_cause(error, "crashed: it exited with status %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        error_cause(error, "hung: it made no progress");
    else
        error_cause(error, "crashed: %s", strsignal(WTERMSIG(status)));
}

static void make_run(const struct pool *pool, int run, bool trial, struct design *design)
{
    struct sweep_row *row = row_at(pool, trial ? pool->count : run - pool->first);
    struct error local;
    struct error *error = trial ? &pool->board->refusal : &local;
    row->outcome = OUTCOME_PENDING;
    if (design_for(pool->sweep, run, design) < 0) {
        *error = design->error;
        give_up(row, OUTCOME_REFUSED, error);
        return;
    }
    pid_t child = fork_child();
    if (child == 0) {
        confine_run(pool->patience);
        if (sweep_run(pool->sweep, run, design->chain, trial, note_progress, row, error) < 0)
            give_up(row, OUTCOME_REFUSED, error);
        _exit(0);
    }
    int status = child > 0 ? wait_for(child) : 0;
    if (child < 0 || (status == 0 && row->outcome != OUTCOME_PENDING))
        return;
    explain_end(status, error);
    give_up(row, OUTCOME_CRASHED, error);
}

/* The first run, the last, and others at random; every one of a small sweep. */
static int try_some(const struct pool *pool, struct design *design, struct error *error)
{
    int total = pool->sweep->run_count / pool->sweep->seeds;
    struct random random = {0};
    for (int i = 0; i < total && i < TRIALS; i++) {
        int point = i == 0 || total <= TRIALS ? i
                    : i == 1                  ? total - 1
                                              : random_below(&random, total);
        make_run(pool, point * pool->sweep->seeds, true, design);
        if (row_at(pool, pool->count)->outcome != OUTCOME_REFUSED)
            return 0;
        if (i == 0)
            *error = pool->board->refusal;
    }
    return -EINVAL;
}

static int compare_tasks(const void *left, const void *right)
{
    const struct task *a = left;
    const struct task *b = right;
    return a->design != b->design ? a->design - b->design : a->run - b->run;
}

/* Claims tasks from `*start` to the result. While much is left, a worker takes all the runs of one
 * design, so that no other builds it too; towards the end, fewer, so that all finish together. */
static int claim(const struct pool *pool, const struct task *tasks, int *start)
{
    int end = 0;
    *start = pool->board->next;
    do {
        int most = *start + 1 + (pool->count - *start) / (4 * pool->jobs);
        end = *start;
        while (end < most && end < pool->count && tasks[end].design == tasks[*start].design)
            end++;
    } while (!atomic_compare_exchange_weak(&pool->board->next, start, end));
    return end;
}

static void work(const struct pool *pool, const struct task *tasks, struct design *design)
{
    for (int start, end; (end = claim(pool, tasks, &start)) > start;)
        for (int i = start; i < end; i++) {
            make_run(pool, tasks[i].run, false, design);
            pool->board->done++;
        }
}

/* The workers hold one end of a pipe, which hangs up when the last of them has gone. */
static int run_workers(const struct pool *pool, const struct task *tasks, struct design *design,
                       struct progress *progress, struct error *error)
{
    int ends[2];
    CLEANUP(free_at_exit) pid_t *workers = calloc(pool->jobs, sizeof *workers);
    if (!workers || pipe2(ends, O_CLOEXEC) < 0)
        return FAIL(error, -EIO, "cannot start the workers: %m");
    for (int i = 0; i < pool->jobs && i < pool->count; i++)
        if ((workers[i] = fork_child()) == 0) {
            work(pool, tasks, design);
            _exit(0);
        }
    close(ends[1]);
    while (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PROGRESS_MILLISECONDS) <= 0)
        progress_show(progress, STAGE, pool->board->done / greater(1, pool->count));
    close(ends[0]);
    for (int i = 0; i < pool->jobs; i++)
        if (workers[i] > 0)
            wait_for(workers[i]);
    return 0;
}

int pool_run(struct pool *pool, struct progress *progress, struct error *error)
{
    void *board =
        mmap(NULL, board_size(pool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pool->board = board == MAP_FAILED ? NULL : board;
    CLEANUP(free_at_exit) struct task *tasks = calloc(pool->count + 1, sizeof *tasks);
    if (!pool->board || !tasks)
        return FAIL_MEMORY(error);
    for (int i = 0; i < pool->count; i++)
        tasks[i] = (struct task){sweep_design(pool->sweep, pool->first + i), pool->first + i};
    qsort(tasks, pool->count, sizeof *tasks, compare_tasks);

    CLEANUP(design_close) struct design design = {.number = -1};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    fflush(NULL);
    progress_show(progress, STAGE, 0);
    TRY(try_some(pool, &design, error));
    TRY(run_workers(pool, tasks, &design, progress, error));
    for (int i = 0; i < pool->count; i++)
        if (row_at(pool, i)->outcome == OUTCOME_PENDING)
            give_up(row_at(pool, i), OUTCOME_CRASHED,
                    &(struct error){.cause = "lost: its worker died, or could not fork"});
    return 0;
}

void pool_close(struct pool *pool)
{
    if (pool->board)
        munmap(TAKE(pool->board), board_size(pool));
}
