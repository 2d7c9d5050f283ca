/* A decimated line against all of its points. */
#include "lib/base/macros.h"
#include "lib/plot/panels.h"
#include "tests/unit/support.h"

static void check_run(const struct trace *trace, int run, const double *values, int count)
{
    int first = run << trace->doublings;
    int end = (int)fmin(count, (run + 1) << trace->doublings);
    struct range all = RANGE_EMPTY;
    struct range kept = RANGE_EMPTY;
    struct point points[4];
    int point_count = trace_points(trace, run, points);
    for (int i = first; i < end; i++)
        all = range_with(all, values[i]);
    for (int i = 0; i < point_count; i++) {
        assert_true(isnan(points[i].y) || points[i].y == values[(int)points[i].x]);
        kept = range_with(kept, points[i].y);
    }
    assert_true(kept.low == all.low && kept.high == all.high);
    assert_true(points[0].x == first && points[point_count - 1].x == end - 1);
}

static void every_run_keeps_its_ends_and_extremes(void **state)
{
    (void)state;
    static const int counts[] = {1, TRACE_RUNS, TRACE_RUNS + 1, 4 * TRACE_RUNS, 300007};
    static double values[300007];
    for (int i = 0; i < LENGTH(counts); i++) {
        static struct trace trace;
        trace.count = trace.doublings = 0;
        trace.room = 0;
        for (int j = 0; j < counts[i]; j++) {
            values[j] = j % 97 == 5 ? NAN : sin((double)j * j + i);
            trace_add(&trace, j, values[j]);
        }
        assert_true(trace.count << trace.doublings >= counts[i]);
        assert_true(trace.count == counts[i] || trace.count > TRACE_RUNS / 2);
        for (int run = 0; run < trace.count; run++)
            check_run(&trace, run, values, counts[i]);
    }
}

static void one_grave_mark_outlasts_a_flood_of_others(void **state)
{
    (void)state;
    static struct marks marks;
    for (int i = 0; i < 100000; i++)
        marks_add(&marks, i, i == 31415, "mark");
    int grave = 0;
    for (int i = 0; i < marks.count; i++)
        grave += marks.items[i].is_grave && marks.items[i].x == 31415;
    assert_int_equal(grave, 1);
    assert_true(marks.items[0].x == 0 && marks.items[marks.count - 1].x == 99999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_run_keeps_its_ends_and_extremes),
        cmocka_unit_test(one_grave_mark_outlasts_a_flood_of_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
