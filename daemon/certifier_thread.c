#include "daemon/certifier_thread.h"

#include "daemon/clock.h"

struct certifier_thread {
    struct certifier *certifier;
    pthread_t thread;
    atomic_int thread_id;
    atomic_bool ending;
    /* While these two differ, the request and the certificate belong to the thread. */
    atomic_uint asked;
    atomic_uint answered;
    struct certify_request request;
    const struct certificate *certificate;

    /* The tick's. */
    int priority; /* to return to after yielding; 0 if it never yields */
    bool yielded;
    int64_t began;
};

static void *run(void *argument)
{
    struct certifier_thread *self = argument;
    self->thread_id = gettid();
    pthread_setname_np(pthread_self(), "ctrld-certify");
    for (unsigned served = 0;; self->answered = ++served) {
        while (self->asked == served)
            futex_wait(&self->asked, served, NEVER);
        if (self->ending)
            return NULL;
        self->certificate = certify(self->certifier, &self->request);
    }
}

int certifier_thread_new(const struct filter *filter, const struct placement *placement,
                         struct certifier_thread **result, struct error *error)
{
    CLEANUP(certifier_free_at_exit) struct certifier *certifier = certifier_new(filter);
    CLEANUP(free_at_exit) struct certifier_thread *self = calloc(1, sizeof *self);
    if (!self || !certifier)
        return FAIL_MEMORY(error);
    TRY(realtime_start(placement, RANK_CERTIFIER, run, self, &self->thread, error));
    self->priority = placement->shared ? placement_priority(placement, RANK_CERTIFIER) : 0;
    self->certifier = TAKE(certifier);
    *result = TAKE(self);
    return 0;
}

void certifier_thread_free(struct certifier_thread *self)
{
    if (!self)
        return;
    self->ending = true;
    futex_post(&self->asked, self->asked + 1);
    pthread_join(self->thread, NULL);
    certifier_free(self->certifier);
    free(self);
}

void certifier_thread_ask(struct certifier_thread *self, const struct certify_request *request)
{
    if (self->asked != self->answered)
        return;
    if (self->yielded)
        realtime_set_priority(self->thread_id, self->priority);
    self->yielded = false;
    self->began = clock_now();
    self->request = *request;
    futex_post(&self->asked, self->asked + 1);
}

void certifier_thread_review(struct certifier_thread *self, int64_t now)
{
    if (!self->priority || self->yielded || self->asked == self->answered || !self->thread_id ||
        now < self->began + YIELD_AFTER)
        return;
    realtime_set_priority(self->thread_id, YIELDED_CERTIFIER_PRIORITY);
    self->yielded = true;
}

const struct certificate *certifier_thread_answer(const struct certifier_thread *self)
{
    return self->asked == self->answered ? self->certificate : NULL;
}
