#include "lib/safety/tube.h"

#include "lib/math/simd.h"

/* Rows are worked through in blocks, and are zero from `count` to the end of its block. */
#define BLOCK (4 * QUAD)

/* Covers the rounding of a sum of `capacity` magnitudes. */
#define SUM_ROUNDING (1 + 1e-11)

bool tube_open(struct tube *tube, int most_rows, int capacity)
{
    /* An odd number of cache lines keeps the rows from competing for the same cache sets. */
    int stride = round_up(capacity, BLOCK) + 8;
    size_t size = (size_t)2 * most_rows * stride * sizeof(double);
    *tube = (struct tube){.capacity = capacity, .memory = aligned_alloc(64, size)};
    if (!tube->memory)
        return false;
    memset(tube->memory, 0, size);
    for (int i = 0; i < most_rows; i++) {
        tube->row[i] = tube->memory + (size_t)2 * i * stride;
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
    tube->count = 0;
    zero_values(tube->centre, rows);
    zero_values(tube->radius, rows);
}

/* The index of a new generator, which is zero. */
static inline int append(struct tube *tube)
{
    assert(tube->count < tube->capacity);
    for (int i = 0; tube->count % BLOCK == 0 && i < tube->rows; i++)
        memset(tube->row[i] + tube->count, 0, BLOCK * sizeof(double));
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

/* result = sum(weights[j] rows[j]) over `count` generators. Returns the sum of its magnitudes. */
SIMD_KERNEL static double sum_rows(double *result, double *const *rows, const double *weights,
                                   int length, int count)
{
    quad total = {0};
    for (int k = 0; k < count; k += BLOCK) {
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
    return QUAD_SUM(total) * SUM_ROUNDING;
}

double tube_support(const struct tube *tube, const double *weights, int length)
{
    return sum_rows(tube->spare[0], tube->row, weights, length, tube->count) +
           1e-13 * dot_bound(weights, tube->radius, length);
}

double tube_difference(const struct tube *tube, int first, int second)
{
    double *const rows[] = {tube->row[first], tube->row[second]};
    return sum_rows(tube->spare[0], rows, (const double[]){1, -1}, 2, tube->count);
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
            sum_rows(tube->spare[i], tube->row, weights + i * length, length, tube->count);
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

/* A size that at least half of the generators are no larger than, and not many more. Sizes are at
 * most the number of rows, and are counted in classes of a quarter of an octave. */
static double middle_size(const double *sizes, int count)
{
    enum {
        CLASSES = 256,
        CLASS_SHIFT = 50,                  /* leaves the exponent and two bits */
        TOP_CLASS = ((1023 + 8) << 2) - 1, /* just below 256 */
    };
    int counts[CLASSES] = {0};
    for (int k = 0; k < count; k++) {
        int64_t bits;
        memcpy(&bits, &sizes[k], sizeof bits);
        int64_t below_top = TOP_CLASS - (bits >> CLASS_SHIFT);
        counts[below_top < 0 ? 0 : below_top < CLASSES ? below_top : CLASSES - 1]++;
    }
    int class = CLASSES;
    for (int seen = 0; 2 * seen < count;)
        seen += counts[--class];
    int64_t bits = (int64_t)(TOP_CLASS - class + 1) << CLASS_SHIFT;
    double size;
    memcpy(&size, &bits, sizeof size);
    return size;
}

SIMD_KERNEL static void measure(const struct tube *tube, double *sizes)
{
    zero_values(sizes, round_up(tube->count, QUAD));
    for (int i = 0; i < tube->rows; i++) {
        double weight = 1 / (tube->radius[i] + INTERVAL_TINY);
        for (int k = 0; k < tube->count; k += QUAD)
            QUAD_AT(sizes + k) += weight * QUAD_ABS(QUAD_AT(tube->row[i] + k));
    }
}

/* Moves the generators of the smaller half to the spare rows. Returns how many. */
static int split(struct tube *tube)
{
    /* The last spare row is free: the tube is reduced between the steps of a plan. */
    double *sizes = tube->spare[tube->rows];
    measure(tube, sizes);
    double threshold = middle_size(sizes, tube->count);
    int kept = 0;
    int moved = 0;
    for (int k = 0; k < tube->count; k++) {
        bool large = sizes[k] > threshold;
        for (int i = 0; i < tube->rows; i++)
            tube->spare[i][moved] = tube->row[i][kept] = tube->row[i][k];
        kept += large;
        moved += !large;
    }
    for (int i = 0; i < tube->rows; i++) {
        zero_values(tube->row[i] + kept, round_up(kept, BLOCK) - kept);
        zero_values(tube->spare[i] + moved, round_up(moved, BLOCK) - moved);
    }
    tube->count = kept;
    return moved;
}

SIMD_KERNEL static double row_product(const double *a, const double *b, int count)
{
    quad sum = {0};
    for (int k = 0; k < count; k += QUAD)
        sum += QUAD_AT(a + k) * QUAD_AT(b + k);
    return QUAD_SUM(sum);
}

/* The small generators G are boxed in the basis L, the Cholesky factor of GG', in which they are
 * as round as can be. Boxing on the axes would lose the correlations that feedback relies on. */
void tube_reduce(struct tube *tube, int most, struct arena arena)
{
    if (tube->count <= most)
        return;
    int n = tube->rows;
    int moved = split(tube);
    double *basis = arena_take(&arena, n * n);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++)
            basis[i * n + j] = row_product(tube->spare[i], tube->spare[j], moved);
        basis[i * n + i] = basis[i * n + i] * (1 + 1e-6) + 1e-100;
    }
    if (!matrix_cholesky(basis, n))
        matrix_identity(basis, n);

    /* Row by row, G becomes the solution Y of L Y = G. */
    double weights[MAX_ROWS];
    double sizes[MAX_ROWS];
    for (int i = 0; i < n; i++) {
        double inverse = 1 / basis[i * n + i];
        for (int j = 0; j < i; j++)
            weights[j] = -basis[i * n + j] * inverse;
        weights[i] = inverse;
        sizes[i] = sum_rows(tube->spare[i], tube->spare, weights, i + 1, moved);
    }
    const double one = 1;
    for (int i = 0; i < n; i++)
        tube->radius[i] = sum_rows(tube->spare[0], tube->row + i, &one, 1, tube->count);
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < n; i++)
            weights[i] = basis[i * n + j];
        tube_add(tube, weights, n, sizes[j] * (1 + 1e-6));
    }
}
