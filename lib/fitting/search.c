#include "lib/fitting/search.h"

#include "lib/fitting/dictionary.h"
#include "lib/fitting/modes.h"

#define SEARCH_SAMPLES 20000
#define SEARCH_STEPS 20000 /* of prediction, for each candidate */
#define LEAST_STARTS 100
#define SAMPLES_A_COLUMN 5
#define LONG_HISTORY 64
#define FAIR 0.3 /* a relative error */
#define RIDGE_OF_HISTORY 1e-5
#define MENDED_RADIUS 0.9

/* A relative error that is as good as none: a larger model gains nothing below it. It is more for
 * a model with a history, which cannot be a rig's equations, and for one that is not linear, which
 * has to do without the QP solver. */
#define GOOD_ENOUGH 1e-3
#define FLOOR_OF_HISTORY 2e-3
#define FLOOR_OF_RELIFTING 5e-3

/* Prices, as shares of the error that a larger model has to save. */
#define PRICE_OF_HISTORY 0.1
#define PRICE_OF_DOUBLING 0.01
#define PRICE_OF_RELIFTING 0.1
#define PRICE_OF_TERM 0.004
#define PRICE_OF_SCARCITY 8 /* for as many columns as samples */
#define PRICE_OF_RIDGE 0.02
#define PRICE_OF_FRAGILITY 0.4 /* for less ridge than is usual */

static const int delay_choices[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48};
static const int size_choices[] = {0, 1, 2, 3, 5, 8, 12, 18, 27, 40};
static const double ridge_choices[] = {0, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1};

struct search {
    struct series *series;
    const struct wishes *wishes;
    struct trial trial;
};

int search_most_delays(const struct series *series, const struct wishes *wishes)
{
    if (wishes->delays)
        return wishes->delays;
    int signals = series->signals.state_count + series->signals.input_count;
    int most = 1;
    for (int i = 1; i < LENGTH(delay_choices); i++) {
        int delays = delay_choices[i];
        if (4 * delays <= series->longest && delays * signals <= KOOPMAN_MAX_HISTORY / 2 &&
            SAMPLES_A_COLUMN * delays * signals <= series->spool.count - delays * series->stretches)
            most = delays;
    }
    return most;
}

void search_columns(const struct series *series, const struct regression *regression, bool terms,
                    struct subset *subset)
{
    const struct koopman *model = regression->model;
    int n = model->signals.state_count;
    subset->count = 0;
    subset->columns[subset->count++] = regression->constant;
    for (int lag = 0; lag < model->delays; lag++)
        for (int i = 0; i < n + model->signals.input_count; i++)
            if (lag > 0 || i >= n || !series_turns(series, i))
                subset->columns[subset->count++] = koopman_column(model, i, lag);
    for (int j = regression->constant + 1; terms && j < model->width; j++)
        subset->columns[subset->count++] = j;
}

int64_t search_stride(const struct series *series)
{
    return (series->spool.count - 1) / SEARCH_SAMPLES + 1;
}

int search_fit(const struct regression *regression, const struct subset *subset,
               const struct design *design, int fold, struct koopman *model, struct error *error)
{
    int n = model->signals.state_count;
    int rows = n + (design->lifted && !design->mended ? model->term_count : 0);
    model->linear = design->lifted || model->term_count == 0;
    TRY(regression_solve(regression, fold, subset, design->ridge, 0, rows, model, error));
    if (!design->mended)
        return 0;
    struct subset terms = {0};
    for (int i = 0; i < subset->count; i++)
        if (subset->columns[i] >= regression->constant)
            terms.columns[terms.count++] = subset->columns[i];
    TRY(regression_solve(regression, fold, &terms, design->ridge, n, model->term_count, model,
                         error));
    return modes_damp_terms(model, MENDED_RADIUS, error);
}

int search_hold_out(const struct regression *regression, const struct subset *subset,
                    const struct design *design, struct koopman *model, struct series *series,
                    const struct trial *trial, struct watcher *watcher, struct errors *errors,
                    struct error *error)
{
    *errors = (struct errors){0};
    for (int fold = 0; fold < FOLDS; fold++) {
        TRY(search_fit(regression, subset, design, fold, model, error));
        prediction_run(model, series, fold, trial, watcher, errors);
    }
    return 0;
}

/* Delayed samples all but determine one another. With no ridge they get huge weights that cancel on
 * the logs, and cease to cancel as soon as a controller closes the loop. */
