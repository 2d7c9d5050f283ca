#include "lib/fitting/modes.h"

#include <lapacke.h>

#include "lib/math/matrix.h"

/* Spoils the matrix, whose rows are `stride` apart. */
static double largest_modulus(double *a, int order, int stride)
{
    double real[KOOPMAN_MAX_HISTORY + KOOPMAN_MAX_TERMS];
    double imaginary[LENGTH(real)];
    if (!all_finite(a, (order - 1) * stride + order) ||
        LAPACKE_dgeev(LAPACK_COL_MAJOR, 'N', 'N', order, a, stride, real, imaginary, NULL, 1, NULL,
                      1) != 0)
        return INFINITY;
    double radius = 0;
    for (int i = 0; i < order; i++)
        radius = greater(radius, hypot(real[i], imaginary[i]));
    return radius;
}

int modes_radius(struct koopman *model, bool lifted, double *radius, struct error *error)
{
    int order = lifted ? model->lifted_size : model->history_size;
    int m = model->signals.input_count;
    CLEANUP(free_at_exit) double *a = calloc(order, (order + m + 1) * sizeof *a);
    if (!a)
        return FAIL_MEMORY(error);
    double *b = a + order * order;
    double history[KOOPMAN_MAX_HISTORY];
    double input[MAX_INPUTS];
    koopman_middle(model, history, input);
    if (lifted)
        koopman_matrices(model, a, b, b + order * m);
    else
        koopman_linearise(model, history, input, a, b, b + order * m);
    *radius = largest_modulus(a, order, order);
    return 0;
}

int modes_damp_terms(struct koopman *model, double radius, struct error *error)
{
    int count = model->term_count;
    int first = model->width - count;
    double *rows = model->weights + model->signals.state_count * model->width;
    CLEANUP(free_at_exit) double *copy = calloc(count, model->width * sizeof *copy);
    if (!copy)
        return FAIL_MEMORY(error);
    copy_values(copy, rows, count * model->width);
    double scale = lesser(1, radius / largest_modulus(copy + first, count, model->width));
    double history[KOOPMAN_MAX_HISTORY];
    double input[MAX_INPUTS];
    koopman_middle(model, history, input);
    const double *rest = koopman_regressors(model, history, input) + first;
    for (int i = 0; i < count; i++) {
        double *row = rows + i * model->width + first;
        for (int j = 0; j < count; j++)
            row[j] *= scale;
        row[-1] = rest[i] - dot(row, rest, count);
    }
    return 0;
}
