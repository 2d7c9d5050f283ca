#include "lib/math/riccati.h"

/* Each doubles the horizon. */
#define MAX_DOUBLINGS 40

/* With W = I + G H:  A <- A W^-1 A,  G <- G + A W^-1 G A',  H <- H + A' H W^-1 A.
 * Returns the largest relative change on the diagonal of H, or NaN. */
static double double_horizon(double *a, double *g, double *h, int n, struct arena arena)
{
    double *w = arena_take(&arena, n * n);
    double *inverse = arena_take(&arena, n * n);
    double *transposed = arena_take(&arena, n * n);
    double *left = arena_take(&arena, n * n);
    double *right = arena_take(&arena, n * n);

    matrix_multiply(w, g, h, n, n, n);
    for (int i = 0; i < n; i++)
        w[i * n + i] += 1;
    matrix_identity(inverse, n);
    if (!matrix_solve(w, inverse, n, n))
        return NAN;
    matrix_transpose(transposed, a, n, n);

    matrix_multiply(left, a, inverse, n, n, n);
    matrix_multiply(right, g, transposed, n, n, n);
    matrix_multiply(w, left, right, n, n, n);
    for (int i = 0; i < n * n; i++)
        g[i] += w[i];

    matrix_multiply(right, inverse, a, n, n, n);
    matrix_multiply(left, transposed, h, n, n, n);
    matrix_multiply(w, left, right, n, n, n);
    for (int i = 0; i < n * n; i++)
        h[i] += w[i];
    double change = 0;
    for (int i = 0; i < n; i++)
        if (w[i * n + i] != 0)
            change = greater(change, fabs(w[i * n + i] / h[i * n + i]));

    matrix_multiply(left, a, right, n, n, n);
    copy_values(a, left, n * n);
    return all_finite(h, n * n) ? change : NAN;
}

bool riccati_solve(double *k, double *p, const double *a, const double *b, const double *q,
                   const double *r, int states, int inputs, struct arena arena)
{
    int n = states;
    int m = inputs;
    double *power = arena_take(&arena, n * n);
    double *g = arena_take(&arena, n * n);
    double *h = arena_take(&arena, n * n);
    double *weight = arena_take(&arena, m * m);
    double *wide = arena_take(&arena, m * n);

    /* Start from G = B R^-1 B' and H = Q. */
    copy_values(power, a, n * n);
    copy_values(h, q, n * n);
    copy_values(weight, r, m * m);
    matrix_transpose(wide, b, n, m);
    if (!matrix_solve(weight, wide, m, n))
        return false;
    matrix_multiply(g, b, wide, n, m, n);

    double change = 1;
    for (int i = 0; i < MAX_DOUBLINGS && change > 1e-12; i++)
        change = double_horizon(power, g, h, n, arena);
    if (!(change <= 1e-12))
        return false;

    /* K = (R + B'PB)^-1 B'PA. */
    matrix_transpose(k, b, n, m);
    matrix_multiply(wide, k, h, m, n, n);
    matrix_multiply(weight, wide, b, m, n, m);
    for (int i = 0; i < m * m; i++)
        weight[i] += r[i];
    matrix_multiply(k, wide, a, m, n, n);
    if (p)
        copy_values(p, h, n * n);
    return matrix_solve(weight, k, m, n);
}
