/* A loop's certifier, on a real-time thread just below the tick. Only the tick starts a search, so
 * a finished certificate stays as it is for as long as the tick offers it. */
#pragma once

#include "daemon/realtime.h"
#include "lib/safety/certifier.h"

struct certifier_thread;

/* [setup] */
int certifier_thread_new(const struct filter *filter, const struct placement *placement,
                         struct certifier_thread **result, struct error *error);

/* [setup] Once the tick has ended. Accepts NULL. */
void certifier_thread_free(struct certifier_thread *thread);

/* [rt] Hands over a request. While the last one is still being worked on, it is dropped, and the
 * gate finds its answer late: so a certifier that cannot keep up still sleeps between searches. */
void certifier_thread_ask(struct certifier_thread *thread, const struct certify_request *request);

/* [rt] Whether a search is under way that should give way to other loops. */
bool certifier_thread_is_slow(const struct certifier_thread *thread, int64_t now);

/* [rt] How long the last search took, in ns: once, and otherwise 0. */
int64_t certifier_thread_take_time(struct certifier_thread *thread);

/* [rt] Once a tick. On a core that is shared, makes a long search give way to the other loops. */
void certifier_thread_review(struct certifier_thread *thread, int64_t now);

/* [rt] The answer to the last request that was handed over, or NULL if it is not ready. */
const struct certificate *certifier_thread_answer(const struct certifier_thread *thread);
