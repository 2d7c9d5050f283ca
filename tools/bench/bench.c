#include "tools/bench/bench.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "lib/base/macros.h"

int64_t bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

double bench_clock_cost(void)
{
    double times[1001];
    for (int i = 0; i < LENGTH(times); i++) {
        int64_t start = bench_now();
        times[i] = bench_now() - start;
    }
    return bench_summarize(times, LENGTH(times)).median;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double percentile(const double *sorted, int64_t count, int percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

struct bench_summary bench_summarize(double *times, int count)
{
    qsort(times, count, sizeof *times, compare);
    return (struct bench_summary){percentile(times, count, 50), percentile(times, count, 99),
                                  times[count - 1]};
}

int bench_core(int index)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return -1;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && index-- == 0)
            return core;
    return -1;
}

int bench_pin(int core)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    return sched_setaffinity(0, sizeof only, &only) < 0 ? -errno : 0;
}

void bench_print_heading(const char *title, const char *unit)
{
    printf("%s (%s)\n  %-40s %12s %12s %12s\n", title, unit, "", "median", "p99", "worst");
}

void bench_print_row(const char *name, struct bench_summary summary)
{
    printf("  %-40s %12.1f %12.1f %12.1f\n", name, summary.median, summary.p99, summary.worst);
}

bool bench_print_ratio(const char *name, double ratio, double target)
{
    bool met = ratio <= target;
    printf("  %-40s %12.2f   target %.2f: %s\n", name, ratio, target, met ? "met" : "MISSED");
    return met;
}
