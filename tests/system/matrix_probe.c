/* Lets test_lqr.py see inside lib/math. Reads doubles: states, inputs, period, A, B, Q, R. Writes
 * doubles: the sampled A and B, the gain, the cost to go, and the sampled A's spectral radius. */
#include "lib/base/limits.h"
#include "lib/base/macros.h"
#include "lib/math/riccati.h"

int main(void)
{
    static double given[3 + 4 * MAX_STATES * MAX_STATES];
    static double found[1 + 4 * MAX_STATES * MAX_STATES];
    if (fread(given, sizeof *given, LENGTH(given), stdin) < 3)
        return 2;
    int n = (int)given[0];
    int m = (int)given[1];
    const double *a = given + 3;
    const double *b = a + n * n;
    const double *q = b + n * m;
    double *ad = found;
    double *bd = ad + n * n;
    double *gain = bd + n * m;
    double *cost = gain + m * n;
    CLEANUP(arena_close) struct arena arena = arena_new(n + m);
    matrix_discretise(ad, bd, a, b, n, m, given[2], arena);
    if (!riccati_solve(gain, cost, ad, bd, q, q + n * n, n, m, arena))
        return 1;
    cost[n * n] = matrix_spectral_radius(ad, n, arena);
    fwrite(found, sizeof *found, 2 * n * (n + m) + 1, stdout);
    return 0;
}
