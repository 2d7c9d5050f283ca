#include "lib/base/durations.h"

#define STEPS (1 << DURATIONS_STEP_BITS)

static int bucket_of(int64_t time)
{
    int top = 63 - __builtin_clzll(time | STEPS);
    int shift = top - DURATIONS_STEP_BITS;
    return top > DURATIONS_TOP_BIT ? DURATIONS_BUCKETS - 1 : shift * STEPS + (int)(time >> shift);
}

static int64_t end_of(int bucket)
{
    int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((int64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

/* With one writer, no locked instruction is needed. */
static void increase(_Atomic int64_t *number, int64_t step)
{
    atomic_store_explicit(number, atomic_load_explicit(number, memory_order_relaxed) + step,
                          memory_order_relaxed);
}

void durations_add(struct durations *durations, int64_t time)
{
    time = time > 0 ? time : 0;
    atomic_store_explicit(&durations->last, time, memory_order_relaxed);
    if (time > atomic_load_explicit(&durations->worst, memory_order_relaxed))
        atomic_store_explicit(&durations->worst, time, memory_order_relaxed);
    increase(&durations->total, time);
    increase(&durations->buckets[bucket_of(time)], 1);
}

int64_t durations_count(const struct durations *durations)
{
    int64_t count = 0;
    for (int i = 0; i < DURATIONS_BUCKETS; i++)
        count += durations->buckets[i];
    return count;
}

int64_t durations_percentile(const struct durations *durations, double share)
{
    double rank = share * (double)durations_count(durations);
    int64_t seen = 0;
    for (int i = 0; i < DURATIONS_BUCKETS - 1; i++) {
        seen += durations->buckets[i];
        if ((double)seen >= rank && end_of(i) < durations->worst)
            return end_of(i);
    }
    return durations->worst;
}

static double microseconds(int64_t time)
{
    return (double)time / 1e3;
}

json_t *durations_describe(const struct durations *durations)
{
    int64_t total = durations->total;
    int64_t count = durations_count(durations);
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f}", "last", microseconds(durations->last),
                     "mean", microseconds(count ? total / count : 0), "p50",
                     microseconds(durations_percentile(durations, 0.5)), "p99",
                     microseconds(durations_percentile(durations, 0.99)), "p999",
                     microseconds(durations_percentile(durations, 0.999)), "worst",
                     microseconds(durations->worst));
}
