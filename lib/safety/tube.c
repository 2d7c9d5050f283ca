#include "lib/safety/tube.h"

/* Covers the rounding of a sum of `capacity` magnitudes. */
#define SUM_ROUNDING (1 + 1e-11)

bool tube_open(struct tube *tube, int most_rows, int capacity)
{
    /* An odd number of cache lines keeps the rows from competing for the same cache sets. */
    int lead = round_up(most_rows, TUBE_BLOCK);
    int stride = lead + round_up(capacity, TUBE_BLOCK) + 8;
    size_t size = (size_t)2 * most_rows * stride * sizeof(double);
    *tube = (struct tube){.capacity = capacity, .memory = aligned_alloc(64, size)};
    if (!tube->memory)
        return false;
    memset(tube->memory, 0, size);
    for (int i = 0; i < most_rows; i++) {
        tube->row[i] = tube->memory + (size_t)2 * i * stride + lead;
        tube->spare[i] = tube->row[i] + stride;
    }
    return true;
}

void tube_close(struct tube *tube)
{
    free(tube->memory);
}

void tube_reset(struct tube *tube, int rows)
{
    tube->rows = rows;
    tube->count = tube->axes = 0;
    tube->tolerance = 0;
    zero_values(tube->centre, rows);
    zero_values(tube->radius, rows);
}

/* The index of a new generator, which is zero. */
static inline int append(struct tube *tube)
{
    assert(tube->count < tube->capacity);
    for (int i = 0; tube->count % TUBE_BLOCK == 0 && i < tube->rows; i++)
        memset(tube->row[i] + tube->count, 0, TUBE_BLOCK * sizeof(double));
    return tube->count++;
}

void tube_add(struct tube *tube, const double *direction, int length, double size)
{
    if (size == 0)
        return;
    int k = append(tube);
    for (int i = 0; i < length; i++) {
        tube->row[i][k] = size * direction[i];
        tube->radius[i] += fabs(size * direction[i]) * SUM_ROUNDING;
    }
}

void tube_add_axis(struct tube *tube, int row, double size)
{
    if (size == 0)
        return;
    tube->row[row][append(tube)] = size;
    tube->radius[row] += size * SUM_ROUNDING;
}

/* result = sum(weights[j] rows[j]). Returns its radius. */
SIMD_KERNEL static double sum_rows(const struct tube *tube, double *result, double *const *rows,
                                   const double *weights, int length)
{
    quad squares = {0};
    for (int k = -tube->axes; k < 0; k += QUAD) {
        quad sum = {0};
        for (int j = 0; j < length; j++)
            sum += weights[j] * QUAD_AT(rows[j] + k);
        QUAD_AT(result + k) = sum;
        squares += sum * sum;
    }
    quad total = {0};
    for (int k = 0, count = tube->count; k < count; k += TUBE_BLOCK) {
        quad a = {0};
        quad b = {0};
        quad c = {0};
        quad d = {0};
        for (int j = 0; j < length; j++) {
            const double *row = rows[j] + k;
            a += weights[j] * QUAD_AT(row);
            b += weights[j] * QUAD_AT(row + QUAD);
            c += weights[j] * QUAD_AT(row + 2 * QUAD);
            d += weights[j] * QUAD_AT(row + 3 * QUAD);
        }
        QUAD_AT(result + k) = a;
        QUAD_AT(result + k + QUAD) = b;
        QUAD_AT(result + k + 2 * QUAD) = c;
        QUAD_AT(result + k + 3 * QUAD) = d;
        total += (QUAD_ABS(a) + QUAD_ABS(b)) + (QUAD_ABS(c) + QUAD_ABS(d));
    }
    return (QUAD_SUM(total) + sqrt(QUAD_SUM(squares))) * SUM_ROUNDING;
}

double tube_support(const struct tube *tube, const double *weights, int length)
{
    return sum_rows(tube, tube->spare[0], tube->row, weights, length) +
           1e-13 * dot_bound(weights, tube->radius, length);
}

double tube_difference(const struct tube *tube, int first, int second)
{
    double *const rows[] = {tube->row[first], tube->row[second]};
    return sum_rows(tube, tube->spare[0], rows, (const double[]){1, -1}, 2);
}

void tube_measure(struct tube *tube)
{
    for (int i = 0; i < tube->rows; i++)
        tube->radius[i] = sum_rows(tube, tube->spare[0], tube->row + i, (const double[]){1}, 1);
}

static void exchange(double **a, double **b)
{
    double *kept = *a;
    *a = *b;
    *b = kept;
}

void tube_map(struct tube *tube, int first, int count, const double *weights, int length)
{
    for (int i = 0; i < count; i++)
        tube->radius[first + i] =
            sum_rows(tube, tube->spare[i], tube->row, weights + i * length, length);
    for (int i = 0; i < count; i++)
        exchange(&tube->row[first + i], &tube->spare[i]);
    if (first + count > tube->rows)
        tube->rows = first + count;
}

void tube_shift(struct tube *tube, int count)
{
    tube->rows -= count;
    for (int i = tube->rows - count; i < tube->rows; i++) {
        exchange(&tube->row[i], &tube->row[i + count]);
        tube->centre[i] = tube->centre[i + count];
        tube->radius[i] = tube->radius[i + count];
    }
}
