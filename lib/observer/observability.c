/* Finds what linear readings cannot reveal, by elimination on the rows of C, C A, C A^2 and so on.
 * A number counts as zero when it is small beside the terms that made it, whatever its unit. */
#include "lib/observer/design.h"

#define CANCELLED 1e-9

struct basis {
    int order;
    int count;
    double *rows; /* each is 1 at its pivot, and 0 at the pivots before it */
    int pivots[ESTIMATOR_MAX_ORDER];
    bool is_pivot[ESTIMATOR_MAX_ORDER];
};

/* Adds what is new in `row`. `size` holds the magnitudes that were summed in each entry. */
static void extend(struct basis *basis, double *row, double *size, const double *spread)
{
    int order = basis->order;
    for (int k = 0; k < basis->count; k++) {
        int pivot = basis->pivots[k];
        double factor = fabs(row[pivot]) > CANCELLED * size[pivot] ? row[pivot] : 0;
        for (int j = 0; j < order; j++) {
            row[j] -= factor * basis->rows[k * order + j];
            size[j] += fabs(factor * basis->rows[k * order + j]);
        }
    }
    int pivot = -1;
    for (int j = 0; j < order; j++) {
        if (basis->is_pivot[j] || !(fabs(row[j]) > CANCELLED * size[j]))
            row[j] = 0;
        else if (pivot < 0 || fabs(row[j]) * spread[j] > fabs(row[pivot]) * spread[pivot])
            pivot = j;
    }
    if (pivot < 0)
        return;
    for (int j = 0; j < order; j++)
        basis->rows[basis->count * order + j] = row[j] / row[pivot];
    basis->is_pivot[pivot] = true;
    basis->pivots[basis->count++] = pivot;
}

int observability_find_hidden(const double *a, const double *c, const double *spread, int order,
                              int sensors, struct arena arena)
{
    struct basis basis = {.order = order, .rows = arena_take(&arena, order * order)};
    double *columns = arena_take(&arena, order * order);
    double row[ESTIMATOR_MAX_ORDER];
    double size[ESTIMATOR_MAX_ORDER];
    matrix_transpose(columns, a, order, order);
    for (int i = 0; i < sensors; i++) {
        for (int j = 0; j < order; j++) {
            row[j] = c[i * order + j];
            size[j] = fabs(row[j]);
        }
        extend(&basis, row, size, spread);
    }
    for (int k = 0; k < basis.count; k++) {
        for (int j = 0; j < order; j++) {
            row[j] = size[j] = 0;
            for (int i = 0; i < order; i++) {
                double term = basis.rows[k * order + i] * columns[j * order + i];
                row[j] += term;
                size[j] += fabs(term);
            }
        }
        extend(&basis, row, size, spread);
    }
    for (int j = 0; j < order; j++)
        if (!basis.is_pivot[j])
            return j;
    return -1;
}
