#include "lib/fitting/logs.h"

#include <float.h>
#include <inttypes.h>

#include "lib/base/random.h"
#include "lib/fitting/notes.h"
#include "lib/formats/table.h"

#define INTERVALS_KEPT 8192

struct reading {
    int time; /* columns; -1 for none */
    int episode;
    int signals[MAX_SIGNALS];
    int signal_count;
    double period;

    int64_t rows;
    int64_t incomplete;
    int64_t unordered;
    int64_t present[MAX_SIGNALS];
    double origin;
    double last_episode;
    double last[LOG_VALUES + MAX_SIGNALS];
    bool last_whole;

    int64_t interval_count;
    double intervals[INTERVALS_KEPT]; /* a uniform sample of them */
    struct random random;
};

static int find_time(struct reading *reading, const struct table *table,
                     const struct columns *columns, struct error *error)
{
    reading->time = table->time_column;
    reading->period = columns->period;
    if (columns->time) {
        TRY(reading->time = table_find(table, columns->time, error));
        const char *unit = table->columns[reading->time].unit;
        if (unit[0] && strcmp(unit, "s") != 0)
            return FAIL_WITH(error, -EINVAL, "name that column 'time', and it is converted",
                             "--time takes seconds, and %s has '%s' in '%s'", table->path,
                             columns->time, unit);
    }
    if (reading->time < 0 && columns->period == 0)
        return FAIL_WITH(error, -EINVAL,
                         "name it with --time, or give the time between rows with --period",
                         "%s has no column of time, such as 't' or 'time'", table->path);
    return 0;
}

static int find_signals(struct reading *reading, const struct table *table,
                        const struct columns *columns, struct koopman_signals *signals,
                        struct error *error)
{
    struct error ignored;
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    table_rig(table, NULL, 0, &rig, &ignored);
    reading->episode = table_find(table, "episode", &ignored);
    reading->signal_count = signals->state_count + signals->input_count;
    for (int i = 0; i < reading->signal_count; i++) {
        struct koopman_signal *signal = &signals->all[i];
        TRY(reading->signals[i] = table_find(table, columns->signals[i], error));
        const char *unit = table->columns[reading->signals[i]].unit;
        if (unit[0] && signal->unit[0] && strncmp(unit, signal->unit, MAX_NAME - 1) != 0)
            return FAIL_WITH(error, -EINVAL, "convert one of them",
                             "%s has '%s' in '%s', and an earlier log has it in '%s'", table->path,
                             columns->signals[i], unit, signal->unit);
        if (unit[0])
            snprintf(signal->unit, sizeof signal->unit, "%s", unit);
        int state = rig ? model_find(rig->model, KIND_STATE, columns->signals[i], &ignored) : -1;
        signal->periodic |=
            state >= 0 && i < signals->state_count && rig->model->states[state].periodic;
    }
    return 0;
}

static void keep_interval(struct reading *reading, double interval)
{
    uint64_t place = reading->interval_count++;
    if (place >= INTERVALS_KEPT)
        place = random_bits(&reading->random) % (place + 1);
    if (place < INTERVALS_KEPT)
        reading->intervals[place] = interval;
}

