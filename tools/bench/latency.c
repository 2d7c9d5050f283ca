/* The running daemon: its wake-up latency beside cyclictest's, its time in each tick, its locked
 * memory, what loading costs the loop, and how fast it answers. The rig runs at 1 kHz.
 *
 *     bench_latency CTRLD CTRLCTL RIG */
#include <err.h>
#include <string.h>

#include "lib/base/macros.h"
#include "tools/bench/bench.h"
#include "tools/bench/subject.h"

#define ROUNDS 10
#define ROUND_TICKS 1000
#define TICKS (ROUNDS * ROUND_TICKS)
#define WARM_TICKS 100
#define LOADS 1000
#define LOAD_ROUNDS 10
#define COMMANDS 200
#define LATENCY_TARGET 1.2
#define LOCKED_TARGET 64e6
#define ANSWER_TARGET 10.0 /* ms */

#define WORKER "controller.isolation=worker"
#define INLINE "controller.isolation=inline"

struct programs {
    const char *ctrld;
    const char *ctrlctl;
    const char *rig;
};

/* In us. It reads seldom, to disturb the loop no more than cyclictest's own reader does. */
static void follow(const struct subject *subject, int count, double *latencies, double *computes)
{
    struct ctrld_sample sample;
    double values[CTRLD_MAX_COLUMNS];
    ctrld_read_newest(subject->client, &sample, values);
    for (int i = -WARM_TICKS; i < count;) {
        int result = ctrld_read(subject->client, &sample, values);
        if (result < 0)
            errx(1, "%s", ctrld_error(subject->client));
        if (result == 0) {
            usleep(10000);
        } else if (i++ >= 0) {
            latencies[i - 1] = sample.latency_ns / 1e3;
            computes[i - 1] = sample.compute_ns / 1e3;
        }
    }
}

/* Returns false if it is not installed. Like the daemon, it leaves the machine's settings alone. */
static bool run_cyclictest(int priority, int cpu, double *latencies)
{
    char options[3][32];
    snprintf(options[0], sizeof options[0], "--priority=%d", priority);
    snprintf(options[1], sizeof options[1], "--affinity=%d", cpu);
    snprintf(options[2], sizeof options[2], "--loops=%d", 2 * WARM_TICKS + ROUND_TICKS);
    CLEANUP(fclose_at_exit) FILE *output = tmpfile();
    const char *words[] = {"cyclictest",  "--mlockall", "--default-system",
                           "--nsecs",     "--verbose",  "--interval=1000",
                           options[0],    options[1],   options[2],
                           "--threads=1", NULL};
    if (!output || !subject_wait(subject_spawn(words, fileno(output))))
        return false;
    rewind(output);
    int count = -WARM_TICKS;
    /* A sample's line is "THREAD: CYCLE: LATENCY". */
    for (char line[256]; count < ROUND_TICKS && fgets(line, sizeof line, output);)
        if (strncmp(line + strspn(line, " "), "0:", 2) == 0 && count++ >= 0)
            latencies[count - 1] = strtod(strrchr(line, ':') + 1, NULL) / 1e3;
    if (count < ROUND_TICKS)
        errx(1, "cyclictest gave too few samples");
    return true;
}

static bool compare_latency(const struct programs *programs, int priority, int cpu)
{
    static double ours[TICKS], theirs[TICKS], computes[ROUND_TICKS];
    bool has_peer = true;
    for (int done = 0; done < TICKS; done += ROUND_TICKS) {
        struct subject subject;
        subject_start(&subject, programs->ctrld, programs->rig, WORKER);
        follow(&subject, ROUND_TICKS, ours + done, computes);
        subject_end(&subject);
        has_peer = has_peer && run_cyclictest(priority, cpu, theirs + done);
    }
    struct bench_summary daemon = bench_summarize(ours, TICKS);
    bench_print_heading("Wake-up latency at 1 kHz", "us");
    bench_print_row("ctrld", daemon);
    if (!has_peer) {
        puts("cyclictest is not installed, or cannot run");
        return true;
    }
    struct bench_summary peer = bench_summarize(theirs, TICKS);
    bench_print_row("cyclictest", peer);
    return bench_print_ratio("p99, ctrld / cyclictest", daemon.p99 / peer.p99, LATENCY_TARGET);
}

