/* Designs the estimator's gain for a bandwidth, and chooses the bandwidth. */
#include <float.h>

#include "lib/math/riccati.h"
#include "lib/observer/design.h"

/* The bandwidths that are tried, as multiples of the rate, and the ratio between them. */
#define FASTEST 2.0
#define SLOWEST 1e-5
#define SEARCH_RATIO 1.2

/* A bandwidth is judged on at most this many steps in each of its time constants. */
#define JUDGING_STEPS 8
#define JUDGING_SIGMAS 3

/* Process noise, against what the sensors can see: just enough to excite every mode. */
#define DRIFT 1e-6

/* A constant gain must keep this share of the bandwidth at every probe. */
#define LEAST_DECAY 0.25

void gain_transition(const struct design *design, const double *a, double period,
                     double *transition, struct arena arena)
{
    int n = design->model->state_count;
    int p = design->offsets;
    double *moved = arena_take(&arena, n * n);
    double *pushed = arena_take(&arena, n * p);
    matrix_discretise(moved, pushed, a, design->directions, n, p, period, arena);
    matrix_identity(transition, design->order);
    for (int i = 0; i < n; i++) {
        copy_values(transition + i * design->order, moved + i * n, n);
        copy_values(transition + i * design->order + n, pushed + i * p, p);
    }
}

void gain_correct(const struct design *design, double *x, int columns, struct arena arena)
{
    int sensors = design->model->sensor_count;
    double *seen = arena_take(&arena, sensors * columns);
    double *taken = arena_take(&arena, design->order * columns);
    matrix_multiply(seen, design->c, x, sensors, design->model->state_count, columns);
    matrix_multiply(taken, design->gain, seen, design->order, sensors, columns);
    for (int i = 0; i < design->order * columns; i++)
        x[i] -= taken[i];
}

/* The change in the states (n x n) that the doubt in each rate makes in `duration`. */
static void find_push(const struct design *design, double duration, double *push,
                      struct arena arena)
{
    int n = design->model->state_count;
    double *moved = arena_take(&arena, n * n);
    double *doubt = arena_take(&arena, n * n);
    zero_values(doubt, n * n);
    for (int i = 0; i < n; i++)
        doubt[i * n + i] = design->doubt[i];
    matrix_discretise(moved, push, design->a, doubt, n, n, duration, arena);
}

/* A reading is no better than the model that links it to the others within the memory. */
static void find_tolerance(struct design *design, const double *margin, double memory,
                           struct arena arena)
{
    int n = design->model->state_count;
    double *push = arena_take(&arena, n * n);
    find_push(design, memory, push, arena);
    for (int i = 0; i < design->model->sensor_count; i++) {
        double seen[MAX_STATES];
        matrix_multiply(seen, design->c + i * n, push, 1, n, n);
        double tolerance = margin[i];
        for (int j = 0; j < n; j++)
            tolerance += fabs(seen[j]);
        design->tolerance[i] =
            tolerance > 0 ? tolerance : dot_bound(design->c + i * n, design->spread, n) + DRIFT;
    }
}

/* The size of each entry of z that the sensors can just see in `steps`, from the diagonal of the
 * observability Gramian. `seen` is C' (order x sensors), in tolerances. */
static void find_scale(const struct design *design, const double *seen, double steps, double *scale,
                       struct arena arena)
{
    int order = design->order;
    int sensors = design->model->sensor_count;
    double *gramian = arena_take(&arena, order * order);
    double *power = arena_take(&arena, order * order);
    double *left = arena_take(&arena, order * order);
    double *right = arena_take(&arena, order * order);
    double *product = arena_take(&arena, order * order);
    for (int i = 0; i < order; i++)
        for (int j = 0; j < order; j++)
            gramian[i * order + j] = dot(seen + i * sensors, seen + j * sensors, sensors);
    copy_values(power, design->transition, order * order);
    for (int k = 0; ldexp(1, k) < greater(steps, order); k++) {
        matrix_transpose(left, power, order, order);
        matrix_multiply(right, gramian, power, order, order, order);
        matrix_multiply(product, left, right, order, order, order);
        for (int i = 0; i < order * order; i++)
            gramian[i] += product[i];
        matrix_multiply(product, power, power, order, order, order);
        copy_values(power, product, order * order);
    }
    for (int i = 0; i < order; i++)
        scale[i] = 1 / sqrt(gramian[i * order + i]);
}

