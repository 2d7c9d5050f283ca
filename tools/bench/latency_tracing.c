#include <dlfcn.h>
#include <err.h>

#include "ipc/tick_report.h"
#include "lib/base/macros.h"
#include "tools/bench/bench.h"
#include "tools/bench/latency.h"
#include "tools/bench/subject.h"
#include "tools/ctrlctl/lttng.h"

#define TICKS 10000
#define PAUSE_US 50
#define TRACING_TARGET 1000.0 /* ns */

/* With a pause, as in a loop, the caches are no warmer than a tick finds them. */
static double time_events(const struct tracer *tracer, int pause_us, const char *name)
{
    static double times[TICKS];
    struct tick_report report = {.round_trip = 1};
    double clock_cost = bench_clock_cost();
    for (; report.tick < TICKS; report.tick++) {
        if (pause_us)
            usleep(pause_us);
        bench_keep(&(int64_t){bench_now()});
        int64_t began = bench_now();
        tracer->trace(&report);
        times[report.tick] = (double)(bench_now() - began) - clock_cost;
    }
    struct bench_summary summary = bench_summarize(times, TICKS);
    bench_print_row(name, summary);
    return summary.median;
}

bool measure_tracing(const struct programs *programs)
{
    char folder[] = "/tmp/ctrld-XXXXXX";
    void *module = dlopen(programs->tracer, RTLD_NOW);
    const struct tracer *tracer = module ? dlsym(module, "ctrld_tracer") : NULL;
    if (!tracer || !mkdtemp(folder))
        errx(1, "cannot load %s, or make a folder", programs->tracer);
    tracer->prepare_thread();
    bench_print_heading("The events of a tick with a worker", "ns");
    double off = time_events(tracer, PAUSE_US, "not traced");

    struct session session = {0};
    struct error error;
    bool met = true;
    if (session_start(&session, getpid(), folder, &error) < 0) {
        puts(error.cause);
    } else {
        met =
            bench_print_ratio("median cost of tracing / 1 us",
                              (time_events(tracer, PAUSE_US, "traced") - off) / TRACING_TARGET, 1);
        time_events(tracer, 0, "traced, back to back");
    }
    session_close(&session);
    subject_wait(subject_spawn((const char *[]){"rm", "-r", folder, NULL}, -1));
    return met;
}
