/* A model fitted to logs by `ctrlctl fit`: its run-time side, which needs no LAPACK.
 *
 * The history h at sample k holds the measured states y and the applied inputs u, newest first:
 *     y[k], then y[k-1], u[k-1], then y[k-2], u[k-2], ... for `delays` samples of y in all.
 * u[k] acts from sample k to sample k+1. With the dictionary's terms f, in the log's own units,
 *     y[k+1] = W (h, u, 1, f(h, u)).
 * Every model can be stepped so, lifting again at each step: koopman_step(). One that is `linear`
 * was validated as z+ = A z + B u + c on z = (h, f(h)), lifted once: koopman_matrices().
 * The states are the first entries of both h and z, so C is (I 0). Angles are never wrapped. */
#pragma once

#include "lib/model/model.h"

#define KOOPMAN_MAX_DELAYS 100
#define KOOPMAN_MAX_HISTORY 512
#define KOOPMAN_MAX_TERMS 512

struct koopman_signal {
    char name[MAX_NAME];
    char unit[MAX_NAME]; /* "" if the log gave none */
    bool periodic;       /* an angle in radians */
    double low;          /* the range and the mean of the data: where the model can be trusted */
    double high;
    double mean;
};

struct koopman_signals {
    int state_count;
    int input_count;
    struct koopman_signal all[MAX_STATES + MAX_INPUTS]; /* the states, then the inputs */
    double period;                                      /* s */
    /* The inputs were requests to a disturbance observer, so the model describes the plant and that
     * observer together. Otherwise they were applied inputs, and it describes the raw plant. */
    bool under_dob;
};

/* A term's derivative by one variable, where that is not always zero. */
struct koopman_slope {
    int term;
    int variable;
};

/* One thread at a time: the slots are scratch. */
struct koopman {
    struct koopman_signals signals;
    int delays;       /* 1 for the present sample alone */
    int history_size; /* of h */
    int term_count;
    int lifted_size; /* of z */
    int width;       /* of a row of weights */
    bool linear;     /* always so without terms, and never if a term uses u[k] */
    json_t *terms;   /* the text of each; NAME.J is a signal J samples ago */
    bool terms_use_inputs;
    double *weights; /* a row for each state; then a row for each term, which counts if `linear` */

    struct tape *values; /* of the terms */
    struct tape *slopes; /* of the terms, and then of each of `slope_places` */
    struct koopman_slope *slope_places;
    double *value_slots;
    double *slope_slots;
    double *regressors; /* (h, u, 1, f), as last evaluated */
};

/* [setup] A model whose weights are all zero. `terms` is an array of strings. */
int koopman_new(const struct koopman_signals *signals, int delays, json_t *terms,
                struct koopman **result, struct error *error);
void koopman_free(struct koopman *model);
DEFINE_CLEANUP(struct koopman *, koopman_free)

/* [setup] Reads an artefact and checks it against its test vectors. */
int koopman_load(const char *path, struct koopman **result, struct error *error);

/* [setup] Replaces `path` in one step. */
int koopman_save(struct koopman *model, const char *command, const char *path, struct error *error);

/* [setup] Finds the rig's index of each of the model's states and inputs, by name, and compares
 * the units that both give. The model may leave out states, but no input. */
int koopman_bind(const struct koopman *model, const struct model *rig, int *states, int *inputs,
                 struct error *error);

/* [setup] What a column of the weights multiplies: "x", "x.2", "1" or a term. */
#define KOOPMAN_LABEL_SIZE (MAX_NAME + 16)
const char *koopman_label(const struct koopman *model, int column, char room[KOOPMAN_LABEL_SIZE]);

/* All [rt]. Signals are in the model's order, and matrices are row-major. */

/* The column of the weights for a signal (an index into `all`) `lag` samples ago. */
static inline int koopman_column(const struct koopman *model, int signal, int lag)
{
    int n = model->signals.state_count;
    if (lag > 0)
        return n + (lag - 1) * (n + model->signals.input_count) + signal;
    return signal < n ? signal : model->history_size + signal - n;
}

/* The history of a plant that has been resting at `state` under `input`. */
void koopman_rest(const struct koopman *model, const double *state, const double *input,
                  double *history);

/* The same at the mean of the data, whose input it gives too. */
void koopman_middle(const struct koopman *model, double *history, double *input);

/* Moves the history on by one sample: `input` was applied, and `state` was then measured. */
void koopman_push(const struct koopman *model, const double *state, const double *input,
                  double *history);

/* The whole turns, in radians, to take off a periodic state (its history and its setpoint alike)
 * to bring `value` nearest to the data. Zero for any other state. */
double koopman_turns(const struct koopman *model, int state, double value);

/* Evaluates (h, u, 1, f) into `regressors`, and returns them. */
const double *koopman_regressors(struct koopman *model, const double *history, const double *input);

/* The next history. `next` may be `history`. */
void koopman_step(struct koopman *model, const double *history, const double *input, double *next);

/* The same, with the derivatives of the next states by (h, u): states x (history_size + inputs).
 * The rest of the next history is a shift, which the two functions below supply. */
void koopman_step_jacobian(struct koopman *model, const double *history, const double *input,
                           double *next, double *jacobian);

/* One step of the adjoint: from a cost's gradient by the next history, and that step's `jacobian`,
 * its gradients by the history and by the input. Nothing may overlap. */
void koopman_adjoint(const struct koopman *model, const double *jacobian, const double *by_next,
                     double *by_history, double *by_input);

/* h+ = A h + B u + c near a point, for any model. A is history_size square. */
void koopman_linearise(struct koopman *model, const double *history, const double *input, double *a,
                       double *b, double *c);

/* For a `linear` model: z from h; z+ = A z + B u + c, where A is lifted_size square; and that step,
 * in place. */
void koopman_lift(struct koopman *model, const double *history, double *lifted);
void koopman_matrices(const struct koopman *model, double *a, double *b, double *c);
void koopman_step_lifted(struct koopman *model, double *lifted, const double *input);
