/* For x' = A x + g(t) and P the integral of exp(A s) from 0 to h,
 *
 *     x(h) = x(0) + P (A x(0) + mean g) + sum over k >= 1 of (A^k/k!) integral((s^k - mean s^k) g).
 *
 * The first part maps the tube and adds a generator for each uncertain part of mean g. The sum is
 * what g can do by varying within the stretch; it goes into a box, with the rest of P's series. */
#include "lib/safety/flow.h"

#include "lib/math/simd.h"

#define LEAST_TERMS 3
#define MOST_TERMS 16
#define USUAL_STRETCH 2
/* With T = (A h)^k/k!, term k of the sum is at most h |T| variation times these. */
#define FIRST_VARIATION 0.25
#define LATER_VARIATION 0.52
#define ROUNDING 1e-12

/* Square matrices here have rows of `stride` doubles, padded with zeros to whole vectors. */
struct series {
    int order;
    int stride;
    double *integral;  /* P, as far as it was summed */
    double *variation; /* times the variation of g, it bounds the sum */
    double *last;      /* the last T */
    int terms;
    /* All later |T| together take the speeds to at most tail |last| sizes. */
    double tail;
    double sizes[MAX_STATES];
};

/* result = factor * a b, for `rows` rows of a. */
SIMD_INLINE void multiply(double *result, const double *a, int a_stride, double *const *b_rows,
                          int rows, int inner, int width, double factor)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < width; j += QUAD) {
            quad sum = {0};
            for (int k = 0; k < inner; k++)
                sum += a[i * a_stride + k] * QUAD_AT(b_rows[k] + j);
            QUAD_AT(result + i * width + j) = factor * sum;
        }
}

/* Finds `sizes`, no less than the speeds, that |A| h stretches little. Returns by how much. */
SIMD_INLINE double find_stretch(const struct enclosure *enclosure, int n, double h, double *sizes)
{
    for (int i = 0; i < n; i++)
        sizes[i] = enclosure->speed[i] + INTERVAL_TINY;
    for (int round = 0;; round++) {
        double stretched[MAX_STATES];
        double stretch = 0;
        for (int i = 0; i < n; i++) {
            stretched[i] = h * dot_bound(planes_slopes(enclosure->planes, i), sizes, n);
            stretch = greater(stretch, stretched[i] / sizes[i]);
        }
        if (stretch < USUAL_STRETCH || round == n)
            return stretch;
        for (int i = 0; i < n; i++)
            sizes[i] = greater(sizes[i], stretched[i]);
    }
}

SIMD_INLINE bool sum_series(struct series *series, const struct enclosure *enclosure,
                            double *const *slopes, double h, struct arena arena)
{
    int n = series->order;
    int stride = series->stride;
    double stretch = find_stretch(enclosure, n, h, series->sizes);
    if (!(2 * stretch <= MOST_TERMS))
        return false;
    series->terms = (int)greater(LEAST_TERMS, 2 * stretch);
    series->tail = stretch / (series->terms + 1 - stretch);

    /* Columns past the states pick up other slopes here, and are never read. */
    double *term = series->last;
    double *next = arena_take(&arena, n * stride);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < stride; j += QUAD) {
            quad first = h * QUAD_AT(slopes[i] + j);
            QUAD_AT(term + i * stride + j) = first;
            QUAD_AT(series->integral + i * stride + j) = h / 2 * first;
            QUAD_AT(series->variation + i * stride + j) = FIRST_VARIATION * h * QUAD_ABS(first);
        }
        series->integral[i * stride + i] += h;
    }
    for (int k = 2; k <= series->terms; k++) {
        multiply(next, term, stride, slopes, n, n, stride, h / k);
        double share = h / (k + 1);
        for (int j = 0; j < n * stride; j += QUAD) {
            quad value = QUAD_AT(next + j);
            QUAD_AT(term + j) = value;
            QUAD_AT(series->integral + j) += share * value;
            QUAD_AT(series->variation + j) += LATER_VARIATION * h * QUAD_ABS(value);
        }
    }
    return true;
}

