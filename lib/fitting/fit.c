#include "lib/fitting/fit.h"

#include "lib/fitting/modes.h"
#include "lib/fitting/notes.h"
#include "lib/fitting/richness.h"

#define PILOT_DELAYS 4
#define USUAL_STEPS 50
#define LONGEST_STEPS 400 /* unless the user asks */
#define INTERLEAVED_BLOCK 4
#define LEAST_STEPS 5
#define MOST_DOUBLINGS 3 /* of an error along an unstable mode, even if the user asks */
#define VALIDATION_STEPS 2000000
#define TERMS_A_STEP 20 /* that take about as long as the rest of a step */
#define USELESS 0.9     /* of the error with no model */
#define HARMFUL 1.5

/* The folds take turns, as often as leaves room for runs of `steps` within each. */
static void set_blocks(struct series *series, int steps)
{
    int64_t rounds = (int64_t)clamp((double)series->spool.count / (FOLDS * 10.0 * steps), 1, 4);
    series->block =
        series->interleaved ? INTERLEAVED_BLOCK : (series->spool.count - 1) / (FOLDS * rounds) + 1;
}

/* Whether the states barely move in so many steps, so that any model would look good. */
static bool is_short(struct koopman *pilot, struct series *series, int steps)
{
    struct errors errors = {0};
    prediction_run(pilot, series, ALL_FOLDS, &(struct trial){steps, pilot->delays, 0, 500}, NULL,
                   &errors);
    for (int i = 0; i < series->signals.state_count; i++)
        if (errors.held[i] >= 0.1 * errors.spread[i])
            return false;
    return true;
}

/* A small linear model shows whether the inputs are free, and how far ahead one can predict. */
static int run_pilot(struct fit *fit, const struct wishes *wishes, int steps, json_t *notes,
                     struct error *error)
{
    struct series *series = fit->series;
    json_auto_t *none = json_array();
    CLEANUP(koopman_free_at_exit) struct koopman *pilot = NULL;
    CLEANUP(regression_close) struct regression regression = {0};
    struct design design = {
        .delays = (int)lesser(PILOT_DELAYS, search_most_delays(series, &(struct wishes){0}))};
    TRY(koopman_new(&series->signals, design.delays, none, &pilot, error));
    series->block = (series->spool.count - 1) / FOLDS + 1;
    TRY(regression_gather(&regression, pilot, series, 1, false, error));
    TRY(richness_check_inputs(&regression, notes, error));
    series->interleaved = richness_is_lopsided(&regression);
    if (series->interleaved)
        NOTE(notes, "poor excitation: an input moves in only a quarter of the logs, so scattered "
                    "samples were held out, which is a weak test: validate on another log");

    struct subset subset;
    double radius;
    design.ridge = 1e-6;
    search_columns(series, &regression, false, &subset);
    TRY(regression_choose(&regression, &subset, 0, error));
    TRY(search_fit(&regression, &subset, &design, ALL_FOLDS, pilot, error));
    TRY(modes_radius(pilot, false, &radius, error));
    double room = lesser((double)(series->longest - search_most_delays(series, wishes)),
                         (double)series->spool.count / FOLDS) /
                  3;
    double doubling = radius > 1 ? greater(M_LN2 / log(radius), LEAST_STEPS) : INFINITY;
    int wanted = steps ?: USUAL_STEPS;
    while (!steps && wanted < lesser(lesser(room, doubling), LONGEST_STEPS) &&
           is_short(pilot, series, wanted))
        wanted *= 2;
    fit->steps = (int)clamp(lesser(room, doubling), 1, wanted);
    fit->search_steps =
        steps ? (int)clamp(lesser(room, MOST_DOUBLINGS * doubling), 1, wanted) : fit->steps;
    return 0;
}

static void note_rank(const struct fit *fit, const struct subset *all, json_t *notes)
{
    char names[400] = "";
    for (int i = 0, kept = 0; i < all->count; i++) {
        char room[KOOPMAN_LABEL_SIZE];
        size_t used = strlen(names);
        if (kept < fit->subset.count && fit->subset.columns[kept] == all->columns[i])
            kept++;
        else if (used < sizeof names - 100)
            snprintf(names + used, sizeof names - used, "%s%.80s", used ? ", " : "",
                     koopman_label(fit->model, all->columns[i], room));
    }
    if (names[0])
        NOTE(notes,
             "rank %d of %d: in these logs the other columns determine %s, which got no weight",
             fit->subset.count, all->count, names);
}

