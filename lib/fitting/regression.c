#include "lib/fitting/regression.h"

#include <cblas.h>
#include <float.h>
#include <lapacke.h>

#include "lib/base/random.h"
#include "lib/math/matrix.h"

#define BATCH 256         /* samples in each update of a factor */
#define PANEL 16          /* LAPACK's block size */
#define DEPENDENT 1e-9    /* of a column's spread: with less of its own, it adds nothing */
#define NEARLY 1e-6       /* the same for a term that nobody asked for */
#define ROUNDING 1e-13    /* of a column's norm */
#define LEAST_RIDGE 1e-11 /* keeps a fold solvable where a column does not vary in it */
#define CHANCE 12         /* a term must explain as much as this many samples' errors */

static double *factor_of(const struct regression *regression, int fold)
{
    return regression->factors + (size_t)fold * regression->columns * regression->columns;
}

/* Replaces the triangle `factor` with that of itself stacked on `rows`, which it spoils. The last
 * `triangle` of the rows are upper triangular. `work` has room for 2 PANEL columns. */
static void absorb(double *factor, int columns, double *rows, int count, int stride, int triangle,
                   double *work)
{
    int panel = columns < PANEL ? columns : PANEL;
    LAPACKE_dtpqrt_work(LAPACK_COL_MAJOR, count, columns, triangle, panel, factor, columns, rows,
                        stride, work, panel, work + PANEL * columns);
}

/* Writes one sample's columns, BATCH apart. */
static int fill(const struct regression *regression, const struct series *series, const double *row,
                double *cells, struct error *error)
{
    struct koopman *model = regression->model;
    int n = model->signals.state_count;
    const double *states = row + SAMPLE_VALUES;
    const double *next = states + series->spool.width;
    double history[KOOPMAN_MAX_HISTORY];
    series_history(series, model, row, history);
    const double *values = koopman_regressors(model, history, states + n);
    for (int j = 0; j < model->width; j++)
        cells[j * BATCH] = values[j];
    for (int i = 0; i < n; i++) {
        for (int lag = 1; lag < model->delays; lag++)
            cells[koopman_column(model, i, lag) * BATCH] -= states[i];
        cells[(model->width + i) * BATCH] = next[i] - states[i];
    }
    int bad = first_not_finite(values, model->width);
    if (regression->lifted && bad < 0) {
        koopman_push(model, next, states + n, history);
        values = koopman_regressors(model, history, states + n);
        bad = first_not_finite(values, model->width);
        for (int j = 0; j < model->term_count; j++)
            cells[(model->width + n + j) * BATCH] = values[regression->constant + 1 + j];
    }
    if (bad < 0)
        return 0;
    char room[KOOPMAN_LABEL_SIZE];
    return FAIL_WITH(error, -EINVAL, "take it out of the basis",
                     "the term '%.200s' is NaN or infinite %g s into a log",
                     koopman_label(model, bad, room), row[SAMPLE_TIME]);
}

double regression_spread(const struct regression *regression, int fold, int column)
{
    int rows = regression->columns;
    const double *ones = factor_of(regression, fold) + regression->constant * rows;
    const double *values = factor_of(regression, fold) + column * rows;
    double mean = dot(values, ones, rows) / greater(dot(ones, ones, rows), 1);
    double sum = 0;
    for (int i = 0; i < rows; i++)
        sum += (values[i] - mean * ones[i]) * (values[i] - mean * ones[i]);
    return sqrt(sum);
}

/* From each fold's own factor, those of the samples outside it. `rows` is scratch for a factor. */
static void combine(struct regression *regression, const double *own, double *rows, double *work)
{
    int columns = regression->columns;
    int size = columns * columns;
    for (int fold = 0; fold <= ALL_FOLDS; fold++)
        for (int other = 0; other < FOLDS; other++)
            if (other != fold) {
                copy_values(rows, own + other * size, size);
                absorb(factor_of(regression, fold), columns, rows, columns, columns, columns, work);
            }
    for (int j = 0; j < columns; j++)
        regression->spread[j] = regression_spread(regression, ALL_FOLDS, j);
}

