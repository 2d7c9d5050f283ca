#include "lib/math/matrix.h"

#include "lib/base/macros.h"

struct arena arena_new(int order)
{
    size_t count = (size_t)ARENA_MATRICES * (order + 1) * (order + 1);
    double *memory = calloc(count, sizeof *memory);
    return (struct arena){memory, memory ? memory + count : NULL};
}

void arena_close(struct arena *arena)
{
    free(arena->next);
}

void matrix_identity(double *a, int order)
{
    zero_values(a, order * order);
    for (int i = 0; i < order; i++)
        a[i * order + i] = 1;
}

void matrix_transpose(double *result, const double *a, int rows, int columns)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            result[j * rows + i] = a[i * columns + j];
}

/* row += factor * other. */
static inline void add_multiple(double *row, double factor, const double *other, int count)
{
#pragma omp simd
    for (int j = 0; j < count; j++)
        row[j] += factor * other[j];
}

SIMD_KERNEL static void multiply_wide(double *result, const double *a, const double *b, int rows,
                                      int inner, int columns)
{
    zero_values(result, rows * columns);
    for (int i = 0; i < rows; i++)
        for (int k = 0; k < inner; k++)
            add_multiple(result + i * columns, a[i * inner + k], b + k * columns, columns);
}

void matrix_multiply(double *result, const double *a, const double *b, int rows, int inner,
                     int columns)
{
    if (columns >= 8) {
        multiply_wide(result, a, b, rows, inner, columns);
        return;
    }
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            double sum = 0;
            for (int k = 0; k < inner; k++)
                sum += a[i * inner + k] * b[k * columns + j];
            result[i * columns + j] = sum;
        }
}

double matrix_largest(const double *a, int count)
{
    double largest = 0;
    for (int i = 0; i < count; i++) {
        if (isnan(a[i]))
            return NAN;
        largest = greater(largest, fabs(a[i]));
    }
    return largest;
}

static void swap_rows(double *a, int first, int second, int columns)
{
    for (int j = 0; j < columns; j++) {
        double kept = a[first * columns + j];
        a[first * columns + j] = a[second * columns + j];
        a[second * columns + j] = kept;
    }
}

/* Gaussian elimination with partial pivoting. */
SIMD_KERNEL static void eliminate(double *a, double *b, int order, int columns)
{
    for (int k = 0; k < order; k++) {
        int pivot = k;
        for (int i = k + 1; i < order; i++)
            if (fabs(a[i * order + k]) > fabs(a[pivot * order + k]))
                pivot = i;
        swap_rows(a, k, pivot, order);
        swap_rows(b, k, pivot, columns);
        for (int i = k + 1; i < order; i++) {
            double factor = -a[i * order + k] / a[k * order + k];
            add_multiple(a + i * order + k, factor, a + k * order + k, order - k);
            add_multiple(b + i * columns, factor, b + k * columns, columns);
        }
    }
    for (int k = order - 1; k >= 0; k--) {
        for (int i = k + 1; i < order; i++)
            add_multiple(b + k * columns, -a[k * order + i], b + i * columns, columns);
        for (int j = 0; j < columns; j++)
            b[k * columns + j] /= a[k * order + k];
    }
}

bool matrix_solve(double *a, double *b, int order, int columns)
{
    eliminate(a, b, order, columns);
    return all_finite(b, order * columns);
}

bool matrix_cholesky(double *a, int order)
{
    for (int i = 0; i < order; i++) {
        double *row = a + i * order;
        for (int j = 0; j < i; j++)
            row[j] = (row[j] - dot(row, a + j * order, j)) / a[j * order + j];
        double square = row[i] - dot(row, row, i);
        if (!(square > 0))
            return false;
        row[i] = sqrt(square);
        zero_values(row + i + 1, order - i - 1);
    }
    return true;
}

/* Gelfand's formula: the k-th root of the norm of A^k, for k = 2^24, by repeated squaring. */
double matrix_spectral_radius(const double *a, int order, struct arena arena)
{
    int count = order * order;
    double *power = arena_take(&arena, count);
    double *square = arena_take(&arena, count);
    copy_values(square, a, count);
    double log_radius = 0;
    for (int k = 0; k <= 24; k++) {
        double norm = order * matrix_largest(square, count);
        if (!(norm > 0))
            return norm;
        log_radius += ldexp(log(norm), -k);
        for (int i = 0; i < count; i++)
            power[i] = square[i] / norm;
        matrix_multiply(square, power, power, order, order, order);
    }
    return exp(log_radius);
}

/* With P(h) the integral of exp(A s) from 0 to h: ad = I + P A and bd = P B. P comes from its
 * series for a short step, which is then doubled: P(2h) = P(h) + exp(A h) P(h). */
void matrix_discretise(double *ad, double *bd, const double *a, const double *b, int states,
                       int inputs, double period, struct arena arena)
{
    int n = states;
    double *integral = arena_take(&arena, n * n);
    double *product = arena_take(&arena, n * n);
    double norm = n * matrix_largest(a, n * n) * period;
    int doublings = norm > 0.25 && isfinite(norm) ? ilogb(norm) + 3 : 0;
    double h = ldexp(period, -doublings);

    zero_values(integral, n * n);
    for (int k = 12; k >= 1; k--) {
        matrix_multiply(product, a, integral, n, n, n);
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                integral[i * n + j] = ((i == j) + product[i * n + j]) * h / k;
    }
    for (int k = 0;; k++) {
        matrix_multiply(ad, integral, a, n, n, n);
        for (int i = 0; i < n; i++)
            ad[i * n + i] += 1;
        if (k == doublings)
            break;
        matrix_multiply(product, ad, integral, n, n, n);
        add_multiple(integral, 1, product, n * n);
    }
    matrix_multiply(bd, integral, b, n, n, inputs);
}