static int note_modes(struct fit *fit, json_t *notes, struct error *error)
{
    struct koopman *model = fit->model;
    int unstable = 0;
    double neutral = 1 + 0.02 / fit->steps;
    /* The last round leaves the model as fitted to all the samples. */
    for (int fold = 0; fold <= ALL_FOLDS; fold++) {
        TRY(search_fit(&fit->regression, &fit->subset, &fit->design, fold, model, error));
        TRY(modes_radius(model, model->linear, &fit->radius, error));
        unstable += fit->radius > (1 + neutral) / 2;
    }
    if (fit->design.mended)
        NOTE(notes, "lifting gave spurious unstable modes, so the terms were made to die away");
    if (fit->radius > neutral)
        NOTE(notes, "an unstable mode doubles in %.3g s at the mean of the data: %s",
             model->signals.period * M_LN2 / log(fit->radius),
             unstable > FOLDS ? "it stays whichever part is held out, but is spurious if the plant "
                                "is stable there"
                              : "it goes when a part is held out, so it is probably spurious");
    return 0;
}

int fit_run(struct fit *fit, struct series *series, const struct wishes *wishes, int steps,
            json_t *notes, struct error *error)
{
    fit->series = series;
    TRY(run_pilot(fit, wishes, steps, notes, error));
    set_blocks(series, (int)greater(steps, fit->steps));
    TRY(search_run(series, wishes, fit->search_steps, &fit->design, error));

    TRY(koopman_new(&series->signals, fit->design.delays, fit->design.terms, &fit->model, error));
    TRY(regression_gather(&fit->regression, fit->model, series, 1, fit->design.lifted, error));
    struct subset all;
    search_columns(series, &fit->regression, true, &all);
    fit->columns = all.count;
    fit->subset = all;
    TRY(regression_choose(&fit->regression, &fit->subset, 0, error));
    note_rank(fit, &all, notes);
    TRY(richness_note_effects(&fit->regression, notes, error));
    return note_modes(fit, notes, error);
}

void fit_close(struct fit *fit)
{
    regression_close(&fit->regression);
    koopman_free(fit->model);
    json_decref(fit->design.terms);
}

int fit_validate(struct fit *fit, struct series *other, int steps, double skip,
                 struct watcher *watcher, struct errors *errors, struct error *error)
{
    int budget = VALIDATION_STEPS / (1 + fit->model->term_count / TERMS_A_STEP);
    struct trial trial = {steps, fit->model->delays, skip, budget / steps + 1};
    *errors = (struct errors){0};
    if (other) {
        prediction_run(fit->model, other, ALL_FOLDS, &trial, watcher, errors);
    } else {
        TRY(search_hold_out(&fit->regression, &fit->subset, &fit->design, fit->model, fit->series,
                            &trial, watcher, errors, error));
        TRY(search_fit(&fit->regression, &fit->subset, &fit->design, ALL_FOLDS, fit->model, error));
    }
    if (errors->starts == 0)
        return FAIL_WITH(error, -EINVAL, "lower --steps, --skip or --delays, or give longer logs",
                         "no %s has the %d samples in a row that %d steps and %d delays take",
                         other ? "validation log" : "held-out quarter of the logs",
                         steps + trial.delays, steps, trial.delays);
    return spool_check(&(other ?: fit->series)->spool, error);
}

int fit_judge(const struct fit *fit, const struct errors *errors, int steps, json_t *notes,
              struct error *error)
{
    const struct koopman_signals *signals = &fit->model->signals;
    double ratios[MAX_STATES] = {0};
    int worst = 0;
    int useless = 0;
    for (int i = 0; i < signals->state_count; i++) {
        /* A state that rests throughout a validation log is no test. */
        double least = 1e-3 * (signals->all[i].high - signals->all[i].low);
        ratios[i] = prediction_rmse(errors, i) / greater(prediction_naive_rmse(errors, i), least);
        useless += ratios[i] > USELESS;
        worst = ratios[i] > ratios[worst] ? i : worst;
    }
    if (2 * useless > signals->state_count || ratios[worst] > HARMFUL)
        return FAIL_WITH(error, -EDOM,
                         "check that these inputs drive these states and that none is missing, "
                         "excite the plant more, or try another --period",
                         "the model does not validate: %d steps ahead its error in '%s' is %.3g, "
                         "and that of a guess with no model is %.3g",
                         steps, signals->all[worst].name, prediction_rmse(errors, worst),
                         prediction_naive_rmse(errors, worst));
    for (int i = 0; i < signals->state_count; i++)
        if (ratios[i] > 0.5)
            NOTE(notes, "'%s' is predicted poorly: its error is %.0f%% of that with no model",
                 signals->all[i].name, 100 * ratios[i]);
    return 0;
}