/* The gain P C' (C P C' + I)^-1, from scaled units back to the rig's. */
static bool store_gain(struct design *design, const double *p, const double *seen,
                       const double *scale, struct arena arena)
{
    int order = design->order;
    int sensors = design->model->sensor_count;
    double *c = arena_take(&arena, sensors * order);
    double *cp = arena_take(&arena, sensors * order);
    double *misfit = arena_take(&arena, sensors * sensors);
    matrix_transpose(c, seen, order, sensors);
    matrix_multiply(cp, c, p, sensors, order, order);
    matrix_multiply(misfit, cp, seen, sensors, order, sensors);
    for (int j = 0; j < sensors; j++)
        misfit[j * sensors + j] += 1;
    if (!matrix_solve(misfit, cp, sensors, order))
        return false;
    for (int i = 0; i < order; i++) {
        design->variance[i] = p[i * order + i] * scale[i] * scale[i];
        design->drift[i] = DRIFT * scale[i] * scale[i];
        for (int j = 0; j < sensors; j++)
            design->gain[i * sensors + j] = cp[j * order + i] * scale[i] / design->tolerance[j];
    }
    return true;
}

/* Solves P = A (P - P C' (C P C' + I)^-1 C P) A' / fading + DRIFT I. That moves each slow pole s of
 * the model to -bandwidth - s, and leaves the fast ones alone. */
static bool solve(struct design *design, const double *margin, double bandwidth, double period)
{
    struct arena arena = design->arena;
    int n = design->model->state_count;
    int order = design->order;
    int sensors = design->model->sensor_count;
    design->bandwidth = bandwidth;
    design->fading = exp(-bandwidth * period);
    gain_transition(design, design->a, period, design->transition, arena);
    find_tolerance(design, margin, greater(period, 1 / bandwidth), arena);

    double *seen = arena_take(&arena, order * sensors);
    double scale[ESTIMATOR_MAX_ORDER] = {0};
    for (int i = 0; i < order; i++)
        for (int j = 0; j < sensors; j++)
            seen[i * sensors + j] = i < n ? design->c[j * n + i] / design->tolerance[j] : 0;
    find_scale(design, seen, 1 / (bandwidth * period), scale, arena);

    double *dual = arena_take(&arena, order * order);
    double *q = arena_take(&arena, order * order);
    double *r = arena_take(&arena, sensors * sensors);
    double *p = arena_take(&arena, order * order);
    double *unused = arena_take(&arena, sensors * order);
    matrix_identity(r, sensors);
    for (int i = 0; i < order; i++) {
        for (int j = 0; j < sensors; j++)
            seen[i * sensors + j] *= scale[i];
        for (int j = 0; j < order; j++) {
            dual[i * order + j] =
                design->transition[j * order + i] * scale[i] / scale[j] / sqrt(design->fading);
            q[i * order + j] = i == j ? DRIFT : 0;
        }
    }
    return riccati_solve(unused, p, dual, seen, q, r, order, sensors, arena) &&
           store_gain(design, p, seen, scale, arena);
}

/* The rate at which the error dies away where the model has the derivative `a`. */
static double find_decay(const struct design *design, const double *a, double period,
                         struct arena arena)
{
    double *loop = arena_take(&arena, design->order * design->order);
    gain_transition(design, a, period, loop, arena);
    gain_correct(design, loop, design->order, arena);
    return -log(matrix_spectral_radius(loop, design->order, arena)) / period;
}

/* The time constants in which an error is as good as gone. Longer chains of states take more. */
static double forgetting(const struct design *design)
{
    return 4 + 2 * ceil((double)design->order / greater(design->offsets, 1));
}

