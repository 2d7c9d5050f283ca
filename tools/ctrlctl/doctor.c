/* ctrlctl doctor: how fit this PC is for a real-time loop. */
#include "tools/ctrlctl/doctor.h"

#include <math.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "lib/base/durations.h"
#include "lib/base/limits.h"
#include "lib/base/macros.h"
#include "tools/ctrlctl/commands.h"

#define SECOND INT64_C(1000000000)
#define INTERVAL 250000 /* ns */
#define DEFAULT_DURATION 2
#define MAX_DURATION 3600
#define USUAL_RATE 1000
#define TICK_PRIORITY 80
#define PROBE_PRIORITY 75       /* below a running loop's threads */
#define LOCKED_BYTES (96 << 20) /* the daemon's own, and the room that it asks for */

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool set_priority(int priority)
{
    return sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER,
                              &(struct sched_param){priority}) == 0;
}

static void examine_rights(json_t *findings)
{
    raise_limit(RLIMIT_RTPRIO);
    raise_limit(RLIMIT_MEMLOCK);
    bool raised = set_priority(TICK_PRIORITY);
    set_priority(0);
    add_finding(
        findings, "priority",
        raised ? NULL : "use the service, or put '@GROUP - rtprio 80' in /etc/security/limits.conf",
        "this user %s SCHED_FIFO priority %d", raised ? "gets" : "is refused", TICK_PRIORITY);

    void *room = mmap(NULL, LOCKED_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool locked = room != MAP_FAILED && mlock2(room, LOCKED_BYTES, MLOCK_ONFAULT) == 0;
    if (room != MAP_FAILED)
        munmap(room, LOCKED_BYTES);
    add_finding(findings, "memory",
                locked ? NULL
                       : "use the service, or put '@GROUP - memlock unlimited' in "
                         "/etc/security/limits.conf",
                "this user %s lock enough memory", locked ? "can" : "cannot");
}

/* Moves to the core that is asked for, or to the one that a first loop would take. */
static int take_core(const struct arguments *arguments, int64_t *cpu, struct error *error)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return FAIL(error, -EIO, "cannot list the cores: %m");
    for (*cpu = CPU_SETSIZE - 1; !CPU_ISSET(*cpu, &cores);)
        --*cpu;
    TRY(option_whole(arguments, "cpu", 0, CPU_SETSIZE - 1, cpu, error));
    CPU_ZERO(&cores);
    CPU_SET(*cpu, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) < 0)
        return FAIL(error, -EINVAL, "cannot run on core %d", (int)*cpu);
    return 0;
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void measure(double duration, struct durations *latency)
{
    prctl(PR_SET_TIMERSLACK, 1);
    set_priority(PROBE_PRIORITY);
    int64_t woke = now();
    for (int64_t end = woke + (int64_t)(duration * SECOND); woke < end;) {
        int64_t deadline = woke + INTERVAL;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){deadline / SECOND, deadline % SECOND}, NULL);
        woke = now();
        durations_add(latency, woke - deadline);
    }
    set_priority(0);
}

/* The highest of 1, 2, 5, 10... Hz that leaves half of a period after such a latency. */
static double rate_for(int64_t latency)
{
    double rate = fmin(MAX_RATE, 0.5 * SECOND / (double)(latency + 1));
    double decade = pow(10, floor(log10(rate)));
    return decade * (rate >= 5 * decade ? 5 : rate >= 2 * decade ? 2 : 1);
}

static json_t *examine_latency(json_t *findings, int cpu, double duration)
{
    static struct durations latency;
    measure(duration, &latency);
    int64_t rare = durations_percentile(&latency, 0.999);
    double rate = rate_for(rare);
    double flawless = rate_for(latency.worst);
    add_finding(findings, "latency",
                flawless >= USUAL_RATE ? NULL : "see to the findings above, and measure again",
                "on core %d over %g s: median %.0f us, p99 %.0f, p99.9 %.0f, worst %.0f", cpu,
                duration, (double)durations_percentile(&latency, 0.5) / 1e3,
                (double)durations_percentile(&latency, 0.99) / 1e3, (double)rare / 1e3,
                (double)latency.worst / 1e3);
    add_finding(findings, "rate",
                rate >= USUAL_RATE ? NULL : "keep rigs at or below that, or lower the latency",
                "up to %g Hz with 999 of 1000 ticks on time, and %g Hz with all", rate, flawless);
    return json_pack("{s:i, s:o, s:f, s:f}", "cpu", cpu, "latency_us", durations_describe(&latency),
                     "highest_rate", rate, "highest_rate_worst_case", flawless);
}

static void print_findings(const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *remedy = json_string_value(json_object_get(finding, "remedy"));
        printf("%-4s %-10s %s\n", remedy ? "FIX" : "ok",
               json_string_value(json_object_get(finding, "name")),
               json_string_value(json_object_get(finding, "finding")));
        if (remedy)
            printf("%15s -> %s\n", "", remedy);
    }
}

static int run(const struct arguments *arguments)
{
    struct error error;
    double duration = DEFAULT_DURATION;
    int64_t cpu = 0;
    int result = option_real(arguments, "duration", 0.01, MAX_DURATION, &duration, &error);
    if (result == 0)
        result = take_core(arguments, &cpu, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    json_auto_t *findings = json_array();
    examine_machine(findings, (int)cpu);
    examine_rights(findings);
    json_auto_t *report = examine_latency(findings, (int)cpu, duration);
    json_object_set(report, "findings", findings);
    if (arguments->json)
        report_json(TAKE(report));
    else
        print_findings(findings);
    return EXIT_DONE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check this PC for real-time use, and find the highest rate that it holds",
    .details = "It changes nothing. Measure for longer, under the usual load, before you trust a "
               "rate.",
    .options = {{"duration", 0, "S", "how long to measure the latency (default: 2)"},
                {"cpu", 0, "N", "the core (default: the highest, as for a first loop)"}},
    .run = run,
};
