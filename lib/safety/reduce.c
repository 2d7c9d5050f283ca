/* Keeps a tube's generators few without letting it swell.
 *
 * Generators that were added at about the same time, by the same cause, stay nearly parallel. One
 * such absorbs the other's part along itself, which is exact, and the small rest goes into the
 * ellipsoid. A box in its place would grow at each reduction, by being boxed again, and a slow or
 * lightly damped plant would not shrink it back in between. */
#include "lib/safety/tube.h"

#define LEAST_TOLERANCE 1e-4 /* for the rest of a generator, as a share of the tube's size */
#define KEPT_SHARE 0.6

struct merger {
    struct tube *tube;
    double metric[MAX_ROWS]; /* makes the tube's box a unit cube */
    double *inverses;        /* of the squared length of each generator that is kept */
    int kept;
    int rests; /* in the spare rows */
};

/* The generator, among those kept last, with which `generator` leaves the shortest rest; -1 if that
 * is longer than the tolerance. */
SIMD_INLINE int find_partner(const struct merger *merger, const double *weighted, double square)
{
    const struct tube *tube = merger->tube;
    int window = round_up(tube->rows + 2, QUAD);
    int partner = -1;
    double least = tube->tolerance * tube->tolerance;
    for (int k = merger->kept > window ? merger->kept - window : 0; k < merger->kept; k += QUAD) {
        quad product = {0};
        for (int i = 0; i < tube->rows; i++)
            product += weighted[i] * QUAD_AT(tube->row[i] + k);
        quad inverse = QUAD_AT(merger->inverses + k);
        quad rest = square - product * product * inverse;
        /* The shorter of the two is the one that is split. */
        quad ratio = square * inverse;
        quad_bits near = (rest < least) | (rest < least * ratio);
        if (!(near[0] | near[1] | near[2] | near[3]))
            continue;
        for (int lane = 0; lane < QUAD && k + lane < merger->kept; lane++) {
            double shorter = ratio[lane] > 1 ? rest[lane] / ratio[lane] : rest[lane];
            if (shorter < least) {
                least = shorter;
                partner = k + lane;
            }
        }
    }
    return partner;
}

/* With s the shorter and l the longer, s = share l + rest: l grows by |share|. */
SIMD_INLINE void absorb(struct merger *merger, int partner, int index, const double *weighted,
                        double square)
{
    struct tube *tube = merger->tube;
    double product = 0;
    for (int i = 0; i < tube->rows; i++)
        product += weighted[i] * tube->row[i][partner];
    bool newer_is_longer = square * merger->inverses[partner] > 1;
    int longer = newer_is_longer ? index : partner;
    int shorter = newer_is_longer ? partner : index;
    double inverse = newer_is_longer ? 1 / square : merger->inverses[partner];
    double share = product * inverse;
    double growth = 1 + fabs(share);
    for (int i = 0; i < tube->rows; i++) {
        double *row = tube->row[i];
        tube->spare[i][merger->rests] = row[shorter] - share * row[longer];
        row[partner] = growth * row[longer];
    }
    merger->inverses[partner] = inverse / (growth * growth);
    merger->rests++;
}

/* One pass from the oldest generator to the newest. */
SIMD_KERNEL static void merge(struct merger *merger)
{
    struct tube *tube = merger->tube;
    double weighted[MAX_ROWS] = {0};
    merger->kept = 0;
    for (int k = 0; k < tube->count; k++) {
        double square = INTERVAL_TINY;
        for (int i = 0; i < tube->rows; i++) {
            weighted[i] = merger->metric[i] * tube->row[i][k];
            square += weighted[i] * tube->row[i][k];
        }
        int partner = find_partner(merger, weighted, square);
        if (partner >= 0) {
            absorb(merger, partner, k, weighted, square);
            continue;
        }
        for (int i = 0; i < tube->rows; i++)
            tube->row[i][merger->kept] = tube->row[i][k];
        merger->inverses[merger->kept++] = 1 / square;
    }
    tube->count = merger->kept;
}

/* For any weights w > 0, a sum of ellipsoids P (a segment r is one: rr') lies in the ellipsoid
 * sum(w) sum(P/w). Each one's size is the weight that makes that smallest. */
SIMD_KERNEL static void add_rests(const struct merger *merger, double *shape)
{
    struct tube *tube = merger->tube;
    int n = tube->rows;
    int rests = round_up(merger->rests, QUAD);
    double *factors = merger->inverses;
    double old = INTERVAL_TINY;
    for (int i = 0; i < n; i++) {
        zero_values(tube->spare[i] + merger->rests, rests - merger->rests);
        old += merger->metric[i] *
               dot(tube->row[i] - tube->axes, tube->row[i] - tube->axes, tube->axes);
    }
    old = sqrt(old);
    double total = old;
    for (int k = 0; k < rests; k += QUAD) {
        quad squares = {INTERVAL_TINY, INTERVAL_TINY, INTERVAL_TINY, INTERVAL_TINY};
        for (int i = 0; i < n; i++)
            squares +=
                merger->metric[i] * QUAD_AT(tube->spare[i] + k) * QUAD_AT(tube->spare[i] + k);
        quad sizes = {sqrt(squares[0]), sqrt(squares[1]), sqrt(squares[2]), sqrt(squares[3])};
        total += QUAD_SUM(sizes);
        QUAD_AT(factors + k) = 1 / sizes;
    }
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            quad sum = {0};
            for (int k = 0; k < rests; k += QUAD)
                sum += QUAD_AT(factors + k) * QUAD_AT(tube->spare[i] + k) *
                       QUAD_AT(tube->spare[j] + k);
            double earlier = dot(tube->row[i] - tube->axes, tube->row[j] - tube->axes, tube->axes);
            shape[i * n + j] = total * (QUAD_SUM(sum) + earlier / old);
        }
}

/* The margin on the diagonal exceeds the rounding of the sums and of the factorisation. */
static void set_ellipsoid(struct tube *tube, double *shape)
{
    int n = tube->rows;
    for (int i = 0; i < n; i++)
        shape[i * n + i] = shape[i * n + i] * (1 + 1e-8) + 1e-100;
    bool factored = matrix_cholesky(shape, n);
    tube->axes = round_up(n, QUAD);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < tube->axes; j++)
            tube->row[i][j - tube->axes] = !factored ? NAN : j < n ? shape[i * n + j] : 0;
}

void tube_reduce(struct tube *tube, int most, struct arena arena)
{
    if (tube->count <= most)
        return;
    struct merger merger = {.tube = tube, .inverses = tube->spare[tube->rows]};
    for (int i = 0; i < tube->rows; i++)
        merger.metric[i] = 1 / (tube->radius[i] * tube->radius[i] + 1e-100);

    /* No rest is longer than the cube's diagonal, so this ends. */
    tube->tolerance = greater(LEAST_TOLERANCE, 0.9 * tube->tolerance);
    for (merge(&merger); tube->count > KEPT_SHARE * most && tube->tolerance < 1e3; merge(&merger))
        tube->tolerance *= 2;
    for (int i = 0; i < tube->rows; i++)
        zero_values(tube->row[i] + tube->count, round_up(tube->count, TUBE_BLOCK) - tube->count);
    double *shape = arena_take(&arena, tube->rows * tube->rows);
    add_rests(&merger, shape);
    set_ellipsoid(tube, shape);
    tube_measure(tube);
}
