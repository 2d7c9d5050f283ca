/* Statistics of a time that recurs, in ns and in constant room. One thread adds, and any may read.
 * Percentiles are at most 1/32 too high. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>
#include <stdint.h>

#define DURATIONS_STEP_BITS 5 /* 32 buckets to each doubling */
#define DURATIONS_TOP_BIT 35  /* from 69 s on, all share the last bucket */
#define DURATIONS_BUCKETS ((DURATIONS_TOP_BIT - DURATIONS_STEP_BITS + 2) << DURATIONS_STEP_BITS)

struct durations {
    _Atomic int64_t last;
    _Atomic int64_t worst;
    _Atomic int64_t total;
    _Atomic int64_t buckets[DURATIONS_BUCKETS];
};

/* [rt] A negative time counts as 0. */
void durations_add(struct durations *durations, int64_t time);

/* [setup] */
int64_t durations_count(const struct durations *durations);

/* [setup] The time that `share` of them did not exceed; 0 if there are none. */
int64_t durations_percentile(const struct durations *durations, double share);

/* [setup] {last, mean, p50, p99, p999, worst}, in microseconds. */
json_t *durations_describe(const struct durations *durations);
