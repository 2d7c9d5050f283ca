/* Receding-horizon control of a fitted model that is lifted again at each step, by conjugate
 * gradients. With a constant disturbance d added to each next state, it minimises
 *
 *     the sum over 1..N of (y - ys)' Q (y - ys) and of a penalty on y beyond its bounds,
 *     plus the sum over 0..N-1 of (u - us)' R (u - us),
 *
 * where a terminal cost (h - hs)' P (h - hs) on the whole history takes the place of the last Q.
 *
 * The unknowns are corrections v to the optimal feedback of the linearised model:
 * u = us - K (h - hs) + v, projected on the input and rate limits. The optimum is the same as for u
 * itself, but an unstable model does not blow up along the horizon, and the Hessian is nearly
 * constant and block-diagonal. The gradient comes from the adjoint, and the directions are Polak
 * and Ribiere's. One thread uses a solver, and its model, at a time. */
#pragma once

#include "lib/koopman/koopman.h"
#include "lib/solvers/outcome.h"

#define CONJUGATE_MAX_VARIABLES 4096 /* horizon x inputs */

/* Arrays are in the model's order; limits are infinite where there are none. */
struct conjugate_problem {
    int horizon;
    /* Zero: eight. A solve runs the model along the horizon at most twice so often, plus twice. */
    int iteration_limit;
    bool terminal;
    double q[MAX_STATES];
    double r[MAX_INPUTS]; /* above zero */
    double input_low[MAX_INPUTS];
    double input_high[MAX_INPUTS];
    double rate[MAX_INPUTS]; /* the most that each input may change in one step */
    double state_low[MAX_STATES];
    double state_high[MAX_STATES];
};

struct conjugate_now {
    const double *history;
    const double *previous_input; /* finite; if beyond a limit, it is taken to be at it */
    const double *target_state;
    const double *target_input;
    const double *disturbance;
};

struct conjugate;

/* [setup] K and P are those of the model at rest at `state` under `input`. Without a solution of
 * the Riccati equation there, K is zero and there is no terminal cost. Keeps `model`. */
int conjugate_new(struct koopman *model, const struct conjugate_problem *problem,
                  const double *state, const double *input, struct conjugate **result,
                  struct error *error);

/* [setup] Accepts NULL. */
void conjugate_free(struct conjugate *solver);
DEFINE_CLEANUP(struct conjugate *, conjugate_free)

/* [setup] */
bool conjugate_has_terminal(const struct conjugate *solver);

/* [rt] Solves one step. `plan` (v: horizon x inputs) is the caller's: zero it at the start and pass
 * it to each step, which leaves it shifted for the next. It is dropped if zero costs less.
 *
 * Whatever the outcome, `input` is finite and within the input and rate limits. With
 * QP_ITERATION_LIMIT it is the best so far. With QP_INVALID the prediction was not finite, and it
 * is the first guess or, failing that, the previous input. Of the result, `outcome`, `iterations`
 * and `softened` are set. */
struct qp_result conjugate_solve(struct conjugate *solver, const struct conjugate_now *now,
                                 double *plan, double *input);

/* [rt] The cost of a plan, and its gradient, which is zero where a limit holds an input back. */
double conjugate_cost(struct conjugate *solver, const struct conjugate_now *now, const double *plan,
                      double *gradient);