/* The mean logarithm of the states' errors: the worst that rounded readings and doubtful rates can
 * do, plus a few standard deviations of what noise does. Only the states with no sensor of their
 * own count, if there are any. */
static double judge(const struct estimator *estimator, double period, struct arena arena)
{
    const struct design *design = estimator->design;
    const struct model *model = design->model;
    int n = model->state_count;
    int order = design->order;
    int columns = n + model->sensor_count;
    double *response = arena_take(&arena, order * columns);
    double *next = arena_take(&arena, order * columns);
    find_push(design, period, next, arena);
    zero_values(response, order * columns);
    for (int i = 0; i < n; i++)
        copy_values(response + i * columns, next + i * n, n);
    gain_correct(design, response, columns, arena);
    for (int i = 0; i < order; i++)
        copy_values(response + i * columns + n, design->gain + i * model->sensor_count,
                    model->sensor_count);

    double worst[MAX_STATES] = {0};
    double variance[MAX_STATES] = {0};
    for (int k = 0; k < order + forgetting(design) / (design->bandwidth * period); k++) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < columns; j++) {
                double size = fabs(response[i * columns + j]);
                double noise = j < n ? 0 : size * model->sensors[j - n].noise;
                worst[i] += j < n ? size : size * model->sensors[j - n].resolution / 2;
                variance[i] += noise * noise * design->rig->period / period;
            }
        matrix_multiply(next, design->transition, response, order, order, columns);
        copy_values(response, next, order * columns);
        gain_correct(design, response, columns, arena);
    }
    double sum = 0;
    int count = 0;
    for (int i = 0; i < n; i++) {
        int sensor = estimator->source[i];
        if (sensor < 0 || (estimator->all_sourced && estimator->margin[sensor] > 0)) {
            sum += log(worst[i] + JUDGING_SIGMAS * sqrt(variance[i]) + DBL_MIN);
            count++;
        }
    }
    return sum / count;
}

double gain_choose_bandwidth(const struct estimator *estimator, double lowest)
{
    struct design *design = estimator->design;
    double rate = design->rig->rate;
    double best = FASTEST * rate;
    double least = INFINITY;
    for (int k = 0;; k++) {
        double bandwidth = FASTEST * rate * pow(SEARCH_RATIO, -k);
        if (bandwidth < SLOWEST * rate || (bandwidth < lowest && least < INFINITY))
            return best;
        double period = greater(1 / rate, 1 / (JUDGING_STEPS * bandwidth));
        if (!solve(design, estimator->margin, bandwidth, period) ||
            !(find_decay(design, design->a, period, design->arena) > LEAST_DECAY * bandwidth))
            continue;
        double error = judge(estimator, period, design->arena);
        if (error < least) {
            least = error;
            best = bandwidth;
        } else if (error > least + 1) {
            return best;
        }
    }
}

/* Whether the gain that was designed at home works at every probe. */
static bool travels(const struct design *design, struct arena arena)
{
    int n = design->model->state_count;
    double *a = arena_take(&arena, n * n);
    for (const struct probe *at = design->probes; at < design->probes + PROBE_COUNT; at++) {
        dynamics_linearise(design->dynamics, at->state, at->input, a, NULL, NULL);
        if (all_finite(a, n * n) &&
            !(find_decay(design, a, design->rig->period, arena) > LEAST_DECAY * design->bandwidth))
            return false;
    }
    return true;
}

bool gain_for_bandwidth(struct design *design, const double *margin, double bandwidth)
{
    double period = design->rig->period;
    if (!solve(design, margin, bandwidth, period))
        return false;
    double decay = lesser(find_decay(design, design->a, period, design->arena), bandwidth);
    double ticks = ceil(forgetting(design) / lesser(decay * period, 1));
    if (!(decay > LEAST_DECAY * bandwidth && ticks < INT32_MAX / 2))
        return false;
    design->stage_ticks = (int)ticks;
    design->varying = !design->linear_sensors || !travels(design, design->arena);
    return true;
}