/* `effects` is P times the slopes: states x symbols. */
SIMD_INLINE void map_tube(struct tube *tube, const struct enclosure *enclosure,
                          const struct series *series, const double *effects,
                          const struct drive *drives, struct arena arena)
{
    const struct planes *planes = enclosure->planes;
    int n = enclosure->filter->states;
    int m = enclosure->filter->inputs;
    bool moving = tube->rows > n + m;
    double offset[MAX_POINT];
    for (int j = 0; j < n; j++)
        offset[j] = tube->centre[j] - planes->middle[j];
    for (int j = 0; j < m; j++)
        offset[n + j] = drives[j].held * tube->centre[n + j] + drives[j].offset -
                        planes->middle[n + j] +
                        (moving ? drives[j].next * tube->centre[n + m + j] : 0);

    double *weights = arena_take(&arena, n * tube->rows);
    for (int i = 0; i < n; i++) {
        const double *effect = effects + i * planes->width;
        double *row = weights + i * tube->rows;
        for (int j = 0; j < n; j++)
            row[j] = effect[j] + (i == j);
        for (int j = 0; j < m; j++) {
            row[n + j] = effect[n + j] * drives[j].held;
            if (moving)
                row[n + m + j] = effect[n + j] * drives[j].next;
        }
        tube->centre[i] += dot(series->integral + i * series->stride, enclosure->rate, n) +
                           dot(effect, offset, n + m);
    }
    tube_map(tube, 0, n, weights, tube->rows);
}

SIMD_INLINE void add_uncertainty(struct tube *tube, const struct enclosure *enclosure,
                                 const struct series *series, const double *effects,
                                 const struct drive *drives, double h)
{
    const struct planes *planes = enclosure->planes;
    int n = enclosure->filter->states;
    int m = enclosure->filter->inputs;
    double column[MAX_STATES];
    for (int j = n; j < planes->symbol_count; j++) {
        for (int i = 0; i < n; i++)
            column[i] = effects[i * planes->width + j];
        tube_add(tube, column, n, j < n + m ? drives[j - n].spread : planes->radius[j]);
    }

    double variation[MAX_STATES];
    for (int i = 0; i < n; i++) {
        variation[i] = enclosure->doubt[i];
        for (int j = 0; j < m; j++)
            variation[i] += fabs(planes_slopes(planes, i)[n + j]) * drives[j].variation;
    }
    /* Any |g - its middle| is within the speed, and P's terms are T h/(k + 1). */
    double cut_off = h * series->tail * (LATER_VARIATION + 1.0 / (series->terms + 2));
    for (int i = 0; i < n; i++) {
        int row = i * series->stride;
        double size = 0;
        double scale = fabs(tube->centre[i]) + planes->radius[i] + tube->radius[i];
        for (int j = 0; j < n; j++) {
            double integral = fabs(series->integral[row + j]);
            size += integral * enclosure->error[j] + series->variation[row + j] * variation[j] +
                    cut_off * fabs(series->last[row + j]) * series->sizes[j];
            scale += integral * enclosure->speed[j];
        }
        tube_add_axis(tube, i, size + ROUNDING * scale);
    }
}

SIMD_KERNEL static bool run(struct tube *tube, const struct enclosure *enclosure,
                            const struct drive *drives, double duration, struct arena arena)
{
    const struct planes *planes = enclosure->planes;
    int n = enclosure->filter->states;
    int stride = round_up(n, QUAD);
    double *slopes[MAX_STATES];
    for (int i = 0; i < n; i++)
        slopes[i] = planes_slopes(planes, i);
    struct series series;
    series.order = n;
    series.stride = stride;
    series.integral = arena_take(&arena, n * stride);
    series.variation = arena_take(&arena, n * stride);
    series.last = arena_take(&arena, n * stride);
    if (!sum_series(&series, enclosure, slopes, duration, arena))
        return false;

    double *effects = arena_take(&arena, n * planes->width);
    multiply(effects, series.integral, stride, slopes, n, n, planes->width, 1);
    map_tube(tube, enclosure, &series, effects, drives, arena);
    add_uncertainty(tube, enclosure, &series, effects, drives, duration);
    return true;
}

bool flow(struct tube *tube, const struct enclosure *enclosure, const struct drive *drives,
          double duration, struct arena arena)
{
    return run(tube, enclosure, drives, duration, arena);
}
