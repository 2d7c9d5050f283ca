/* Encloses a model's dynamics, over a box of states and inputs and the whole ranges of its
 * disturbances and parameters, in a linear function of bounded symbols:
 *
 *     |rate[i] - centre[i] - sum(slopes[i][k] (symbol[k] - middle[k]))| <= error[i].
 *
 * The symbols are the states, the inputs, the disturbances and parameters that have a range, and
 * each sign() in the equations. With `curved`, the terms of second order are worked out too, and
 * become symbols of their own. That takes several times as long, and is far tighter where the terms
 * cancel or move the states together, as through the inverse of a mass matrix. */
#pragma once

#include "lib/model/affine.h"

struct planes {
    int symbol_count;
    int width; /* of a row of slopes, which is padded with zeros to whole QUADs */
    double *middle;
    double *radius;
    double *slopes;
    double centre[MAX_STATES];
    double error[MAX_STATES];

    const struct model *model;
    struct tape *signs; /* each sign() of the dynamics; NULL if there is none */
    struct interval *sign_slots;
    struct tape *rates; /* the dynamics, with those as variables after the model's own */
    struct affine *values;
    struct tape *derivatives; /* of the rates by each symbol; this and the rest only if curved */
    struct affine *curvature;
    struct interval *middle_slots;
    double *products; /* for each state, the term of each pair of symbols */
    double *basis;
};

/* [setup] Whether `curved` is possible: the dynamics jump only through the sign() of something
 * that varies, and are not huge. */
bool planes_can_curve(const struct model *model);

/* [setup] NULL if memory runs out. */
struct planes *planes_new(const struct model *model, bool curved);
void planes_free(struct planes *planes);
DEFINE_CLEANUP(struct planes *, planes_free)

/* [rt] As affine_evaluate(). */
bool planes_evaluate(struct planes *planes, const struct interval *states,
                     const struct interval *inputs, bool small);

/* [rt] */
static inline double *planes_slopes(const struct planes *planes, int state)
{
    return planes->slopes + state * planes->width;
}
