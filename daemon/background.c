#include "daemon/background.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/clock.h"
#include "lib/base/macros.h"

/* What a plugin's create() would have on a main thread. */
#define STACK_SIZE (8 << 20)
#define STACK_MARGIN (128 << 10) /* below the running frame; more than any page */

struct task {
    void (*work)(void *);
    void *argument;
};

static atomic_int running;

/* The C library keeps stacks for reuse, and locked, resident ones would add up. It never gives one
 * of this size to a real-time thread, which asks for less than a quarter of it. */
static void unlock_stack(void)
{
    pthread_attr_t attributes;
    void *stack;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &stack, &size) == 0 && munlock(stack, size) == 0)
        madvise(stack, ((char *)__builtin_frame_address(0) - (char *)stack) - STACK_MARGIN,
                MADV_DONTNEED);
    pthread_attr_destroy(&attributes);
}

static void *run(void *argument)
{
    struct task task = *(struct task *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), "ctrld-setup");
    unlock_stack();
    task.work(task.argument);
    running--;
    return NULL;
}

int background_run(void (*work)(void *), void *argument, struct error *error)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return FAIL_MEMORY(error);
    *task = (struct task){work, argument};
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    running++;
    int failure = pthread_create(&thread, &attributes, run, task);
    pthread_attr_destroy(&attributes);
    if (!failure)
        return 0;
    running--;
    free(task);
    return FAIL(error, -EIO, "cannot start a thread: %s", strerror(failure));
}

bool background_finish(int64_t deadline)
{
    while (running > 0 && clock_now() < deadline)
        clock_sleep_until(clock_now() + MILLISECOND);
    return running == 0;
}
