/* ctrlctl watch: follows a loop's state ring until told to stop. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>

#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/watch_table.h"

#define ALIGNED_RATE 10.0 /* rows a second */
#define NAP_US 5000       /* the ring holds far more, so there is no need to wake at every tick */

struct watch {
    double duration; /* s */
    double rate;     /* rows a second */
    int64_t count;   /* rows */
    struct ctrld_client *client;
    struct watch_table table;
    int64_t rows;
    double due; /* the tick of the next row */
    uint64_t lost;
    int page; /* rows between headings; 0 for one heading only */
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

/* The first signal ends the output at a whole row; a second one kills. */
static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* As many rows as keep a heading on the screen. */
static int page_length(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 8 ? size.ws_row - 3 : 0;
}

static int prepare(struct watch *watch, const struct arguments *arguments, struct error *error)
{
    bool csv = option_text(arguments, "csv");
    if (csv && arguments->json)
        return FAIL(error, -EINVAL, "choose one of --csv and --json");
    enum watch_format format = csv ? WATCH_CSV : arguments->json ? WATCH_JSON : WATCH_ALIGNED;
    watch->duration = INFINITY;
    watch->count = INT64_MAX;
    watch->rate = format == WATCH_ALIGNED ? ALIGNED_RATE : INFINITY;
    watch->page = format == WATCH_ALIGNED ? page_length() : 0;
    TRY(option_real(arguments, "duration", 1e-6, 1e9, &watch->duration, error));
    TRY(option_real(arguments, "rate", 1e-6, 1e9, &watch->rate, error));
    TRY(option_whole(arguments, "count", 1, INT64_MAX, &watch->count, error));

    TRY(live_connect(arguments, &watch->client, error));
    TRY(live_result(watch->client, ctrld_attach(watch->client, arguments->loop), error));
    return watch_table_choose(&watch->table, format, watch->client, arguments->operands,
                              arguments->operand_count, error);
}

/* Thins the samples by their ticks, so that the rows are evenly spaced whatever the jitter. */
static bool row_is_due(struct watch *watch, uint64_t tick)
{
    if (tick + 0.5 < watch->due)
        return false;
    double stride = 1 / (watch->rate * ctrld_period(watch->client));
    bool on_time = watch->rows > 0 && tick < watch->due + stride;
    watch->due = (on_time ? watch->due : tick) + stride;
    return true;
}

static void print_row(struct watch *watch, const struct ctrld_sample *sample, const double *values)
{
    if (watch->page > 0 && watch->rows > 0 && watch->rows % watch->page == 0)
        watch_table_print_heading(&watch->table);
    watch_table_print_row(&watch->table, sample, values);
    watch->rows++;
}

static void report_loss(struct watch *watch)
{
    uint64_t lost = ctrld_lost(watch->client);
    if (lost > watch->lost)
        fprintf(stderr, "ctrlctl: lost %" PRIu64 " samples: the output did not keep up\n",
                lost - watch->lost);
    watch->lost = lost;
}

static int follow(struct watch *watch, struct error *error)
{
    double deadline = now() + watch->duration;
    watch_table_print_heading(&watch->table);
    while (watch->rows < watch->count && !interrupted && !ferror(stdout)) {
        struct ctrld_sample sample;
        double values[CTRLD_MAX_COLUMNS];
        bool over = now() >= deadline;
        int count = ctrld_read(watch->client, &sample, values);
        TRY(live_result(watch->client, count, error));
        report_loss(watch);

        /* What the loop published before the deadline is printed, however late it is read. */
        if (count > 0 ? sample.time_ns * 1e-9 >= deadline : over)
            break;
        if (count == 0) {
            fflush(stdout);
            usleep(NAP_US);
        } else if (row_is_due(watch, sample.tick)) {
            print_row(watch, &sample, values);
        }
    }
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct watch watch = {0};
    struct error error;
    int result = prepare(&watch, arguments, &error);
    if (result == 0) {
        catch_signals();
        result = follow(&watch, &error);
    }
    ctrld_free(watch.client);
    fflush(stdout);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "[SIGNAL...]",
    .summary = "Stream a loop's signals",
    .details = "Prints t and the named signals until interrupted: ten aligned rows a second, or\n"
               "every tick with --csv or --json (one object a line). Beside the loop's signals\n"
               "there are tick, missed, latency_ns, compute_ns, mode and guarantee.\n"
               "Lost samples are reported on stderr. Exits with 1 if the daemon goes away.",
    .max_operands = -1,
    .live = true,
    .options =
        {
            {"duration", 0, "S", "stop after S seconds"},
            {"count", 0, "N", "stop after N rows"},
            {"rate", 0, "HZ", "print this many rows a second"},
            {"csv", 0, NULL, "print CSV, with numbers that read back exactly"},
        },
    .run = run,
};
