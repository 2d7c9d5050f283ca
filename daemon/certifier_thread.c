#include "daemon/certifier_thread.h"

#include "daemon/clock.h"

struct certifier_thread {
    struct certifier *certifier;
    pthread_t handle;
    atomic_int id;
    atomic_bool ending;
    /* While these two differ, the request and the certificate belong to the thread. */
    atomic_uint asked;
    atomic_uint answered;
    struct certify_request request;
    const struct certificate *certificate;
    int64_t time; /* from the request to the answer; 0 once the tick has taken it */

    /* The tick's. */
    int priority; /* to return to after yielding; 0 if it never yields */
    bool yielded;
    int64_t began;
};

static void *run(void *argument)
{
    struct certifier_thread *thread = argument;
    thread->id = gettid();
    pthread_setname_np(pthread_self(), "ctrld-certify");
    for (unsigned served = 0;; thread->answered = ++served) {
        while (thread->asked == served)
            futex_wait(&thread->asked, served, NEVER);
        if (thread->ending)
            return NULL;
        thread->certificate = certify(thread->certifier, &thread->request);
        thread->time = clock_now() - thread->began;
    }
}

int certifier_thread_new(const struct filter *filter, const struct placement *placement,
                         struct certifier_thread **result, struct error *error)
{
    CLEANUP(certifier_free_at_exit) struct certifier *certifier = certifier_new(filter);
    CLEANUP(free_at_exit) struct certifier_thread *thread = calloc(1, sizeof *thread);
    if (!thread || !certifier)
        return FAIL_MEMORY(error);
    TRY(realtime_start(placement, RANK_CERTIFIER, run, thread, &thread->handle, error));
    thread->priority = placement->shared ? placement_priority(placement, RANK_CERTIFIER) : 0;
    thread->certifier = TAKE(certifier);
    *result = TAKE(thread);
    return 0;
}

void certifier_thread_free(struct certifier_thread *thread)
{
    if (!thread)
        return;
    thread->ending = true;
    futex_post(&thread->asked, thread->asked + 1);
    pthread_join(thread->handle, NULL);
    certifier_free(thread->certifier);
    free(thread);
}

void certifier_thread_ask(struct certifier_thread *thread, const struct certify_request *request)
{
    if (thread->asked != thread->answered)
        return;
    if (thread->yielded)
        realtime_set_priority(thread->id, thread->priority);
    thread->yielded = false;
    thread->began = clock_now();
    thread->request = *request;
    futex_post(&thread->asked, thread->asked + 1);
}

bool certifier_thread_is_slow(const struct certifier_thread *thread, int64_t now)
{
    return thread->asked != thread->answered && now >= thread->began + YIELD_AFTER;
}

int64_t certifier_thread_take_time(struct certifier_thread *thread)
{
    if (thread->asked != thread->answered)
        return 0;
    int64_t time = thread->time;
    thread->time = 0;
    return time;
}

void certifier_thread_review(struct certifier_thread *thread, int64_t now)
{
    if (!thread->priority || thread->yielded || !thread->id ||
        !certifier_thread_is_slow(thread, now))
        return;
    realtime_set_priority(thread->id, YIELDED_CERTIFIER_PRIORITY);
    thread->yielded = true;
}

const struct certificate *certifier_thread_answer(const struct certifier_thread *thread)
{
    return thread->asked == thread->answered ? thread->certificate : NULL;
}
