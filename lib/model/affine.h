/* Runs a model's tape on affine forms: over a box of states and inputs, and the whole ranges of the
 * disturbances and parameters, it encloses each output between two parallel planes,
 *
 *     |output - centre - shift - sum(slope[k] (symbol[k] - middle[k]))| <= error.
 *
 * Where the equations are smooth the error is of second order in the size of the box. Where they
 * jump, kink or have an infinite slope it is still a true bound, rounding included. */
#pragma once

#include "lib/model/tape_interval.h"

struct affine_form {
    double centre;
    double shift; /* zero, unless the forms are anchored */
    double error;
    double radius; /* of the whole form: the slopes' part, the shift and the error */
};

struct affine {
    const struct model *model;
    const struct tape *tape;
    /* The symbols are the variables with a range, in their order. Then comes the error of each
     * reciprocal that has several users, so that it moves them together and not each its own way.
     */
    int symbol_count;
    int variable_symbols;
    int width;      /* of a row of slopes */
    int *slots;     /* of each symbol */
    double *middle; /* by symbol */
    double *radius;
    struct affine_form *forms; /* by slot */
    double *slopes;
    struct interval *ranges;
    bool smooth; /* the body has only arithmetic, sines and cosines, which need no ranges */
    /* Each centre is the value at the middle of the box, and the slopes are the derivatives there.
     */
    bool anchored;
    /* So far only smooth operations have run. Then an anchored form holds, at a share t of the way
     * from the middle to any point of the box, with its shift and its error times t^2. */
    bool tapers;
    bool prologue_tapers;
    bool ranged; /* the ranges are those of the current box */
};

/* [setup] A tape may have variables after the model's own. They are symbols, and the caller sets
 * their `ranges` before each evaluation. */
static inline bool affine_is_symbol(const struct model *model, int slot)
{
    return slot < model->first[KIND_DISTURBANCE] || slot >= model->first[KIND_SENSOR] ||
           model->signals[slot].min < model->signals[slot].max;
}

/* [setup] NULL if memory runs out. */
struct affine *affine_new(const struct model *model, const struct tape *tape, bool anchored);
void affine_free(struct affine *affine);
DEFINE_CLEANUP(struct affine *, affine_free)

/* [rt] False if some output is unbounded or undefined somewhere in the box. For a box that the
 * caller knows to be `small`, it saves time where it can at some cost in tightness. */
bool affine_evaluate(struct affine *affine, const struct interval *states,
                     const struct interval *inputs, bool small);

/* [rt] */
static inline const struct affine_form *affine_output(const struct affine *affine, int output)
{
    return &affine->forms[affine->tape->outputs[output]];
}

/* [rt] */
static inline const double *affine_slopes(const struct affine *affine, int output)
{
    return affine->slopes + affine->tape->outputs[output] * affine->width;
}
