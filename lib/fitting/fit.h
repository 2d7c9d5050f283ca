/* Fits a model to logs, and judges it. This folder alone links LAPACK. All [setup].
 *
 * -EDOM means that the logs were read, but give no model that is any use. */
#pragma once

#include "lib/fitting/richness.h"
#include "lib/fitting/search.h"

struct fit {
    struct series *series;
    struct design design;
    struct koopman *model; /* from all the samples */
    struct regression regression;
    struct subset subset;
    int columns;      /* that the model could use; the subset has as many as the data's rank */
    int steps;        /* the horizon at which it is judged */
    int search_steps; /* and that at which it was chosen */
    double radius;    /* of its modes */
};

/* `steps` is the horizon that the user cares about, or 0. The series has passed
 * richness_check_ranges(). Close it whatever the result. */
int fit_run(struct fit *fit, struct series *series, const struct wishes *wishes, int steps,
            json_t *notes, struct error *error);
void fit_close(struct fit *fit);

/* The errors `steps` ahead: on other logs, or with NULL on each held-out part in turn. */
int fit_validate(struct fit *fit, struct series *other, int steps, double skip,
                 struct watcher *watcher, struct errors *errors, struct error *error);

/* Refuses a model that predicts hardly better than none. */
int fit_judge(const struct fit *fit, const struct errors *errors, int steps, json_t *notes,
              struct error *error);
