/* A dense, strictly convex quadratic program, solved in real time:
 *
 *     minimise x'Hx / 2 + f'x   with   low <= (x, A x) <= high.
 *
 * The constraints are numbered with the simple bounds first, if there are any, then the rows of A.
 * A soft one with weight w may be broken by s at a cost of w s^2 / 2. Matrices are row-major. One
 * thread uses a qp at a time. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/base/macros.h"
#include "lib/solvers/outcome.h"

struct qp_problem {
    int variables;
    int rows;              /* of A */
    bool simple_bounds;    /* whether each variable has bounds of its own */
    const double *hessian; /* symmetric and positive definite */
    /* For each constraint, its weight if it is soft and INFINITY if not. NULL: all are hard. */
    const double *weights;
    int iteration_limit; /* zero: four for each constraint, and twenty more */
};

struct qp;

/* [setup] A starts as zero. -EINVAL, with the cause, if the problem is malformed or too large. */
int qp_new(const struct qp_problem *problem, struct qp **result, struct error *error);

/* [setup] Accepts NULL. */
void qp_free(struct qp *qp);
DEFINE_CLEANUP(struct qp *, qp_free)

/* [rt] Replaces A (rows x variables), in time proportional to rows x variables^2. While it holds
 * anything that is not finite, solves are QP_INVALID. */
void qp_set_rows(struct qp *qp, const double *a);

/* [rt] `low` and `high` have an entry for each constraint, infinite where there is no bound and
 * equal for an equation; a low above its high is QP_INFEASIBLE, even if soft. `warm` is read and
 * replaced, and is left cold by a solve that fails.
 *
 * `x` is always finite: the last iterate, or zero if the problem is refused outright. It meets the
 * constraints only with QP_SOLVED. `multipliers` may be NULL; they are positive at upper bounds and
 * negative at lower ones, so that H x + f + (I, A') multipliers = 0. */
struct qp_result qp_solve(struct qp *qp, const double *f, const double *low, const double *high,
                          struct qp_warm *warm, double *x, double *multipliers);
