/* What the benchmarks share: a clock, percentiles, pinning, and the rows of their tables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The exit status that meson reports as a skip. */
#define BENCH_SKIPPED 77

struct bench_summary {
    double median;
    double p99;
    double worst;
};

/* CLOCK_MONOTONIC, ns. */
int64_t bench_now(void);

/* The median time, in ns, between two successive readings of the clock. */
double bench_clock_cost(void);

/* Sorts `count` (at least 1) times in place; percentiles are by nearest rank. */
struct bench_summary bench_summarize(double *times, int count);

/* The number of the `index`th core (from 0) that this thread may run on; -1 if there are fewer.
 * Ask before pinning. */
int bench_core(int index);

/* Pins the calling thread to a core. Returns 0 or a negative errno. */
int bench_pin(int core);

/* Prints a table's heading, and one row of it. */
void bench_print_heading(const char *title, const char *unit);
void bench_print_row(const char *name, struct bench_summary summary);

/* Prints a ratio beside the most that it should be, and returns whether it is within that. */
bool bench_print_ratio(const char *name, double ratio, double target);

/* Keeps the compiler from dropping the work that produced `*result`. */
static inline void bench_keep(const void *result)
{
    __asm__ volatile("" : : "r"(result) : "memory");
}