static void take_row(struct reading *reading, const double *cells, struct spool *spool)
{
    double row[LOG_VALUES + MAX_SIGNALS];
    double time =
        reading->time < 0 ? (double)reading->rows * reading->period : cells[reading->time];
    double episode = reading->episode < 0 ? 0 : cells[reading->episode];
    if (reading->rows == 0 || !isfinite(reading->origin))
        reading->origin = time;
    row[LOG_TIME] = time - reading->origin;
    bool whole = isfinite(row[LOG_TIME]);
    bool repeats = reading->rows > 0 && row[LOG_TIME] == reading->last[LOG_TIME];
    for (int i = 0; i < reading->signal_count; i++) {
        double value = row[LOG_VALUES + i] = cells[reading->signals[i]];
        reading->present[i] += isfinite(value) != 0;
        whole &= isfinite(value) != 0;
        repeats &= value == reading->last[LOG_VALUES + i];
    }
    if (repeats)
        return;
    double interval = row[LOG_TIME] - reading->last[LOG_TIME];
    if (reading->rows > 0 && interval > 0)
        keep_interval(reading, interval);
    reading->unordered += reading->rows > 0 && interval <= 0;
    reading->incomplete += !whole;
    reading->rows++;
    row[LOG_FOLLOWS] =
        reading->last_whole && interval > 0 && !islessgreater(episode, reading->last_episode);
    if (whole)
        spool_append(spool, row);
    copy_values(reading->last, row, spool->width);
    reading->last_whole = whole;
    reading->last_episode = episode;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Jitter is judged by the short intervals, which no lost sample lengthens. */
static void measure_timing(struct reading *reading, struct log *log)
{
    double *intervals = reading->intervals;
    int count = (int)lesser((double)reading->interval_count, INTERVALS_KEPT);
    qsort(intervals, count, sizeof *intervals, ascending);
    double median = intervals[(count - 1) / 2];
    log->gap = 1.5 * median + (median - intervals[count / 20]);
    while (intervals[count - 1] > log->gap)
        count--;
    for (int i = 0; i < count; i++)
        log->interval += intervals[i] / count;
    log->jitter = (intervals[count - 1 - count / 20] - intervals[count / 20]) / median;
}

static int judge(const struct reading *reading, const struct table *table, json_t *notes,
                 struct error *error)
{
    for (int i = 0; i < reading->signal_count; i++)
        if (2 * reading->present[i] <= reading->rows)
            return FAIL_WITH(error, -EINVAL, "give every signal a value in every row",
                             "%s has a number for '%s' in only %" PRId64 " of %" PRId64 " rows",
                             table->path, table->columns[reading->signals[i]].name,
                             reading->present[i], reading->rows);
    if (reading->rows < 2)
        return FAIL(error, -EINVAL, "%s has fewer than two rows", table->path);
    if (5 * reading->unordered > reading->rows || reading->interval_count == 0)
        return FAIL_WITH(error, -EINVAL, "sort the rows by time, and write it with enough digits",
                         "in %s the time stands still or goes back in %" PRId64 " of %" PRId64
                         " rows",
                         table->path, reading->unordered, reading->rows);
    if (reading->incomplete)
        NOTE(notes, "%s: left out %" PRId64 " rows that lack a value", table->path,
             reading->incomplete);
    if (reading->time < 0)
        NOTE(notes, "%s has no column of time: its rows are taken to be %g s apart", table->path,
             reading->period);
    if (table->cut)
        NOTE(notes, "%s is cut short, and was read as far as it is whole", table->path);
    return 0;
}

int logs_read(struct logs *logs, const char *const *paths, int count, const struct columns *columns,
              struct koopman_signals *signals, json_t *notes, struct error *error)
{
    TRY(spool_open(&logs->spool, LOG_VALUES + signals->state_count + signals->input_count, error));
    logs->count = count;
    logs->files = calloc(count, sizeof *logs->files);
    if (!logs->files)
        return FAIL_MEMORY(error);
    for (int i = 0; i < count; i++) {
        CLEANUP(table_free_at_exit) struct table *table = NULL;
        struct reading reading = {0};
        TRY(table_open(paths[i], &table, error));
        TRY(find_signals(&reading, table, columns, signals, error));
        TRY(find_time(&reading, table, columns, error));
        for (int item; (item = table_next(table, error)) != TABLE_END;) {
            TRY(item);
            if (item == TABLE_ROW)
                take_row(&reading, table->row, &logs->spool);
        }
        TRY(judge(&reading, table, notes, error));
        logs->files[i] = (struct log){.path = paths[i], .end = logs->spool.count};
        measure_timing(&reading, &logs->files[i]);
    }
    return spool_check(&logs->spool, error);
}

void logs_close(struct logs *logs)
{
    spool_close(&logs->spool);
    free(logs->files);
}

static double rounded(double value, int digits)
{
    char text[32];
    snprintf(text, sizeof text, "%.*e", digits - 1, value);
    return strtod(text, NULL);
}

double logs_period(const struct logs *logs)
{
    const struct log *slowest = logs->files;
    for (int i = 1; i < logs->count; i++)
        if (logs->files[i].interval > slowest->interval)
            slowest = &logs->files[i];
    double period = slowest->interval;
    /* Stamps with any jitter come from a real clock, which may also be a little fast or slow. */
    double tolerance =
        period * (slowest->jitter > 1e-6 ? clamp(slowest->jitter / 4, 4e-4, 4e-3) : 1e-7);
    for (int digits = 1; digits < DBL_DIG; digits++) {
        if (fabs(1 / rounded(1 / period, digits) - period) <= tolerance)
            return 1 / rounded(1 / period, digits);
        if (fabs(rounded(period, digits) - period) <= tolerance)
            return rounded(period, digits);
    }
    return period;
}
