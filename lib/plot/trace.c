#include "lib/plot/trace.h"

static void extend(struct trace_run *run, const struct trace_run *next)
{
    if (next->low.y < run->low.y || isnan(run->low.y))
        run->low = next->low;
    if (next->high.y > run->high.y || isnan(run->high.y))
        run->high = next->high;
    run->last = next->last;
}

void trace_add(struct trace *trace, double x, double y)
{
    struct point point = {x, isfinite(y) ? y : NAN};
    struct trace_run single = {point, point, point, point};
    if (trace->room > 0) {
        trace->room--;
        extend(&trace->runs[trace->count - 1], &single);
        return;
    }
    if (trace->count == TRACE_RUNS) {
        trace->count /= 2;
        trace->doublings++;
        for (int i = 0; i < trace->count; i++) {
            trace->runs[i] = trace->runs[2 * i];
            extend(&trace->runs[i], &trace->runs[2 * i + 1]);
        }
    }
    trace->runs[trace->count++] = single;
    trace->room = (INT64_C(1) << trace->doublings) - 1;
}

int trace_points(const struct trace *trace, int run, struct point points[4])
{
    const struct trace_run *kept = &trace->runs[run];
    bool rises = kept->low.x <= kept->high.x;
    const struct point all[4] = {kept->first, rises ? kept->low : kept->high,
                                 rises ? kept->high : kept->low, kept->last};
    int count = 0;
    for (int i = 0; i < 4; i++)
        if (i == 0 || all[i].x != all[i - 1].x || all[i].y != all[i - 1].y)
            points[count++] = all[i];
    return count;
}

struct range trace_x_range(const struct trace *trace)
{
    struct range range = RANGE_EMPTY;
    for (int i = 0; i < trace->count; i++)
        range = range_with(range_with(range, trace->runs[i].first.x), trace->runs[i].last.x);
    return range;
}

struct range trace_y_range(const struct trace *trace)
{
    struct range range = RANGE_EMPTY;
    for (int i = 0; i < trace->count; i++)
        range = range_with(range_with(range, trace->runs[i].low.y), trace->runs[i].high.y);
    return range;
}
