/* Chooses a model's delays, terms and regularisation by its error on held-out samples, many steps
 * ahead. All [setup]. */
#pragma once

#include "lib/fitting/prediction.h"

enum form {
    FORM_AUTOMATIC,
    FORM_LINEAR,    /* lifted once */
    FORM_NONLINEAR, /* lifted again at each step */
};

/* What the user has settled. */
struct wishes {
    int delays;    /* 0 to choose */
    json_t *terms; /* NULL to choose */
    double ridge;  /* negative to choose */
    enum form form;
};

/* All that a model's weights follow from, besides the samples. */
struct design {
    int delays;
    json_t *terms;
    double ridge;
    bool lifted;  /* the terms have rows of their own */
    bool mended;  /* and those see nothing but the terms, which die away */
    double score; /* the logarithm of its relative error, and a price for its size */
};

/* The most delays that are worth trying on so many samples. */
int search_most_delays(const struct series *series, const struct wishes *wishes);

/* The columns that a model may use, the constant and the newest first; with `terms`, all those. */
void search_columns(const struct series *series, const struct regression *regression, bool terms,
                    struct subset *subset);

/* The stride at which a search takes the samples, so that its time does not grow with the logs. */
int64_t search_stride(const struct series *series);

/* Fits `model` on the samples outside a fold. */
int search_fit(const struct regression *regression, const struct subset *subset,
               const struct design *design, int fold, struct koopman *model, struct error *error);

/* For each fold, fits `model` without it and runs it there. */
int search_hold_out(const struct regression *regression, const struct subset *subset,
                    const struct design *design, struct koopman *model, struct series *series,
                    const struct trial *trial, struct watcher *watcher, struct errors *errors,
                    struct error *error);

/* The caller releases `best->terms`, whatever the result. */
int search_run(struct series *series, const struct wishes *wishes, int steps, struct design *best,
               struct error *error);
