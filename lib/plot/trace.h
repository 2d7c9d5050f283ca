/* A line of any length in fixed memory. Its points are kept in runs of equal count, and of each run
 * the first, the lowest, the highest and the last: at a figure's width, the same picture as all of
 * them would give. All [setup]. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/plot/figure.h"

#define TRACE_RUNS 2048 /* a long line fills half of them or more */

/* With no finite y in it, a run has NaN in `low` and `high`. */
struct trace_run {
    struct point first;
    struct point low;
    struct point high;
    struct point last;
};

/* All zero is empty. 128 KiB. */
struct trace {
    int count;
    int doublings; /* a run holds 2^this points */
    int64_t room;  /* in the last run */
    struct trace_run runs[TRACE_RUNS];
};

/* Empty if low > high. */
struct range {
    double low;
    double high;
};

#define RANGE_EMPTY ((struct range){INFINITY, -INFINITY})

/* Passes over NaN. */
static inline struct range range_with(struct range range, double value)
{
    return (struct range){value < range.low ? value : range.low,
                          value > range.high ? value : range.high};
}

static inline struct range range_join(struct range a, struct range b)
{
    return (struct range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

/* x must be finite, and should not fall. A y that is not finite leaves a gap. */
void trace_add(struct trace *trace, double x, double y);

/* A run's points, in order and each once. Returns their number. */
int trace_points(const struct trace *trace, int run, struct point points[4]);

struct range trace_x_range(const struct trace *trace);
struct range trace_y_range(const struct trace *trace);
