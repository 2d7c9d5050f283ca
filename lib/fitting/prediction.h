/* Runs a model freely on logged inputs, and measures how far it ends from the logged states.
 * All [setup]. */
#pragma once

#include "lib/fitting/regression.h"

#define MAX_STEPS 10000

struct trial {
    int steps;
    int delays;     /* samples of history that a start must have: at least the model's */
    double skip;    /* s at the beginning of each log in which no run starts */
    int64_t starts; /* about as many as this, at most, evenly spread */
};

/* Sums over the starts, for each state, at the last step alone. */
struct errors {
    int64_t starts;
    double model[MAX_STATES];  /* of squares */
    double held[MAX_STATES];   /* the same, for a guess that nothing moves */
    double mean[MAX_STATES];   /* of the logged value */
    double spread[MAX_STATES]; /* of squares about that mean */
};

/* Called after each step with the logged row and the predicted states. */
struct watcher {
    void (*see)(struct watcher *watcher, const double *row, const double *states);
};

/* Adds the runs that lie within a fold, or with ALL_FOLDS all of them. With a watcher, each run
 * starts where the last one ended. */
void prediction_run(struct koopman *model, struct series *series, int fold,
                    const struct trial *trial, struct watcher *watcher, struct errors *errors);

/* Infinite if a run diverged. */
double prediction_rmse(const struct errors *errors, int state);

/* That of the better guess with no model: that the state stays as it is, or is at its mean. */
double prediction_naive_rmse(const struct errors *errors, int state);
