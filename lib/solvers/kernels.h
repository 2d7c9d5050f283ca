/* The products in which the solvers spend their time, for use inside a SIMD_KERNEL. Widths are
 * multiples of QUAD, and rows are padded to them with zeros. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "lib/math/simd.h"

#define CACHE_LINE 64

/* [setup] Zeroed doubles that start on a cache line, or NULL. They are written, so that no solve
 * is the first to touch a page. */
static inline double *aligned_values(int count)
{
    size_t size = round_up((count + 1) * (int)sizeof(double), CACHE_LINE);
    double *values = aligned_alloc(CACHE_LINE, size);
    return values ? memset(values, 0, size) : NULL;
}

/* [rt] The four products of `vector` with the rows that start at `rows`. */
SIMD_INLINE void four_products(quad *products, const double *rows, int stride, const double *vector,
                               int width)
{
    quad a = {0};
    quad b = {0};
    quad c = {0};
    quad d = {0};
    for (int j = 0; j < width; j += QUAD) {
        quad part = QUAD_AT(vector + j);
        a += part * QUAD_AT(rows + j);
        b += part * QUAD_AT(rows + stride + j);
        c += part * QUAD_AT(rows + 2 * stride + j);
        d += part * QUAD_AT(rows + 3 * stride + j);
    }
    quad ab = __builtin_shufflevector(a, b, 0, 4, 2, 6) + __builtin_shufflevector(a, b, 1, 5, 3, 7);
    quad cd = __builtin_shufflevector(c, d, 0, 4, 2, 6) + __builtin_shufflevector(c, d, 1, 5, 3, 7);
    *products =
        __builtin_shufflevector(ab, cd, 0, 1, 4, 5) + __builtin_shufflevector(ab, cd, 2, 3, 6, 7);
}

/* subtract_rows() on `quads` vectors from column `at`: a constant, so the sums stay in registers.
 */
SIMD_INLINE void subtract_block(double *result, const double *from, const double *const *rows,
                                const double *factors, int count, int at, int quads)
{
    quad sums[8];
#pragma GCC unroll 8
    for (int j = 0; j < quads; j++)
        sums[j] = QUAD_AT(from + at + j * QUAD);
    for (int i = 0; i < count; i++) {
        const double *row = rows[i] + at;
#pragma GCC unroll 8
        for (int j = 0; j < quads; j++)
            sums[j] -= factors[i] * QUAD_AT(row + j * QUAD);
    }
#pragma GCC unroll 8
    for (int j = 0; j < quads; j++)
        QUAD_AT(result + at + j * QUAD) = sums[j];
}

/* [rt] result = from - the sum of factors[i] rows[i]. `result` may be `from`. */
SIMD_INLINE void subtract_rows(double *result, const double *from, const double *const *rows,
                               const double *factors, int count, int width)
{
    int at = 0;
    for (; at + 8 * QUAD <= width; at += 8 * QUAD)
        subtract_block(result, from, rows, factors, count, at, 8);
#pragma GCC unroll 7
    for (int quads = 1; quads < 8; quads++)
        if (width - at == quads * QUAD)
            subtract_block(result, from, rows, factors, count, at, quads);
}

/* [rt] row -= factor * other. */
SIMD_INLINE void subtract_row(double *row, double factor, const double *other, int width)
{
    for (int j = 0; j < width; j += QUAD)
        QUAD_AT(row + j) -= factor * QUAD_AT(other + j);
}