static void measure_tick(const struct programs *programs, const char *name, const char *isolation)
{
    static double latencies[2 * ROUND_TICKS], computes[2 * ROUND_TICKS];
    struct subject subject;
    subject_start(&subject, programs->ctrld, programs->rig, isolation);
    subject_ask(&subject, "{\"request\": \"tune\", \"settings\": [\"rate=1000\"]}");
    follow(&subject, LENGTH(computes), latencies, computes);
    subject_end(&subject);
    bench_print_row(name, bench_summarize(computes, LENGTH(computes)));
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
    subject_start(&subject, programs->ctrld, programs->rig, isolation);
    double fresh = subject_locked_bytes(&subject);
    for (int round = 0; round < LOAD_ROUNDS; round++) {
        long long before = missed_ticks(&subject);
        int64_t start = bench_now();
        for (int i = 0; i < LOADS / LOAD_ROUNDS; i++)
            subject_ask(&subject, "{\"request\": \"load\", \"plugin\": \"lqr\"}");
        int64_t time = bench_now() - start;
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
           name, LOADS, (double)total / 1e9, loading, idle, fresh / 1e6, locked / 1e6);
    return bench_print_ratio("locked / 64 MB", locked / LOCKED_TARGET, 1);
}

/* From the start of ctrlctl to its end. Returns the median. */
static double time_command(const struct programs *programs, const struct subject *subject,
                           const char *command, const char *operand)
{
    double times[COMMANDS];
    const char *words[] = {programs->ctrlctl, command, "--socket", subject->socket, operand, NULL};
    for (int i = 0; i < COMMANDS; i++) {
        int64_t start = bench_now();
        if (!subject_wait(subject_spawn(words, -1)))
            errx(1, "ctrlctl %s failed", command);
        times[i] = (double)(bench_now() - start) / 1e6;
    }
    struct bench_summary summary = bench_summarize(times, COMMANDS);
    bench_print_row(command, summary);
    return summary.median;
}

static bool measure_commands(const struct programs *programs)
{
    struct subject subject;
    subject_start(&subject, programs->ctrld, programs->rig, WORKER);
    bench_print_heading("ctrlctl, from its start to its end", "ms");
    double status = time_command(programs, &subject, "status", NULL);
    double set = time_command(programs, &subject, "set", "x=0");
    time_command(programs, &subject, "load", "lqr");
    double stop = time_command(programs, &subject, "stop", NULL);
    subject_end(&subject);
    bool met = bench_print_ratio("status / 10 ms", status / ANSWER_TARGET, 1);
    met &= bench_print_ratio("set / 10 ms", set / ANSWER_TARGET, 1);
    return bench_print_ratio("stop / 10 ms", stop / ANSWER_TARGET, 1) && met;
}

int main(int count, char **words)
{
    if (count != 4)
        errx(2, "usage: %s CTRLD CTRLCTL RIG", words[0]);
    const struct programs programs = {words[1], words[2], words[3]};
    struct subject subject;
    subject_start(&subject, programs.ctrld, programs.rig, WORKER);
    json_auto_t *status = subject_status(&subject);
    subject_end(&subject);
    int realtime = false;
    int priority;
    int cpu;
    if (json_unpack(status, "{s:b, s:{s:i, s:i}}", "realtime", &realtime, "scheduling", "priority",
                    &priority, "cpu", &cpu) < 0 ||
        !realtime)
        errx(BENCH_SKIPPED, "this needs real-time rights");

    bool met = compare_latency(&programs, priority, cpu);
    bench_print_heading("A tick with the plant and the controller", "us");
    measure_tick(&programs, "worker", WORKER);
    measure_tick(&programs, "inline", INLINE);
    met &= measure_loads(&programs, "worker", WORKER);
    met &= measure_loads(&programs, "inline", INLINE);
    met &= measure_commands(&programs);
    return met ? 0 : 1;
}
