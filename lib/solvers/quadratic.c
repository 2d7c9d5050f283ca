#include "lib/solvers/quadratic.h"

#include "lib/base/macros.h"
#include "lib/math/matrix.h"

/* Of the largest entry. */
#define ROUNDING 1e-8

int quadratic_check(const double *matrix, int order, const char *name, struct error *error)
{
    if (!all_finite(matrix, order * order))
        return FAIL(error, -EINVAL, "%s is not finite", name);
    double margin = ROUNDING * matrix_largest(matrix, order * order);
    CLEANUP(free_at_exit) double *lifted = calloc(order * order, sizeof *lifted);
    if (!lifted)
        return FAIL_MEMORY(error);
    for (int i = 0; i < order; i++)
        for (int j = 0; j < order; j++) {
            if (fabs(matrix[i * order + j] - matrix[j * order + i]) > margin)
                return FAIL(error, -EINVAL, "%s is not symmetric", name);
            lifted[i * order + j] = matrix[i * order + j] + (i == j ? margin : 0);
        }
    if (margin > 0 && !matrix_cholesky(lifted, order))
        return FAIL(error, -EINVAL, "%s is negative in some direction", name);
    return 0;
}

bool quadratic_inverse_root(double *matrix, int order)
{
    if (!matrix_cholesky(matrix, order))
        return false;
    /* Row j of the result solves L z = e_j. It takes the place of row j of L, which the later rows
     * do not need. */
    for (int j = 0; j < order; j++) {
        double *z = matrix + j * order;
        zero_values(z, j);
        z[j] = 1 / z[j];
        for (int i = j + 1; i < order; i++)
            z[i] = -dot(matrix + i * order + j, z + j, i - j) / matrix[i * order + i];
    }
    return all_finite(matrix, order * order);
}
