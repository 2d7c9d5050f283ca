/* What the quadratic-programming solvers share: limits of size, outcomes and the warm start. */
#pragma once

#include <stdint.h>

#define QP_MAX_VARIABLES 512
#define QP_MAX_ROWS 2048 /* simple bounds among them */

enum qp_outcome {
    /* Rows hold to rounding or 1e-10 of their bounds; nearly dependent ones to 1e-7 of their size.
     */
    QP_SOLVED,
    /* The hard rows contradict one another, or would if turned by less than a microradian. */
    QP_INFEASIBLE,
    /* Stopped at the cap. A solve from the warm start that it leaves carries on from there. */
    QP_ITERATION_LIMIT,
    /* The active rows are so nearly dependent that rounding spoils the answer. */
    QP_INACCURATE,
    /* Something given is NaN, or beyond 1e100 where it has to be finite. */
    QP_INVALID,
};

struct qp_result {
    enum qp_outcome outcome;
    int iterations; /* rows that joined or left the active set, after the warm start's */
    int active;
    /* The most by which a hard row is beyond its bound, or an active row is off it, in that row's
     * units. Stationarity and the multipliers' signs hold by construction. NaN if QP_INVALID. */
    double residual;
    double softened; /* the most by which a soft row is beyond its bound */
};

/* The rows that were active: row + 1 at an upper bound, -(row + 1) at a lower one. Zeroed, it is a
 * cold start. It is only a guess, so no content is harmful, and it is all that a solve takes from
 * earlier ones: the same problem and warm start give the same bits. */
struct qp_warm {
    int32_t count;
    int16_t rows[QP_MAX_ROWS];
};

/* [rt] "solved", "infeasible" and so on. */
static inline const char *qp_outcome_name(enum qp_outcome outcome)
{
    static const char *const names[] = {"solved", "infeasible", "iteration limit", "inaccurate",
                                        "invalid"};
    return names[outcome];
}
