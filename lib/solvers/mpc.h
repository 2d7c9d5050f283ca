/* Linear model-predictive control, condensed into one quadratic program. For
 *
 *     x+ = A x + B u + c + E d,    y = C x + F d,
 *
 * with a constant disturbance d, it minimises over a horizon of N steps
 *
 *     the sum over 1..N-1 of (y - ys)' Q (y - ys),  plus  (x - xs)' P (x - xs) at step N,
 *     plus the sum over 0..N-1 of (u - us)' R (u - us) + (u - u_before)' S (u - u_before),
 *
 * within limits on u and u - u_before at steps 0..N-1 and bounds on y at steps 1..N.
 *
 * The target (xs, us, ys) is the steady state, under d, whose outputs are nearest to the reference
 * in the measure of Q; where that leaves a choice, us is nearest to the reference's input. So if d
 * is estimated such that the model explains what is measured at rest, a reference that the plant
 * can hold is reached with no offset. Since the target is at rest, leave out of the model a state
 * that is meant to drift, and put a constant into c, not into the state.
 *
 * The plan is solved for as a correction to the optimal feedback, so an unstable A costs no
 * accuracy over a long horizon. Matrices are row-major. One thread uses an mpc at a time. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/base/macros.h"
#include "lib/solvers/outcome.h"

/* Also: inputs <= MAX_INPUTS; horizon x inputs <= QP_MAX_VARIABLES; and horizon x (inputs + inputs
 * with a rate limit + outputs with a bound) <= QP_MAX_ROWS. Set-up takes seconds at these limits.
 */
#define MPC_MAX_STATES 256     /* and as many outputs and disturbances */
#define MPC_MAX_WORK (1 << 23) /* horizon x states x states */

/* Only `a`, `b`, `q` and one of `r` and `s` are required; a matrix left NULL is zero unless it says
 * otherwise. A limit left NULL, or infinite, is no limit. Nothing here is kept after set-up. */
struct mpc_problem {
    int states;
    int inputs;
    int outputs;
    int disturbances;
    int horizon;

    const double *a;      /* states x states */
    const double *b;      /* states x inputs */
    const double *offset; /* c: states */
    const double *c;      /* outputs x states; NULL: the outputs are the first states */
    const double *e;      /* states x disturbances */
    const double *f;      /* outputs x disturbances */

    /* Symmetric and positive semidefinite, with R + S definite. */
    const double *q; /* outputs x outputs */
    const double *r; /* inputs x inputs */
    const double *s; /* inputs x inputs */
    /* P: states x states. NULL: the cost of carrying on for ever with no limits, from the Riccati
     * equation, or C'QC if that has no solution. */
    const double *terminal;

    const double *input_low;
    const double *input_high;
    const double *rate; /* the most that each input may change in one step; above zero */
    const double *output_low;
    const double *output_high;
    /* For each output, the cost of a step beyond its bound, per squared unit. NULL or zero: a
     * hundred times what it costs to move that output, whatever the units, which leaves about a
     * hundredth of an overshoot. Much more can trade an unstable plant's balance for the bound. */
    const double *soft_weights;

    bool hard_outputs;   /* over a short horizon, an unstable plant may be let fall to keep them */
    bool tracking;       /* whether a reference is given; without, it is zero */
    int iteration_limit; /* zero: four for each row, and twenty more */
};

/* What is known at one step. NULL is zero, but for the state. */
struct mpc_now {
    const double *state;
    const double *previous_input;  /* as applied; if beyond a limit, it is taken to be at it */
    const double *reference;       /* outputs; read only with `tracking` */
    const double *reference_input; /* likewise; matters only with inputs to spare */
    const double *disturbance;
};

struct mpc;

/* [setup] -EINVAL, with the cause, if the problem is malformed, too large or has no steady state.
 */
int mpc_new(const struct mpc_problem *problem, struct mpc **result, struct error *error);

/* [setup] Accepts NULL. */
void mpc_free(struct mpc *mpc);
DEFINE_CLEANUP(struct mpc *, mpc_free)

/* [setup] Whether the terminal cost came from the Riccati equation. */
bool mpc_has_riccati_terminal(const struct mpc *mpc);

/* [rt] Solves one step. `warm` is the caller's: zero it at the start and pass it to each step,
 * which leaves it shifted for the next.
 *
 * Whatever the outcome, `input` is finite and within the input and rate limits. If hard output
 * bounds cannot be met, the outcome is QP_INFEASIBLE, and the rest is from a second solve with them
 * soft, which steers back inside. With QP_ITERATION_LIMIT it is the last iterate's input. With
 * QP_INACCURATE it is from that second solve or, failing that, the optimal feedback clamped. With
 * QP_INVALID it is the previous input or, if that is not finite, the nearest to zero. */
struct qp_result mpc_solve(struct mpc *mpc, const struct mpc_now *now, struct qp_warm *warm,
                           double *input);

/* [rt] The inputs (horizon x inputs) that the last solve planned, not clamped. It must not have
 * been QP_INVALID. */
void mpc_plan(const struct mpc *mpc, double *inputs);

/* [rt] Likewise, its multipliers for half the cost, positive at upper limits. Each step has one for
 * each input, then for each input with a rate limit, then for each output with a bound. */
void mpc_multipliers(const struct mpc *mpc, double *multipliers);

/* [rt] The target of the last solve: us and ys. */
void mpc_target(const struct mpc *mpc, double *input, double *output);
