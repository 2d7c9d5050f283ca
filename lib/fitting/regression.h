/* Least squares for a model's weights, by a QR factorisation that takes the samples as they come.
 * All that follows works on the triangular factors, whatever the number of samples. All [setup].
 *
 * The columns are those of the model's weights, with each past state as its difference from the
 * present one; then the targets: each state's change, and if `lifted` each term's next value. */
#pragma once

#include "lib/fitting/series.h"

#define ALL_FOLDS FOLDS /* in place of a fold to leave out: none */
#define MAX_WIDTH (KOOPMAN_MAX_HISTORY + MAX_INPUTS + 1 + KOOPMAN_MAX_TERMS)

struct regression {
    struct koopman *model;
    bool lifted;
    int columns;
    int constant; /* its column; the terms follow it */
    int64_t samples;
    double *factors; /* column-major, square: for the samples outside each fold, then for all */
    double *spread;  /* of each column about its mean, as a norm */
};

/* Some columns, in order, the constant first. */
struct subset {
    int count;
    int columns[MAX_WIDTH];
};

/* Takes about one sample in every `stride`. Close it whatever the result. */
int regression_gather(struct regression *regression, struct koopman *model, struct series *series,
                      int64_t stride, bool lifted, struct error *error);
void regression_close(struct regression *regression);

/* A column's spread about its mean, as a norm, over the samples outside a fold. */
double regression_spread(const struct regression *regression, int fold, int column);

/* Drops from the subset each column that the ones before it determine. Then adds up to `extra`
 * terms, each time the one that explains most of what is left, while that is more than chance. */
int regression_choose(const struct regression *regression, struct subset *subset, int extra,
                      struct error *error);

/* The share of a column's spread that the subset leaves unexplained. */
int regression_unexplained(const struct regression *regression, const struct subset *subset,
                           int column, double *share, struct error *error);

/* Fits `row_count` rows of `model`'s weights from `first_row` on, with the subset's columns, on the
 * samples outside a fold. `ridge` is relative to each column's spread. The model has the same
 * delays as the regression's, and at least the subset's terms. */
int regression_solve(const struct regression *regression, int fold, const struct subset *subset,
                     double ridge, int first_row, int row_count, struct koopman *model,
                     struct error *error);
