#include "daemon/background.h"

#include <pthread.h>
#include <string.h>

#include "daemon/clock.h"
#include "lib/base/macros.h"

#define STACK_SIZE (4 << 20) /* locked like all else; a plugin's create() runs on it */

struct task {
    void (*work)(void *);
    void *argument;
};

static atomic_int running;

static void *run(void *argument)
{
    struct task task = *(struct task *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), "ctrld-setup");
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
