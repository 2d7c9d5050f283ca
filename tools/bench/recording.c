/* What recording costs: an hour of a rig at 1 kHz is journalled, written, read and exported. */
#include <sys/resource.h>

#include "lib/formats/csv.h"
#include "lib/formats/table.h"
#include "lib/recording/recording.h"
#include "lib/simulation/simulation.h"
#include "tools/bench/bench.h"

#define DURATION 3600 /* s */

struct run {
    struct simulation *simulation;
    FILE *file;
    char path[32];
    int64_t ticks;
};

static long peak_kilobytes(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void print_row(const char *name, const struct run *run, int64_t nanoseconds)
{
    printf("  %-24s %6.2f s  %6.0f ns a tick  peak memory %5.1f MiB\n", name,
           (double)nanoseconds / 1e9, (double)nanoseconds / (double)run->ticks,
           (double)peak_kilobytes() / 1024);
}

static int record(struct run *run, struct error *error)
{
    struct simulation *simulation = run->simulation;
    const struct chain *chain = simulation->chain;
    const struct recording_source source = {chain->rig, {NULL, ""}, "", false, 0};
    CLEANUP(recording_free_at_exit) struct recording *recording = NULL;
    CLEANUP(free_at_exit)
    struct journal_entry *entry = malloc(journal_entry_capacity(chain->model));
    CLEANUP(free_at_exit)
    struct journal_snapshot *snapshot = malloc(journal_snapshot_size(chain, 0));
    if (!entry || !snapshot)
        return FAIL_MEMORY(error);
    TRY(recording_new(fileno(run->file), &source, &recording, error));
    int64_t writing = 0;
    simulation->entry = entry;
    for (int64_t i = 0; i < run->ticks; i++) {
        simulation_step(simulation);
        int64_t start = bench_now();
        recording_add_tick(recording, entry);
        if (journal_snapshot_is_due(chain, simulation->state, 0)) {
            journal_snapshot(snapshot, chain, simulation->state, &simulation->output, NULL, 0);
            recording_add_snapshot(recording, snapshot);
        }
        writing += bench_now() - start;
    }
    simulation->entry = NULL;
    TRY(recording_finish(recording, error));
    printf("%d signals for %d s: %.0f bytes a tick\n", signals_count(chain->model), DURATION,
           (double)lseek(fileno(run->file), 0, SEEK_END) / (double)run->ticks);
    print_row("write", run, writing);
    return 0;
}

static void journal(const struct run *run)
{
    const struct simulation *simulation = run->simulation;
    const struct chain *chain = simulation->chain;
    const struct controller_result result = {.status = CONTROLLER_DONE};
    CLEANUP(free_at_exit)
    struct journal_entry *entry = malloc(journal_entry_capacity(chain->model));
    int64_t start = bench_now();
    for (int64_t i = 0; entry && i < run->ticks; i++) {
        journal_begin(entry, chain, simulation->state, &simulation->input);
        journal_end(entry, chain, simulation->state, &result, &simulation->output,
                    simulation->truth);
        bench_keep(entry);
    }
    print_row("journal (in the tick)", run, bench_now() - start);
}

static int read_back(const struct run *run, const char *name, FILE *csv, struct error *error)
{
    int64_t start = bench_now();
    CLEANUP(table_free_at_exit) struct table *table = NULL;
    TRY(table_open(run->path, &table, error));
    int item;
    while ((item = table_next(table, error)) > 0)
        if (item == TABLE_ROW && csv)
            csv_write_row(csv, table->row, table->column_count);
    print_row(name, run, bench_now() - start);
    return item;
}

static int measure(const char *path, struct error *error)
{
    /* Noise keeps every signal moving, so that none compresses to nothing. */
    static const char *const sets[] = {"rate=1000", "safety.filter=off",
                                       "excitation={signal: noise, amplitude: 0.5}"};
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = NULL;
    CLEANUP(fclose_at_exit) FILE *file = tmpfile();
    CLEANUP(fclose_at_exit) FILE *nowhere = fopen("/dev/null", "we");
    if (!file || !nowhere)
        return FAIL(error, -EIO, "cannot open a scratch file: %m");
    TRY(rig_load(path, sets, LENGTH(sets), &rig, error));
    TRY(chain_new(rig, &chain, error));
    TRY(simulation_new(rig, chain, 0, &simulation, error));
    struct run run = {.simulation = simulation, .file = file, .ticks = DURATION * 1000L};
    snprintf(run.path, sizeof run.path, "/proc/self/fd/%d", fileno(file));
    TRY(record(&run, error));
    journal(&run);
    TRY(read_back(&run, "read", NULL, error));
    return read_back(&run, "export", nowhere, error);
}

int main(int argc, char **argv)
{
    struct error error = {.cause = "usage: bench_recording RIG"};
    if (argc == 2 && measure(argv[1], &error) == 0)
        return 0;
    fprintf(stderr, "%s\n", error_text(&error, (char[ERROR_TEXT_SIZE]){0}));
    return 1;
}
