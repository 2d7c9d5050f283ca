#include "lib/fitting/prediction.h"

static void run_from(struct koopman *model, const struct series *series, const double *row,
                     int steps, struct watcher *watcher, struct errors *errors)
{
    int n = model->signals.state_count;
    const double *start = row + SAMPLE_VALUES;
    bool lifted = model->linear && model->term_count > 0;
    double history[KOOPMAN_MAX_HISTORY];
    double state[KOOPMAN_MAX_HISTORY + KOOPMAN_MAX_TERMS];
    series_history(series, model, row, lifted ? history : state);
    if (lifted)
        koopman_lift(model, history, state);
    for (int step = 1; step <= steps; step++) {
        if (lifted)
            koopman_step_lifted(model, state, row + SAMPLE_VALUES + n);
        else
            koopman_step(model, state, row + SAMPLE_VALUES + n, state);
        row += series->spool.width;
        if (watcher)
            watcher->see(watcher, row, state);
    }
    errors->starts++;
    for (int i = 0; i < n; i++) {
        double truth = row[SAMPLE_VALUES + i];
        double offset = truth - errors->mean[i];
        errors->model[i] += (state[i] - truth) * (state[i] - truth);
        errors->held[i] += (start[i] - truth) * (start[i] - truth);
        errors->mean[i] += offset / (double)errors->starts;
        errors->spread[i] += offset * (truth - errors->mean[i]);
    }
}

void prediction_run(struct koopman *model, struct series *series, int fold,
                    const struct trial *trial, struct watcher *watcher, struct errors *errors)
{
    int64_t stride = watcher ? trial->steps : series->spool.count / trial->starts + 1;
    for (int64_t sample = 0; sample + trial->steps < series->spool.count;) {
        bool leaves =
            !series->interleaved && sample % series->block + trial->steps >= series->block;
        if (fold != ALL_FOLDS && (series_fold(series, sample) != fold || leaves)) {
            sample = (sample / series->block + 1) * series->block;
            continue;
        }
        const double *row = series_window(series, sample, trial->delays, trial->steps);
        if (!row || row[SAMPLE_TIME] < trial->skip - 1e-6 * series->signals.period) {
            sample++;
            continue;
        }
        run_from(model, series, row, trial->steps, watcher, errors);
        sample += stride;
    }
}

double prediction_rmse(const struct errors *errors, int state)
{
    double rmse = sqrt(errors->model[state] / (double)errors->starts);
    return isnan(rmse) ? INFINITY : rmse;
}

/* The mean of a few starts close together is no guess that anybody could have made. */
#define STARTS_FOR_A_MEAN 30

double prediction_naive_rmse(const struct errors *errors, int state)
{
    double spread = errors->starts >= STARTS_FOR_A_MEAN ? errors->spread[state] : INFINITY;
    return sqrt(lesser(errors->held[state], spread) / (double)errors->starts);
}
