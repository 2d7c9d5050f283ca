#include "lib/fitting/richness.h"

#include <inttypes.h>

#include "lib/fitting/notes.h"

#define DETERMINED 1e-4 /* of an input's spread: what rounding in a log may leave over */
#define BARELY_FREE 0.02
#define LOPSIDED 0.1
#define CHANCE 4 /* times the error that as many columns of noise would remove */
#define REMEDY "log again with noise or a chirp added to it, as a rig's 'excitation' does"

int richness_check_ranges(const struct series *series, struct error *error)
{
    const struct koopman_signals *signals = &series->signals;
    int count = signals->state_count + signals->input_count;
    int64_t pairs = series->spool.count - series->stretches;
    int least = 4 * (count + 2);
    if (pairs < least)
        return FAIL_WITH(error, -EDOM, "log for longer",
                         "the logs hold %" PRId64 " steps of %g s, and a fit needs at least %d",
                         pairs, signals->period, least);
    for (int i = 0; i < count; i++) {
        const struct koopman_signal *signal = &signals->all[i];
        if (signal->high - signal->low > 1e-12 * fabs(signal->high) + 1e-100)
            continue;
        if (i < signals->state_count)
            return FAIL_WITH(error, -EDOM, "check its sensor, or leave it out",
                             "the state '%s' is constant at %g", signal->name, signal->high);
        return FAIL_WITH(error, -EDOM, REMEDY,
                         "the input '%s' is constant at %g, so the logs cannot show what it does",
                         signal->name, signal->high);
    }
    return 0;
}

/* The constant, and the signals from `first` to before `last` but `except`, at the newest `lags`.
 */
static struct subset columns_of(const struct regression *regression, int first, int last,
                                int except, int lags)
{
    struct subset subset = {1, {regression->constant}};
    for (int lag = 0; lag < lags; lag++)
        for (int i = first; i < last; i++)
            if (i != except)
                subset.columns[subset.count++] = koopman_column(regression->model, i, lag);
    return subset;
}

static int check_freedom(const struct regression *regression, int input, json_t *notes,
                         struct error *error)
{
    const struct koopman *model = regression->model;
    const char *name = model->signals.all[input].name;
    int n = model->signals.state_count;
    int count = n + model->signals.input_count;
    int column = koopman_column(model, input, 0);
    double share;
    struct subset subset = columns_of(regression, n, count, input, 1);
    TRY(regression_unexplained(regression, &subset, column, &share, error));
    if (share < DETERMINED)
        return FAIL_WITH(error, -EDOM, "excite each input on its own, or leave one out",
                         "the input '%s' moves in step with the other inputs, so the logs cannot "
                         "tell their effects apart",
                         name);
    subset = columns_of(regression, 0, count, input, 1);
    TRY(regression_unexplained(regression, &subset, column, &share, error));
    if (share < DETERMINED)
        return FAIL_WITH(error, -EDOM, REMEDY,
                         "the input '%s' is pure feedback: the states determine it, so the logs "
                         "cannot tell the plant from its controller",
                         name);
    if (share < BARELY_FREE) {
        NOTE(notes, "poor excitation: feedback from the states explains all but %.2g%% of '%s'",
             100 * share, name);
        return 0;
    }

    /* A controller with memory. A smooth excitation follows from the past too, but from its own. */
    double alone;
    struct subset own = {1, {regression->constant}};
    subset = columns_of(regression, 0, count, input, model->delays);
    for (int lag = 1; lag < model->delays; lag++)
        own.columns[own.count++] = subset.columns[subset.count++] =
            koopman_column(model, input, lag);
    TRY(regression_unexplained(regression, &subset, column, &share, error));
    TRY(regression_unexplained(regression, &own, column, &alone, error));
    if (share < DETERMINED && alone > BARELY_FREE && share < DETERMINED * alone)
        return FAIL_WITH(
            error, -EDOM, REMEDY,
            "the input '%s' is pure feedback: the last %d samples determine it, so the "
            "logs cannot tell the plant from its controller",
            name, model->delays);
    if (share < DETERMINED * DETERMINED * 100)
        NOTE(notes,
             "poor excitation: the last %d samples determine '%s', as with pure feedback or a few "
             "sines, so the model may hold only for inputs like these",
             model->delays, name);
    return 0;
}

int richness_check_inputs(const struct regression *regression, json_t *notes, struct error *error)
{
    const struct koopman_signals *signals = &regression->model->signals;
    for (int i = signals->state_count; i < signals->state_count + signals->input_count; i++)
        TRY(check_freedom(regression, i, notes, error));
    return 0;
}

bool richness_is_lopsided(const struct regression *regression)
{
    const struct koopman *model = regression->model;
    for (int j = model->history_size; j < regression->constant; j++)
        for (int fold = 0; fold < FOLDS; fold++)
            if (regression_spread(regression, fold, j) < LOPSIDED * regression->spread[j])
                return true;
    return false;
}

static int check_effect(const struct regression *regression, int input, json_t *notes,
                        struct error *error)
{
    const struct koopman *model = regression->model;
    int count = model->signals.state_count + model->signals.input_count;
    struct subset with = columns_of(regression, 0, count, -1, model->delays);
    struct subset without = columns_of(regression, 0, count, input, model->delays);
    for (int i = 0; i < model->signals.state_count; i++) {
        double less;
        double more;
        TRY(regression_unexplained(regression, &with, model->width + i, &less, error));
        TRY(regression_unexplained(regression, &without, model->width + i, &more, error));
        if (more * more >
            less * less * (1 + CHANCE * (model->delays + 1.0) / (double)regression->samples))
            return 0;
    }
    NOTE(notes, "the input '%s' shows no effect on any state, with delays: %d",
         model->signals.all[input].name, model->delays);
    return 0;
}

int richness_note_effects(const struct regression *regression, json_t *notes, struct error *error)
{
    const struct koopman *model = regression->model;
    for (int j = 0; j < model->signals.input_count && model->term_count == 0; j++)
        TRY(check_effect(regression, model->signals.state_count + j, notes, error));
    return 0;
}
