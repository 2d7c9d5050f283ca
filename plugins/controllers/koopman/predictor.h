/* The fitted model in the form that the solver uses, and its point of rest for a setpoint.
 *
 * Its `rows` are what it predicts and does not merely shift: the states and, where a linear model
 * is lifted once, the terms. The offset has an entry for each, which is added to its next value. */
#pragma once

#include "plugins/controllers/koopman/settings.h"

#define MAX_ROWS (MAX_STATES + KOOPMAN_MAX_TERMS)

struct goal {
    double setpoint[MAX_STATES];
    uint64_t pinned; /* the states that were given one; the others may rest elsewhere */
};

/* One thread at a time. */
struct predictor {
    const struct settings *settings;
    int rows;
    int order; /* of z: the history, and then the terms among the rows */
    /* z+ = A z + B u + c. Unless `fixed`, they are scratch. `a` owns all the arrays. */
    bool fixed;
    double *a;
    double *b;
    double *c;
    double *lifted;

    double *system; /* the conditions of rest */
    double *inverse;
    bool inverted; /* if so, `inverse` is the system's for these states pinned */
    uint64_t inverted_for;
};

/* [setup] A predictor that lifts again at each step, until it is fixed. Keeps `settings`. */
int predictor_open(struct predictor *predictor, const struct settings *settings,
                   struct error *error);

/* [setup] Accepts a zeroed one. */
void predictor_close(struct predictor *predictor);

/* [setup] Makes it linear for good: a nonlinear model, about its rest for `goal`. False if there is
 * no such rest. */
bool predictor_fix(struct predictor *predictor, const struct goal *goal);

/* [rt] Where a row is in z. */
static inline int predictor_entry(const struct predictor *predictor, int row)
{
    const struct koopman *model = predictor->settings->model;
    int n = model->signals.state_count;
    return row < n ? row : model->history_size + row - n;
}

/* [rt] z, which lasts until the next call. */
const double *predictor_lift(struct predictor *predictor, const double *history);

/* [rt] The next value of each row, with no offset. */
void predictor_step(struct predictor *predictor, const double *history, const double *input,
                    double *next);

/* [rt] The rest under `offset` that is nearest to the goal, in the pinned states first. False if
 * none is found, and it is then a finite guess. */
bool predictor_rest(struct predictor *predictor, const struct goal *goal, const double *offset,
                    double *state, double *input);