static double usual_ridge(int delays)
{
    return delays > 1 ? RIDGE_OF_HISTORY : 0;
}

static double first_ridge(const struct wishes *wishes, int delays)
{
    return wishes->ridge < 0 ? usual_ridge(delays) : wishes->ridge;
}

static double score_of(const struct design *design, const struct errors *errors, int states,
                       double scarcity)
{
    double terms = (double)json_array_size(design->terms);
    bool relifted = terms > 0 && !design->lifted;
    double least =
        GOOD_ENOUGH + FLOOR_OF_HISTORY * (design->delays > 1) + FLOOR_OF_RELIFTING * relifted;
    double score = 0;
    for (int i = 0; i < states; i++) {
        double naive = prediction_naive_rmse(errors, i);
        double ratio = naive > 0 ? prediction_rmse(errors, i) / naive : 1;
        score += log(lesser(ratio, 1e100) + least) / states;
    }
    return score + PRICE_OF_HISTORY * (design->delays > 1) +
           PRICE_OF_DOUBLING * log2(design->delays) + PRICE_OF_TERM * terms +
           PRICE_OF_RELIFTING * relifted + PRICE_OF_SCARCITY * scarcity +
           PRICE_OF_RIDGE * (design->ridge > usual_ridge(design->delays)) +
           PRICE_OF_FRAGILITY * (design->ridge < usual_ridge(design->delays));
}

static void keep_better(struct design *best, const struct design *design)
{
    if (best->terms && !(design->score < best->score))
        return;
    json_t *old = best->terms;
    *best = *design;
    json_incref(best->terms);
    json_decref(old);
}

static int try_design(const struct search *search, const struct regression *regression,
                      const struct subset *subset, struct design design, struct koopman *model,
                      struct design *best, struct error *error)
{
    struct errors errors;
    TRY(search_hold_out(regression, subset, &design, model, search->series, &search->trial, NULL,
                        &errors, error));
    design.score = score_of(&design, &errors, model->signals.state_count,
                            subset->count / (double)regression->samples);
    keep_better(best, &design);
    return 0;
}

static int try_ridges(const struct search *search, const struct regression *regression,
                      const struct subset *subset, struct design design, struct design *best,
                      struct error *error)
{
    CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
    TRY(koopman_new(&search->series->signals, design.delays, design.terms, &model, error));
    for (int i = 0; i < LENGTH(ridge_choices) && search->wishes->ridge < 0; i++) {
        design.ridge = ridge_choices[i];
        TRY(try_design(search, regression, subset, design, model, best, error));
    }
    return 0;
}

static void design_close(struct design *design)
{
    json_decref(design->terms);
}

/* Tries a dictionary lifted once. Lifting can invent modes that grow faster than any of the step
 * that it stands for: those are mended. */
static int try_lifted(const struct search *search, struct design design, struct design *best,
                      struct error *error)
{
    CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
    CLEANUP(regression_close) struct regression regression = {0};
    CLEANUP(design_close) struct design local = {0};
    struct subset subset;
    TRY(koopman_new(&search->series->signals, design.delays, design.terms, &model, error));
    if (model->terms_use_inputs || model->term_count == 0)
        return 0;
    TRY(regression_gather(&regression, model, search->series, search_stride(search->series), true,
                          error));
    search_columns(search->series, &regression, true, &subset);
    TRY(regression_choose(&regression, &subset, 0, error));
    design.lifted = true;
    TRY(try_design(search, &regression, &subset, design, model, &local, error));
    TRY(try_ridges(search, &regression, &subset, design, &local, error));

    double own;
    double lifted;
    design.ridge = local.ridge;
    TRY(search_fit(&regression, &subset, &design, ALL_FOLDS, model, error));
    TRY(modes_radius(model, false, &own, error));
    TRY(modes_radius(model, true, &lifted, error));
    if (lifted <= greater(own, 1) + 0.1 / search->trial.steps) {
        keep_better(best, &local);
        return 0;
    }
    design.mended = true;
    TRY(try_design(search, &regression, &subset, design, model, best, error));
    return try_ridges(search, &regression, &subset, design, best, error);
}

/* The terms among the subset's columns. */
static json_t *terms_of(const struct regression *regression, const struct subset *subset)
{
    json_t *terms = json_array();
    for (int i = 0; i < subset->count; i++)
        if (subset->columns[i] > regression->constant)
            json_array_append(terms, json_array_get(regression->model->terms,
                                                    subset->columns[i] - regression->constant - 1));
    return terms;
}

