/* Small dense matrices, row-major, fit for real-time threads: nothing here allocates. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

#include "lib/math/scalar.h"

/* Room for temporaries. Passed by value, so what a function takes is free again on its return. */
struct arena {
    double *next;
    double *end;
};

/* [setup] Room for ARENA_MATRICES square matrices of the given order, which is more than any chain
 * of calls here and in lib/control takes. `next` is NULL on failure; the caller frees it. */
#define ARENA_MATRICES 24
struct arena arena_new(int order);

/* [setup] For CLEANUP, on an arena from which nothing has been taken. */
void arena_close(struct arena *arena);

/* [rt] `count` doubles, not cleared. */
static inline double *arena_take(struct arena *arena, int count)
{
    assert(count <= arena->end - arena->next);
    arena->next += count;
    return arena->next - count;
}

/* All [rt]. Results may not overlap operands. */

static inline double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The sum of |a[i]| b[i]: the most that a . x can be where |x| <= b. */
static inline double dot_bound(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += fabs(a[i]) * b[i];
    return sum;
}

void matrix_identity(double *a, int order);
void matrix_transpose(double *result, const double *a, int rows, int columns);

/* result (rows x columns) = a (rows x inner) b (inner x columns). */
void matrix_multiply(double *result, const double *a, const double *b, int rows, int inner,
                     int columns);

/* The largest magnitude of an entry; NaN if there is one. */
double matrix_largest(const double *a, int count);

/* Replaces b (order x columns) with the solution of a x = b, and spoils a. False if a is singular
 * or anything is not finite. */
bool matrix_solve(double *a, double *b, int order, int columns);

/* Replaces a symmetric matrix with its lower Cholesky factor. False unless positive definite. */
bool matrix_cholesky(double *a, int order);

/* An estimate from above of the largest modulus of an eigenvalue. */
double matrix_spectral_radius(const double *a, int order, struct arena arena);

/* Samples x' = A x + B u with u held for `period`: x+ = ad x + bd u. */
void matrix_discretise(double *ad, double *bd, const double *a, const double *b, int states,
                       int inputs, double period, struct arena arena);
