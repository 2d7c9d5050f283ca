/* A controller that gives `output` until it commits `fault`. It does so `at` create, at its first
 * step (trial), or later: while the first state's setpoint is 7. */
#include <ctrld/plugin.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef ABI
#define ABI CTRLD_ABI
#endif
#define TRIGGER 7
#define PAGE 4096
#define PAGES 64
#define UNDERRUN 1024 /* bytes before its memory: in a worker, the answer to the tick */

struct faulty {
    const char *fault;
    const char *at;
    double output;
    char *untouched; /* pages that are neither locked nor present */
    int touched;
};

static int is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static int descend(int depth)
{
    volatile char frame[PAGE];
    frame[0] = 1;
    return depth < 1 << 30 ? descend(depth + 1) + frame[0] : 0;
}

static void die(const char *fault)
{
    if (is(fault, "segfault"))
        *(volatile char *)mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    if (is(fault, "overflow"))
        descend(0);
    if (is(fault, "abort"))
        abort();
    if (is(fault, "exit"))
        exit(0);
    if (is(fault, "kill"))
        raise(SIGKILL);
    for (volatile int spinning = is(fault, "spin"); spinning;)
        continue;
    while (is(fault, "sleep"))
        pause();
}

static int commit(struct faulty *faulty, double *input)
{
    const char *fault = faulty->fault;
    die(fault);
    if (is(fault, "nan"))
        *input = NAN;
    if (is(fault, "infinity"))
        *input = INFINITY;
    if (is(fault, "allocate")) {
        void *volatile block = malloc(1);
        free(block);
    }
    if (is(fault, "touch") && faulty->touched < PAGES)
        faulty->untouched[PAGE * faulty->touched++] = 1;
    if (is(fault, "call"))
        getppid();
    if (is(fault, "dawdle"))
        usleep(5000);
    return is(fault, "error") ? -1 : 0;
}

static void destroy(void *instance)
{
    munmap(((struct faulty *)instance)->untouched, PAGE * PAGES);
    free(instance);
}

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    (void)memory_size;
    struct faulty made = {.fault = "none", .at = "later", .output = 1};
    const char *state = host->states[0].name;
    if (host->text(host, "fault", &made.fault) < 0 || host->text(host, "at", &made.at) < 0 ||
        host->number(host, "output", &made.output) < 0 || host->text(host, "state", &state) < 0 ||
        host->find(host, CTRLD_STATE, state) < 0)
        return -1;
    if (is(made.at, "create") && commit(&made, &made.output) < 0)
        return host->fail(host, "fault", "it was told to fail");
    *instance = malloc(sizeof made);
    if (!*instance)
        return -1;
    made.untouched =
        mmap(NULL, PAGE * PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munlock(made.untouched, PAGE * PAGES);
    madvise(made.untouched, PAGE * PAGES, MADV_DONTNEED);
    memcpy(*instance, &made, sizeof made);
    return 0;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    struct faulty *faulty = instance;
    if (is(faulty->fault, "underrun") && now->setpoint[0] == TRIGGER)
        memset((char *)memory - UNDERRUN, 0xff, UNDERRUN);
    input[0] = faulty->output;
    return is(faulty->at, "trial") || now->setpoint[0] == TRIGGER ? commit(faulty, input) : 0;
}

static const struct ctrld_controller controller = {create, step, destroy};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {ABI, "faulty", &controller, NULL};
