#include <err.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "lib/base/macros.h"
#include "tools/bench/bench.h"
#include "tools/bench/latency.h"
#include "tools/bench/subject.h"

#define ROUNDS 5 /* of a second each, for each of the three in turn */
#define MOST_TICKS (ROUNDS * 10000)
#define WARM_TIME 0.3 /* s */
#define LATENCY_TARGET 1.1
#define JITTER_TARGET 0.5

/* Times are in us. */
struct series {
    double latency[MOST_TICKS];
    double output[MOST_TICKS]; /* from the deadline until the plant was written */
    double jitter[MOST_TICKS]; /* of that, about the median of its round */
    int count;
    double cpu_share; /* of the whole daemon: the sum over the rounds */
};

static double cpu_time(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        errx(1, "cannot read the daemon's CPU time");
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

/* Outputs are reckoned from the grid of deadlines, so a tick that was put off counts as late. */
static void add_round(struct series *series, const struct ctrld_sample *samples, int rate)
{
    double *output = series->output + series->count;
    double origin = INFINITY;
    for (int i = 0; i < rate; i++) {
        double start = (double)samples[i].time_ns - (double)samples[i].tick * 1e9 / rate;
        if (!samples[i].missed)
            origin = fmin(origin, start - samples[i].latency_ns);
        output[i] = start + samples[i].compute_ns;
        series->latency[series->count + i] = samples[i].latency_ns / 1e3;
    }
    for (int i = 0; i < rate; i++)
        output[i] = (output[i] - origin) / 1e3;
    double median = bench_summarize(output, rate).median;
    for (int i = 0; i < rate; i++)
        series->jitter[series->count + i] = fabs(output[i] - median);
    series->count += rate;
}

static void run_daemon(const struct programs *programs, int rate, bool spin, struct series *series)
{
    static struct ctrld_sample samples[MOST_TICKS];
    char set[32];
    snprintf(set, sizeof set, "rate=%d", rate);
    struct subject subject;
    subject_start(&subject, programs->ctrld, programs->rig,
                  (const char *[]){set, spin ? "realtime.spin=true" : WORKER, NULL});
    subject_follow(&subject, samples, (int)(WARM_TIME * rate));
    double used = cpu_time(subject.pid);
    int64_t began = bench_now();
    subject_follow(&subject, samples, rate);
    series->cpu_share += (cpu_time(subject.pid) - used) / (double)(bench_now() - began);
    subject_end(&subject);
    add_round(series, samples, rate);
}

/* Returns false if it is not installed. Like the daemon, it holds /dev/cpu_dma_latency. */
static bool run_cyclictest(int priority, int cpu, int rate, struct series *series)
{
    int warm = (int)(WARM_TIME * rate);
    char options[4][32];
    snprintf(options[0], sizeof options[0], "--priority=%d", priority);
    snprintf(options[1], sizeof options[1], "--affinity=%d", cpu);
    snprintf(options[2], sizeof options[2], "--loops=%d", warm + rate + rate / 5);
    snprintf(options[3], sizeof options[3], "--interval=%d", 1000000 / rate);
    CLEANUP(fclose_at_exit) FILE *output = tmpfile();
    const char *words[] = {"cyclictest", "--mlockall", "--nsecs",  "--verbose", "--threads=1",
                           options[0],   options[1],   options[2], options[3],  NULL};
    if (!output || !subject_wait(subject_spawn(words, fileno(output))))
        return false;
    rewind(output);
    int count = -warm;
    /* A sample's line is "THREAD: CYCLE: LATENCY". */
    for (char line[256]; count < rate && fgets(line, sizeof line, output);)
        if (strncmp(line + strspn(line, " "), "0:", 2) == 0 && count++ >= 0)
            series->latency[series->count++] = strtod(strrchr(line, ':') + 1, NULL) / 1e3;
    return count > 0;
}

static struct bench_summary print_row(const char *name, double *times, int count)
{
    struct bench_summary summary = bench_summarize(times, count);
    bench_print_row(name, summary);
    return summary;
}

static bool compare(const struct programs *programs, int priority, int cpu, int rate,
                    const char *load)
{
    static struct series plain, spinning, peer;
    plain.count = spinning.count = peer.count = 0;
    plain.cpu_share = spinning.cpu_share = 0;
    int rounds = (int)ceil(programs->length * ROUNDS);
    bool has_peer = true;
    for (int i = 0; i < rounds; i++) {
        run_daemon(programs, rate, false, &plain);
        has_peer = has_peer && run_cyclictest(priority, cpu, rate, &peer);
        run_daemon(programs, rate, true, &spinning);
    }
    char title[64];
    snprintf(title, sizeof title, "At %d kHz, %s", rate / 1000, load);
    bench_print_heading(title, "us");
    double latency = print_row("wake-up", plain.latency, plain.count).p99;
    print_row("output after the deadline", plain.output, plain.count);
    print_row("output jitter", plain.jitter, plain.count);
    print_row("spinning: start", spinning.latency, spinning.count);
    print_row("spinning: output after the deadline", spinning.output, spinning.count);
    double jitter = print_row("spinning: output jitter", spinning.jitter, spinning.count).p99;
    double theirs = has_peer ? print_row("cyclictest", peer.latency, peer.count).p99 : NAN;
    printf("The daemon took %.1f%% of a core, and %.1f%% spinning\n",
           100 * plain.cpu_share / rounds, 100 * spinning.cpu_share / rounds);
    if (!has_peer) {
        puts("cyclictest is not installed, or cannot run");
        return true;
    }
    bool met = bench_print_ratio("p99, wake-up / cyclictest", latency / theirs, LATENCY_TARGET);
    return bench_print_ratio("p99, spinning jitter / cyclictest", jitter / theirs, JITTER_TARGET) &&
           met;
}

static bool compare_rates(const struct programs *programs, int priority, int cpu, const char *load)
{
    bool met = compare(programs, priority, cpu, 1000, load);
    return compare(programs, priority, cpu, 10000, load) && met;
}

bool compare_jitter(const struct programs *programs, int priority, int cpu)
{
    struct utsname system = {0};
    uname(&system);
    printf("The kernel %s is %sPREEMPT_RT\n", system.release,
           strstr(system.version, "PREEMPT_RT") ? "" : "not ");
    bool met = compare_rates(programs, priority, cpu, "idle");
    if (!subject_wait(subject_spawn((const char *[]){"stress-ng", "--version", NULL}, -1))) {
        puts("\nstress-ng is not installed");
        return met;
    }
    pid_t stress = subject_spawn((const char *[]){"stress-ng", "--cpu=0", "--vm=1", "--switch=1",
                                                  "--temp-path=/tmp", "--timeout=120", NULL},
                                 -1);
    met &= compare_rates(programs, priority, cpu, "under stress-ng");
    kill(stress, SIGINT);
    subject_wait(stress);
    return met;
}
