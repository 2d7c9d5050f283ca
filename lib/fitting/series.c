#include "lib/fitting/series.h"

#include "lib/fitting/notes.h"

#define EVEN_JITTER 0.2 /* up to this share of an interval, jitter is the time stamps' alone */
#define EVEN_RATIO 5e-3 /* how near a whole number of intervals a period then has to be */
#define MAX_MAGNITUDE 1e30

static const double turn_sizes[] = {2 * M_PI, 360};

/* What shows that a state wraps. */
struct evidence {
    double low;
    double high;
    double sine;
    double cosine;
    int64_t leaps[LENGTH(turn_sizes)];  /* changes of nearly a turn */
    int64_t halves[LENGTH(turn_sizes)]; /* and of about half of one, which would be ambiguous */
};

static void gather_evidence(struct logs *logs, int states, struct evidence *all)
{
    double last[MAX_STATES] = {0};
    double last_time = 0;
    const struct log *log = logs->files;
    for (int i = 0; i < states; i++)
        all[i] = (struct evidence){.low = INFINITY, .high = -INFINITY};
    for (int64_t k = 0; k < logs->spool.count; k++) {
        while (k == log->end)
            log++;
        const double *row = spool_rows(&logs->spool, k, 1);
        bool follows = row[LOG_FOLLOWS] != 0 && row[LOG_TIME] - last_time <= log->gap;
        last_time = row[LOG_TIME];
        for (int i = 0; i < states; i++) {
            double value = row[LOG_VALUES + i];
            all[i].low = lesser(all[i].low, value);
            all[i].high = greater(all[i].high, value);
            all[i].sine += sin(value);
            all[i].cosine += cos(value);
            for (int j = 0; follows && j < LENGTH(turn_sizes); j++) {
                double share = fabs(value - last[i]) / turn_sizes[j];
                all[i].leaps[j] += share > 0.75;
                all[i].halves[j] += share > 0.25 && share <= 0.75;
            }
            last[i] = value;
        }
    }
}

/* The span at which a state starts over, or 0. */
static double find_turn(const struct evidence *evidence)
{
    for (int j = 0; j < LENGTH(turn_sizes); j++) {
        double half = turn_sizes[j] * 0.5001;
        bool within = (evidence->low >= -half && evidence->high <= half) ||
                      (evidence->low >= 0 && evidence->high <= 2 * half);
        if (within && evidence->leaps[j] > 10 * evidence->halves[j])
            return turn_sizes[j];
    }
    return 0;
}

struct resampler {
    struct series *series;
    double turn[MAX_STATES];
    double last[MAX_SIGNALS];                    /* the last row, unwrapped */
    double last_time;                            /* s from the start of the stretch */
    double start;                                /* of the stretch */
    double pending[SAMPLE_VALUES + MAX_SIGNALS]; /* a sample whose inputs are being averaged */
};

static void find_angles(struct resampler *resampler, struct logs *logs, const struct series *like,
                        json_t *notes)
{
    struct series *series = resampler->series;
    struct evidence evidence[MAX_STATES];
    gather_evidence(logs, series->signals.state_count, evidence);
    for (int i = 0; i < series->signals.state_count; i++) {
        struct koopman_signal *signal = &series->signals.all[i];
        double turn = find_turn(&evidence[i]);
        if (turn > 0 && !signal->periodic)
            NOTE(notes, "'%s' starts over every %.5g, so it was unwrapped as an angle",
                 signal->name, turn);
        signal->periodic |= turn == 2 * M_PI;
        resampler->turn[i] = signal->periodic ? 2 * M_PI : turn;
        double middle = (evidence[i].low + evidence[i].high) / 2;
        double mean = atan2(evidence[i].sine, evidence[i].cosine);
        series->centre[i] = like ? like->centre[i] : middle + wrap_angle(mean - middle);
    }
}

static void emit(struct resampler *resampler)
{
    struct series *series = resampler->series;
    const double *sample = resampler->pending;
    spool_append(&series->spool, sample);
    series->longest = (int64_t)greater((double)series->longest, sample[SAMPLE_AGE] + 1);
    for (int i = 0; i < series->spool.width - SAMPLE_VALUES; i++) {
        struct koopman_signal *signal = &series->signals.all[i];
        double value = sample[SAMPLE_VALUES + i];
        bool first = series->spool.count == 1;
        signal->low = first ? value : lesser(signal->low, value);
        signal->high = first ? value : greater(signal->high, value);
        signal->mean += (value - signal->mean) / (double)series->spool.count;
    }
}

static void begin_stretch(struct resampler *resampler, const double *row)
{
    struct series *series = resampler->series;
    int count = series->spool.width - SAMPLE_VALUES;
    copy_values(resampler->last, row + LOG_VALUES, count);
    for (int i = 0; i < series->signals.state_count; i++)
        if (series->signals.all[i].periodic)
            resampler->last[i] -=
                2 * M_PI * rint((resampler->last[i] - series->centre[i]) / (2 * M_PI));
    resampler->start = resampler->pending[SAMPLE_TIME] = row[LOG_TIME];
    resampler->last_time = resampler->pending[SAMPLE_AGE] = 0;
    copy_values(resampler->pending + SAMPLE_VALUES, resampler->last, count);
    series->stretches++;
}

