/* The inverse of the Gram matrix G of the active rows, kept as a square root: R'R = G^-1. Unlike a
 * Cholesky factor it needs no substitution, only products, which vectorise; and a row leaves by one
 * reflection, which is stable. For use inside a SIMD_KERNEL. All [rt]. */
#pragma once

#include <math.h>

#include "lib/solvers/kernels.h"

struct factor {
    int count;
    /* So many leading rows of R have never been reflected. They are triangular, and depend only on
     * as many leading active rows, so a later solve that starts with those may keep them. */
    int pristine;
    int stride;
    double *root; /* R; zero outside count x count */
};

/* solution = G^-1 vector. Returns vector' G^-1 vector. The padding of `vector` must be finite. */
SIMD_INLINE double factor_solve(const struct factor *factor, const double *vector, double *solution)
{
    int stride = factor->stride;
    int whole = round_up(factor->count, QUAD);
    int triangular = factor->pristine;
    const double *rows = factor->root;
    quad squares = {0};
    int written = 0;
    for (int i = 0; i < whole; i += QUAD, rows += QUAD * stride) {
        int width = i + QUAD <= triangular ? i + QUAD : whole;
        quad products;
        four_products(&products, rows, stride, vector, width);
        squares += products * products;
        for (int j = 0; j < width; j += QUAD) {
            quad sum = products[0] * QUAD_AT(rows + j) + products[1] * QUAD_AT(rows + stride + j) +
                       products[2] * QUAD_AT(rows + 2 * stride + j) +
                       products[3] * QUAD_AT(rows + 3 * stride + j);
            if (j < written)
                sum += QUAD_AT(solution + j);
            QUAD_AT(solution + j) = sum;
        }
        written = width;
    }
    return QUAD_SUM(squares);
}

/* Adds a row that is `solution` times the others, plus a part of squared length `pivot`. */
SIMD_INLINE void factor_append(struct factor *factor, const double *solution, double pivot)
{
    int count = factor->count;
    double *row = factor->root + count * factor->stride;
    double scale = 1 / sqrt(pivot);
    for (int j = 0; j < count; j += QUAD)
        QUAD_AT(row + j) = -scale * QUAD_AT(solution + j);
    row[count] = scale;
    factor->pristine += factor->pristine == count;
    factor->count++;
}

/* Keeps the first `count` rows, which must be pristine. */
SIMD_INLINE void factor_truncate(struct factor *factor, int count)
{
    int whole = round_up(factor->count, QUAD);
    for (int i = count; i < factor->count; i++)
        memset(factor->root + i * factor->stride, 0, whole * sizeof(double));
    factor->count = count;
    factor->pristine = count;
}

/* Removes the row at `place`; the last takes its place. A reflection gathers that column of R into
 * the last row of R, which is then dropped. `sum` is scratch for a row. */
SIMD_INLINE void factor_remove(struct factor *factor, int place, double *sum)
{
    int stride = factor->stride;
    int width = round_up(factor->count, QUAD);
    int last = --factor->count;
    int first = factor->pristine = place < factor->pristine ? place : factor->pristine;
    double *root = factor->root;
    double *last_row = root + last * stride;

    for (int j = 0; j < width; j += QUAD) {
        quad part = {0};
        for (int i = first; i <= last; i++)
            part += root[i * stride + place] * QUAD_AT(root + i * stride + j);
        QUAD_AT(sum + j) = part;
    }
    double length = copysign(sqrt(sum[place]), last_row[place]);
    double scale = 1 / (length * (length + last_row[place]));
    subtract_row(sum, -length, last_row, width);
    for (int i = first; i < last; i++) {
        double *row = root + i * stride;
        double entry = scale * row[place];
        double moved = row[last] - entry * sum[last];
        subtract_row(row, entry, sum, width);
        row[place] = moved;
        row[last] = 0;
    }
    memset(last_row, 0, width * sizeof(double));
}