/* Tries the first few of the terms that follow the `given` columns, then more of them. */
static int try_sizes(const struct search *search, const struct regression *regression,
                     struct subset *subset, int given, struct design *best, struct error *error)
{
    const struct wishes *wishes = search->wishes;
    CLEANUP(design_close) struct design local = {0};
    int total = subset->count;
    int best_count = given;
    for (int i = 0; i < LENGTH(size_choices) && (i == 0 || subset->count < total); i++) {
        subset->count = (int)lesser(given + size_choices[i], total);
        json_auto_t *terms =
            wishes->terms ? json_incref(wishes->terms) : terms_of(regression, subset);
        struct design design = {.delays = regression->model->delays,
                                .terms = terms,
                                .ridge = first_ridge(wishes, regression->model->delays)};
        CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
        TRY(koopman_new(&search->series->signals, design.delays, terms, &model, error));
        TRY(try_design(search, regression, subset, design, model, &local, error));
        if (local.terms == terms)
            best_count = subset->count;
        if (model->linear)
            keep_better(best, &local);
    }
    subset->count = best_count;
    TRY(try_ridges(search, regression, subset, local, &local, error));
    if (wishes->form == FORM_LINEAR && json_array_size(local.terms) > 0)
        return try_lifted(search, local, best, error);
    keep_better(best, &local);
    return 0;
}

static int try_delays(const struct search *search, int delays, struct design *best,
                      struct error *error)
{
    const struct wishes *wishes = search->wishes;
    struct series *series = search->series;
    json_auto_t *offered = wishes->terms ? json_incref(wishes->terms) : json_array();
    CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
    CLEANUP(regression_close) struct regression regression = {0};
    if (!wishes->terms)
        dictionary_offer(series, delays, wishes->form != FORM_LINEAR, offered);
    TRY(koopman_new(&series->signals, delays, offered, &model, error));
    if (wishes->form == FORM_LINEAR && model->terms_use_inputs)
        return FAIL_WITH(error, -EINVAL, "take those terms out, or leave out --form",
                         "a model whose terms use an input cannot be linear");
    TRY(regression_gather(&regression, model, series, search_stride(series), false, error));

    struct subset subset;
    search_columns(series, &regression, wishes->terms != NULL, &subset);
    double room = (double)regression.samples / SAMPLES_A_COLUMN - subset.count;
    int extra = wishes->terms ? 0 : (int)lesser(room, size_choices[LENGTH(size_choices) - 1]);
    TRY(regression_choose(&regression, &subset, extra, error));
    int given = 0;
    while (given < subset.count && (wishes->terms || subset.columns[given] <= regression.constant))
        given++;
    return try_sizes(search, &regression, &subset, given, best, error);
}

/* Whether more delays than those tried cannot win, or would take long and are unlikely to. */
static bool is_settled(const struct series *series, const struct design *best, int tried)
{
    int history = tried * (series->signals.state_count + series->signals.input_count);
    return best->score <= log(GOOD_ENOUGH + FLOOR_OF_HISTORY) + 2 * PRICE_OF_HISTORY ||
           (history > LONG_HISTORY && tried >= 3 * best->delays && best->score < log(FAIR));
}

int search_run(struct series *series, const struct wishes *wishes, int steps, struct design *best,
               struct error *error)
{
    int most = search_most_delays(series, wishes);
    struct search search = {series, wishes, {steps, most, 0, LEAST_STARTS + SEARCH_STEPS / steps}};
    for (int i = 0; i < LENGTH(delay_choices); i++) {
        int delays = wishes->delays ?: delay_choices[i];
        int result = try_delays(&search, delays, best, error);
        /* The user's terms may reach further back than this. */
        if (result < 0 && (result != -ERANGE || delays == most))
            return result == -ERANGE ? -EINVAL : result;
        if (delays == most || (best->terms && is_settled(series, best, delays)))
            break;
    }
    if (wishes->form != FORM_AUTOMATIC)
        return 0;
    json_auto_t *terms = json_incref(best->terms);
    return try_lifted(&search,
                      (struct design){.delays = best->delays,
                                      .terms = terms,
                                      .ridge = first_ridge(wishes, best->delays)},
                      best, error);
}