/* Goes on to a row at `time`: the states in a straight line, the inputs held. */
static void advance(struct resampler *resampler, const double *row, double time)
{
    struct series *series = resampler->series;
    int n = series->signals.state_count;
    int count = series->spool.width - SAMPLE_VALUES;
    double period = series->signals.period;
    double *last = resampler->last;
    double *sample = resampler->pending + SAMPLE_VALUES;
    double now[MAX_SIGNALS];
    copy_values(now, row + LOG_VALUES, count);
    for (int i = 0; i < n; i++)
        if (resampler->turn[i] > 0)
            now[i] -= resampler->turn[i] * rint((now[i] - last[i]) / resampler->turn[i]);

    for (double from = resampler->last_time; from < time;) {
        double begun = resampler->pending[SAMPLE_AGE] * period;
        double due = begun + period;
        bool on_row = fabs(due - time) <= 1e-6 * period;
        double until = on_row ? time : lesser(due, time);
        for (int i = n; i < count; i++)
            sample[i] += (last[i] - sample[i]) * (until - from) / (until - begun);
        if (!on_row && due > time)
            break;
        emit(resampler);
        double rest = (time - until) / (time - resampler->last_time);
        for (int i = 0; i < n; i++) {
            double value = now[i] - rest * (now[i] - last[i]);
            series->pace[i] = greater(series->pace[i], fabs(value - sample[i]));
            sample[i] = value;
        }
        copy_values(sample + n, (on_row ? now : last) + n, count - n);
        resampler->pending[SAMPLE_AGE]++;
        resampler->pending[SAMPLE_TIME] = resampler->start + due;
        from = until;
    }
    copy_values(last, now, count);
    resampler->last_time = time;
}

static int resample(struct resampler *resampler, struct logs *logs, int index, json_t *notes,
                    struct error *error)
{
    const struct log *log = &logs->files[index];
    double period = resampler->series->signals.period;
    double ratio = period / log->interval;
    if (ratio < LEAST_RATIO)
        return FAIL_WITH(error, -EINVAL, "give a --period at least as long",
                         "%s has a sample every %g s, too few for a period of %g s", log->path,
                         log->interval, period);
    bool even = log->jitter <= EVEN_JITTER && fabs(ratio / rint(ratio) - 1) <= EVEN_RATIO;
    int64_t first = index > 0 ? log[-1].end : 0;
    int64_t begun = first;
    double last_time = 0;
    int breaks = 0;
    for (int64_t k = first; k < log->end; k++) {
        const double *row = spool_rows(&logs->spool, k, 1);
        double interval = row[LOG_TIME] - last_time;
        last_time = row[LOG_TIME];
        if (row[LOG_FOLLOWS] != 0 && interval <= log->gap) {
            advance(resampler, row,
                    even ? (double)(k - begun) * period / rint(ratio)
                         : row[LOG_TIME] - resampler->start);
            continue;
        }
        if (k > first) {
            emit(resampler);
            breaks++;
        }
        begin_stretch(resampler, row);
        begun = k;
    }
    if (log->end > first)
        emit(resampler);
    if (breaks)
        NOTE(notes, "%s: split at %d gaps or fresh starts", log->path, breaks);
    if (!even)
        NOTE(notes, "%s: interpolated from intervals of about %.3g s to a period of %g s",
             log->path, log->interval, period);
    return 0;
}

int series_resample(struct series *series, struct logs *logs, const struct koopman_signals *signals,
                    const struct series *like, json_t *notes, struct error *error)
{
    struct resampler resampler = {.series = series};
    int signal_count = signals->state_count + signals->input_count;
    series->signals = *signals;
    find_angles(&resampler, logs, like, notes);
    TRY(spool_open(&series->spool, SAMPLE_VALUES + signal_count, error));
    for (int i = 0; i < logs->count; i++)
        TRY(resample(&resampler, logs, i, notes, error));
    series->block = 1;
    for (int i = 0; i < signal_count; i++) {
        const struct koopman_signal *signal = &series->signals.all[i];
        if (!(greater(-signal->low, signal->high) <= MAX_MAGNITUDE))
            return FAIL_WITH(error, -EINVAL, "empty the cells that are no measurements",
                             "'%s' goes beyond %g", signal->name, MAX_MAGNITUDE);
    }
    TRY(spool_check(&logs->spool, error));
    return spool_check(&series->spool, error);
}

void series_close(struct series *series)
{
    spool_close(&series->spool);
}

const double *series_window(struct series *series, int64_t sample, int delays, int steps)
{
    int width = series->spool.width;
    if (sample < delays - 1 || sample + steps >= series->spool.count)
        return NULL;
    const double *row =
        spool_rows(&series->spool, sample - (delays - 1), delays + steps) + (delays - 1) * width;
    return row[steps * width + SAMPLE_AGE] >= delays - 1 + steps ? row : NULL;
}

void series_history(const struct series *series, const struct koopman *model, const double *row,
                    double *history)
{
    int width = series->spool.width;
    for (int lag = 0; lag < model->delays; lag++)
        copy_values(history + koopman_column(model, 0, lag), row - lag * width + SAMPLE_VALUES,
                    lag ? width - SAMPLE_VALUES : model->signals.state_count);
}