int regression_gather(struct regression *regression, struct koopman *model, struct series *series,
                      int64_t stride, bool lifted, struct error *error)
{
    int columns = model->width + model->signals.state_count + (lifted ? model->term_count : 0);
    size_t size = (size_t)columns * columns;
    *regression = (struct regression){.model = model,
                                      .lifted = lifted,
                                      .columns = columns,
                                      .constant = model->width - model->term_count - 1,
                                      .factors = calloc((FOLDS + 1) * size, sizeof(double)),
                                      .spread = calloc(columns, sizeof(double))};
    CLEANUP(free_at_exit) double *own = calloc(FOLDS * size, sizeof *own);
    CLEANUP(free_at_exit) double *rows = calloc(size + (size_t)BATCH * columns, sizeof *rows);
    CLEANUP(free_at_exit) double *work = calloc(columns, sizeof(double[2 * PANEL]));
    if (!regression->factors || !regression->spread || !own || !rows || !work)
        return FAIL_MEMORY(error);

    struct random random = {0}; /* an even stride could beat with the excitation */
    int filled = 0;
    int fold = 0;
    for (int64_t k = 0; k < series->spool.count;
         k += 1 + random_below(&random, (int)(2 * stride - 1))) {
        const double *row = series_window(series, k, model->delays, 1);
        if (!row)
            continue;
        if (filled == BATCH || series_fold(series, k) != fold) {
            absorb(own + fold * size, columns, rows, filled, BATCH, 0, work);
            filled = 0;
            fold = series_fold(series, k);
        }
        TRY(fill(regression, series, row, rows + filled++, error));
        regression->samples++;
    }
    if (regression->samples == 0)
        return FAIL_WITH(error, -EINVAL, "take fewer delays",
                         "too few stretches of the logs are longer than %d samples", model->delays);
    absorb(own + fold * size, columns, rows, filled, BATCH, 0, work);
    combine(regression, own, rows, work);
    return spool_check(&series->spool, error);
}

void regression_close(struct regression *regression)
{
    free(regression->factors);
    free(regression->spread);
    *regression = (struct regression){0};
}

/* Householder's QR of the factor, with the columns taken in any order: below the first `rank` rows
 * is what those taken leave unexplained. */
struct sweep {
    const struct regression *regression;
    double *matrix; /* with two more columns of scratch */
    int rank;
};

static void sweep_close(struct sweep *sweep)
{
    free(sweep->matrix);
}

static double *remainder_of(const struct sweep *sweep, int column)
{
    return sweep->matrix + column * sweep->regression->columns + sweep->rank;
}

static double norm_left(const struct sweep *sweep, int column)
{
    return cblas_dnrm2(sweep->regression->columns - sweep->rank, remainder_of(sweep, column), 1);
}

static bool is_new(const struct sweep *sweep, int column, double share)
{
    const struct regression *regression = sweep->regression;
    double norm = cblas_dnrm2(regression->columns,
                              factor_of(regression, ALL_FOLDS) + column * regression->columns, 1);
    return norm_left(sweep, column) > share * regression->spread[column] + ROUNDING * norm;
}

static void take(struct sweep *sweep, int column)
{
    int columns = sweep->regression->columns;
    int rows = columns - sweep->rank;
    double *reflector = sweep->matrix + columns * columns;
    double scale;
    copy_values(reflector, remainder_of(sweep, column), rows);
    LAPACKE_dlarfg_work(rows, reflector, reflector + 1, 1, &scale);
    reflector[0] = 1;
    LAPACKE_dlarfx_work(LAPACK_COL_MAJOR, 'L', rows, columns, reflector, scale,
                        remainder_of(sweep, 0), columns, reflector + columns);
    sweep->rank++;
}

static int sweep_open(struct sweep *sweep, const struct regression *regression,
                      struct subset *subset, struct error *error)
{
    int columns = regression->columns;
    *sweep = (struct sweep){regression, calloc(columns + 2, columns * sizeof(double)), 0};
    if (!sweep->matrix)
        return FAIL_MEMORY(error);
    copy_values(sweep->matrix, factor_of(regression, ALL_FOLDS), columns * columns);
    for (int i = 0; i < subset->count; i++)
        if (is_new(sweep, subset->columns[i], DEPENDENT)) {
            subset->columns[sweep->rank] = subset->columns[i];
            take(sweep, subset->columns[i]);
        }
    subset->count = sweep->rank;
    return 0;
}

