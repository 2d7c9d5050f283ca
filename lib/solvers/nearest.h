/* The point nearest to the origin in a polyhedron, which is what qp.h and mpc.h reduce to:
 *
 *     minimise |v|^2 / 2   with   low <= offset + M v <= high.
 *
 * A dual active-set method (Goldfarb and Idnani's) that works on the Gram matrix M M' alone, so an
 * iteration's cost grows with the number of active rows and not with the number of variables. */
#pragma once

#include <stdbool.h>

#include "lib/solvers/factor.h"
#include "lib/solvers/outcome.h"

/* Beyond this a value is taken for an overflow, and a bound for none. */
#define NEAREST_HUGE 1e100

struct nearest {
    int variables;
    int rows;
    int stride;   /* `variables`, padded */
    int width;    /* `rows`, padded */
    int capacity; /* of the active set */
    int iteration_limit;

    /* Each row is scaled to unit length, counting its slack if it is soft. */
    double *scale;
    double *unit; /* 1 / scale */
    double *matrix;
    double *softness; /* 1 / weight */
    double *low;
    double *high;
    double *gram; /* with the softness on its diagonal; a row is computed when first needed */
    bool *gram_known;

    /* The last solve. For each row: */
    double *offset;
    double *values; /* less the slack */
    uint8_t *status;
    /* For each active row: */
    int *active;
    const double **active_gram;
    double *sides; /* 1 at the upper bound, -1 at the lower */
    double *multipliers;
    struct factor factor;
    int held; /* zero if the origin was the answer, which leaves the factor as it was */
    int iterations;
    double rounding; /* the error to expect in a value */

    /* Scratch. */
    double *column;
    double *direction;
    double *remainder;
    int *candidates;
    double *violations;
};

/* [setup] With `soft_rows` at most, and an iteration limit of zero for the default. Returns 0 or
 * -ENOMEM; close it either way. */
int nearest_open(struct nearest *solver, int variables, int rows, int soft_rows,
                 int iteration_limit);

/* [setup] Accepts a zeroed solver. */
void nearest_close(struct nearest *solver);

/* [rt] Sets a row of M and its softness: 1 / weight, or zero if hard. False, with the row left
 * zero, unless finite. After changing rows call nearest_forget(), and set their bounds again. */
bool nearest_set_row(struct nearest *solver, int row, const double *values, double softness);
void nearest_forget(struct nearest *solver);

/* [rt] low <= high, and either may be infinite. */
void nearest_set_bounds(struct nearest *solver, int row, double low, double high);

/* [setup] Computes now what solves would otherwise compute as they need it. */
void nearest_prepare(struct nearest *solver);

/* [rt] `offset` is padded to `width` with zeros. Replaces `warm`, in the order of the rows. */
struct qp_result nearest_solve(struct nearest *solver, const double *offset, struct qp_warm *warm);

/* [rt] After a solve that was not QP_INVALID: offset + M v for a hard row. */
static inline double nearest_value(const struct nearest *solver, int row)
{
    return solver->values[row] * solver->unit[row];
}

/* [rt] Likewise: v, and the multiplier of each row. */
void nearest_point(const struct nearest *solver, double *point);
void nearest_multipliers(const struct nearest *solver, double *multipliers);
