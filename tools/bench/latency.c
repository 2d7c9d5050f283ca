/* The running daemon: its jitter beside cyclictest's, its time in each tick, its locked memory,
 * what loading and tracing cost the loop, and how fast it answers.
 *
 *     bench_latency CTRLD CTRLCTL TRACER RIG [LENGTH]
 *
 * LENGTH, above 0 and at most 1, shortens the run. */
#include <err.h>
#include <math.h>

#include "lib/base/macros.h"
#include "tools/bench/bench.h"
#include "tools/bench/latency.h"
#include "tools/bench/subject.h"

#define TICKS 2000
#define WARM_TICKS 100
#define LOADS 1000
#define LOAD_ROUNDS 10
#define COMMANDS 200
#define LOCKED_TARGET 64e6
#define ANSWER_TARGET 10.0 /* ms */

static void start(const struct programs *programs, struct subject *subject, const char *isolation)
{
    subject_start(subject, programs->ctrld, programs->rig, (const char *[]){isolation, NULL});
}

static int shortened(const struct programs *programs, int count)
{
    return (int)ceil(programs->length * count);
}

static void measure_tick(const struct programs *programs, const char *name, const char *isolation)
{
    static struct ctrld_sample samples[TICKS];
    static double computes[TICKS];
    int count = shortened(programs, TICKS);
    struct subject subject;
    start(programs, &subject, isolation);
    subject_ask(&subject, "{\"request\": \"tune\", \"settings\": [\"rate=1000\"]}");
    subject_follow(&subject, samples, WARM_TICKS);
    subject_follow(&subject, samples, count);
    subject_end(&subject);
    for (int i = 0; i < count; i++)
        computes[i] = samples[i].compute_ns / 1e3;
    bench_print_row(name, bench_summarize(computes, count));
}

static long long missed_ticks(const struct subject *subject)
{
    json_auto_t *status = subject_status(subject);
    return json_integer_value(json_object_get(status, "missed"));
}

/* Rounds of loads alternate with idle spells of the same length. */
static bool measure_loads(const struct programs *programs, const char *name, const char *isolation)
{
    struct subject subject;
    long long loading = 0;
    long long idle = 0;
    int64_t total = 0;
    start(programs, &subject, isolation);
    double fresh = subject_locked_bytes(&subject);
    int rounds = shortened(programs, LOAD_ROUNDS);
    for (int round = 0; round < rounds; round++) {
        long long before = missed_ticks(&subject);
        int64_t began = bench_now();
        for (int i = 0; i < LOADS / LOAD_ROUNDS; i++)
            subject_ask(&subject, "{\"request\": \"load\", \"plugin\": \"lqr\"}");
        int64_t time = bench_now() - began;
        long long between = missed_ticks(&subject);
        usleep(time / 1000);
        loading += between - before;
        idle += missed_ticks(&subject) - between;
        total += time;
    }
    double locked = subject_locked_bytes(&subject);
    subject_end(&subject);
    printf("\n%s: %d loads in %.1f s missed %lld ticks, and as long idle %lld; "
           "%.1f MB locked before, %.1f MB after\n",
           name, rounds * LOADS / LOAD_ROUNDS, (double)total / 1e9, loading, idle, fresh / 1e6,
           locked / 1e6);
    return bench_print_ratio("locked / 64 MB", locked / LOCKED_TARGET, 1);
}

/* From the start of ctrlctl to its end. Returns the median. */
static double time_command(const struct programs *programs, const struct subject *subject,
                           const char *command, const char *operand)
{
    double times[COMMANDS];
    const char *words[] = {programs->ctrlctl, command, "--socket", subject->socket, operand, NULL};
    int count = shortened(programs, COMMANDS);
    for (int i = 0; i < count; i++) {
        int64_t began = bench_now();
        if (!subject_wait(subject_spawn(words, -1)))
            errx(1, "ctrlctl %s failed", command);
        times[i] = (double)(bench_now() - began) / 1e6;
    }
    struct bench_summary summary = bench_summarize(times, count);
    bench_print_row(command, summary);
    return summary.median;
}

static bool measure_commands(const struct programs *programs)
{
    struct subject subject;
    start(programs, &subject, WORKER);
    bench_print_heading("ctrlctl, from its start to its end", "ms");
    double status = time_command(programs, &subject, "status", NULL);
    double set = time_command(programs, &subject, "set", "x=0");
    double load = time_command(programs, &subject, "load", "lqr");
    double stop = time_command(programs, &subject, "stop", NULL);
    subject_end(&subject);
    bool met = bench_print_ratio("status / 10 ms", status / ANSWER_TARGET, 1);
    met &= bench_print_ratio("set / 10 ms", set / ANSWER_TARGET, 1);
    met &= bench_print_ratio("load / 10 ms", load / ANSWER_TARGET, 1);
    return bench_print_ratio("stop / 10 ms", stop / ANSWER_TARGET, 1) && met;
}

int main(int count, char **words)
{
    double length = count == 6 ? strtod(words[5], NULL) : 1;
    if (count < 5 || count > 6 || !(length > 0 && length <= 1))
        errx(2, "usage: %s CTRLD CTRLCTL TRACER RIG [LENGTH]", words[0]);
    const struct programs programs = {words[1], words[2], words[3], words[4], length};
    struct subject subject;
    start(&programs, &subject, WORKER);
    json_auto_t *status = subject_status(&subject);
    subject_end(&subject);
    int realtime = false;
    int priority;
    int cpu;
    if (json_unpack(status, "{s:b, s:{s:i, s:i}}", "realtime", &realtime, "scheduling", "priority",
                    &priority, "cpu", &cpu) < 0 ||
        !realtime)
        errx(BENCH_SKIPPED, "this needs real-time rights");

    bool met = compare_jitter(&programs, priority, cpu);
    bench_print_heading("A tick with the plant and the controller", "us");
    measure_tick(&programs, "worker", WORKER);
    measure_tick(&programs, "inline", INLINE);
    met &= measure_loads(&programs, "worker", WORKER);
    met &= measure_loads(&programs, "inline", INLINE);
    met &= measure_commands(&programs);
    met &= measure_tracing(&programs);
    return met ? 0 : 1;
}