/* The shares of the states' squared errors that a column would remove, summed. */
static double gain_of(const struct sweep *sweep, int column)
{
    const struct regression *regression = sweep->regression;
    double norm = norm_left(sweep, column);
    double gain = 0;
    for (int i = 0; i < regression->model->signals.state_count; i++) {
        int target = regression->model->width + i;
        double along = cblas_ddot(regression->columns - sweep->rank, remainder_of(sweep, column), 1,
                                  remainder_of(sweep, target), 1);
        double left = hypot(norm_left(sweep, target), NEARLY * regression->spread[target]);
        gain += left > 0 ? pow(along / norm / left, 2) : 0;
    }
    return gain;
}

int regression_choose(const struct regression *regression, struct subset *subset, int extra,
                      struct error *error)
{
    CLEANUP(sweep_close) struct sweep sweep = {0};
    TRY(sweep_open(&sweep, regression, subset, error));
    for (int added = 0; added < extra; added++) {
        int best = -1;
        double most = CHANCE / (double)regression->samples;
        for (int j = regression->constant + 1; j < regression->model->width; j++) {
            double gain = is_new(&sweep, j, NEARLY) ? gain_of(&sweep, j) : 0;
            if (gain > most) {
                most = gain;
                best = j;
            }
        }
        if (best < 0)
            break;
        take(&sweep, best);
        subset->columns[subset->count++] = best;
    }
    return 0;
}

int regression_unexplained(const struct regression *regression, const struct subset *subset,
                           int column, double *share, struct error *error)
{
    CLEANUP(sweep_close) struct sweep sweep = {0};
    struct subset independent = *subset;
    TRY(sweep_open(&sweep, regression, &independent, error));
    *share = is_new(&sweep, column, 0) ? norm_left(&sweep, column) / regression->spread[column] : 0;
    return 0;
}

/* The column of `model` that stands for one of the regression's. */
static int counterpart(const struct regression *regression, const struct koopman *model, int column)
{
    if (column <= regression->constant)
        return column;
    const json_t *term =
        json_array_get(regression->model->terms, column - regression->constant - 1);
    int index = 0;
    while (json_array_get(model->terms, index) != term)
        index++;
    return regression->constant + 1 + index;
}

/* From the regression's differences back to the plain history. */
static void restore(const struct koopman *model, int row, double *weights)
{
    for (int i = 0; i < model->signals.state_count; i++) {
        for (int lag = 1; lag < model->delays; lag++)
            weights[i] -= weights[koopman_column(model, i, lag)];
        weights[i] += i == row;
    }
}

int regression_solve(const struct regression *regression, int fold, const struct subset *subset,
                     double ridge, int first_row, int row_count, struct koopman *model,
                     struct error *error)
{
    int rows = regression->columns;
    int count = subset->count;
    int order = count + row_count;
    CLEANUP(free_at_exit)
    double *factor = calloc(order, (order + rows + 2 * PANEL) * sizeof *factor);
    if (!factor)
        return FAIL_MEMORY(error);
    double *picked = factor + order * order;
    for (int j = 0; j < order; j++) {
        int column =
            j < count ? subset->columns[j] : regression->model->width + first_row + j - count;
        copy_values(picked + j * rows, factor_of(regression, fold) + column * rows, rows);
        if (j < count)
            factor[j * order + j] =
                greater(ridge, LEAST_RIDGE) * regression->spread[column] + DBL_MIN;
    }
    absorb(factor, order, picked, rows, rows, 0, picked + order * rows);
    double *solution = factor + count * order;
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, count, row_count,
                1, factor, order, solution, order);

    double *weights = model->weights + first_row * model->width;
    zero_values(weights, row_count * model->width);
    for (int j = 0; j < count; j++) {
        int column = counterpart(regression, model, subset->columns[j]);
        for (int i = 0; i < row_count; i++)
            weights[i * model->width + column] = solution[i * order + j];
    }
    for (int i = 0; i < row_count; i++)
        restore(model, first_row + i, weights + i * model->width);
    return 0;
}
