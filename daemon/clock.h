/* The daemon's one clock, CLOCK_MONOTONIC in ns, and the two ways to wait on it. All [rt]. */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

static inline int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Since 1970, only to date files. */
static inline int64_t clock_date(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec clock_timespec(int64_t time)
{
    return (struct timespec){time / SECOND, time % SECOND};
}

static inline void clock_sleep_until(int64_t time)
{
    struct timespec until = clock_timespec(time);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

/* Sleeps while `*word` is `value`, until `deadline`. It may return early. Works across processes.
 */
static inline void futex_wait(atomic_uint *word, unsigned value, int64_t deadline)
{
    struct timespec until = clock_timespec(deadline);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET, value, deadline == NEVER ? NULL : &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

/* Stores `value`, which publishes all that was written before, and wakes the one waiter. */
static inline void futex_post(atomic_uint *word, unsigned value)
{
    atomic_store_explicit(word, value, memory_order_release);
    syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}
