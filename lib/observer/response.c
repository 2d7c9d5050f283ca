#include "lib/observer/response.h"

#define PIECES 64       /* into which each step of integration is cut, to integrate magnitudes */
#define SUMMED_STAGES 5 /* the length of the sums */
#define MAX_WORK 5e9    /* multiplications */
#define UNDERFLOW_AT 1e-200 /* smaller entries are dropped: subnormal numbers are slow */

/* Bounds on exp(A s) for s within one tick, each n x n. */
struct within {
    double *largest;  /* of its magnitude */
    double *integral; /* of its magnitude */
    double *mean;     /* its own integral: what a steady r does */
    double *ripple;   /* the integral of its distance from its mean: what an unsteady r adds */
};

static void add_magnitudes(double *sum, const double *a, int count)
{
    for (int i = 0; i < count; i++)
        sum[i] += fabs(a[i]);
}

static void keep_largest(double *largest, const double *a, int count)
{
    for (int i = 0; i < count; i++)
        largest[i] = greater(largest[i], fabs(a[i]));
}

/* On each piece, |exp(A (s + t)) - exp(A s)| <= |exp(A s)| (exp(|A| piece) - I). */
static void find_within(const struct design *design, int pieces, struct within within,
                        struct arena arena)
{
    int n = design->model->state_count;
    double period = design->rig->period;
    double piece = period / pieces;
    double *now = arena_take(&arena, n * n);
    double *step = arena_take(&arena, n * n);
    double *growth = arena_take(&arena, n * n);
    double *size = arena_take(&arena, n * n);
    double *slack = arena_take(&arena, n * n);
    for (int i = 0; i < n * n; i++)
        size[i] = fabs(design->a[i]);
    matrix_discretise(slack, growth, size, size, n, n, piece, arena);
    matrix_identity(now, n);
    matrix_discretise(slack, within.mean, design->a, now, n, n, period, arena);
    matrix_discretise(step, slack, design->a, now, n, n, piece, arena);
    for (int k = 0; k < pieces; k++) {
        for (int i = 0; i < n * n; i++)
            size[i] = fabs(now[i]);
        matrix_multiply(slack, size, growth, n, n, n);
        for (int i = 0; i < n * n; i++) {
            within.largest[i] = greater(within.largest[i], size[i] + slack[i]);
            within.integral[i] += piece * (size[i] + slack[i]);
            within.ripple[i] += piece * (fabs(now[i] - within.mean[i] / period) + slack[i]);
        }
        matrix_multiply(slack, now, step, n, n, n);
        copy_values(now, slack, n * n);
    }
}

/* Sums |M^k X| over k, for X = (I - L C) mean, I - L C and L. */
static void find_sums(const struct design *design, struct within within, struct response *response,
                      struct arena arena)
{
    int n = design->model->state_count;
    int sensors = design->model->sensor_count;
    int order = design->order;
    double *loop = arena_take(&arena, order * order);
    double *steady = arena_take(&arena, order * n);
    double *jump = arena_take(&arena, order * n);
    double *by_jump = arena_take(&arena, order * n);
    double *product = arena_take(&arena, order * (order + sensors));
    double *power = response->rest;
    copy_values(loop, design->transition, order * order);
    gain_correct(design, loop, order, arena);
    zero_values(by_jump, order * n);
    zero_values(jump, order * n);
    matrix_identity(jump, n);
    gain_correct(design, jump, n, arena);
    matrix_multiply(steady, jump, within.mean, order, n, n);

    matrix_identity(power, order);
    for (int k = 0; k < SUMMED_STAGES * design->stage_ticks; k++) {
        keep_largest(response->peak, power, order * order);
        if (k >= design->stage_ticks)
            keep_largest(response->tail, power, order * order);
        matrix_multiply(product, power, steady, order, order, n);
        add_magnitudes(response->by_rate, product, order * n);
        matrix_multiply(product, power, jump, order, order, n);
        add_magnitudes(by_jump, product, order * n);
        matrix_multiply(product, power, design->gain, order, order, sensors);
        add_magnitudes(response->by_reading, product, order * sensors);
        matrix_multiply(product, power, loop, order, order, order);
        for (int i = 0; i < order * order; i++)
            power[i] = fabs(product[i]) < UNDERFLOW_AT ? 0 : product[i];
    }
    matrix_multiply(product, by_jump, within.ripple, order, n, n);
    add_magnitudes(response->by_rate, product, order * n);
}

/* With no correction, e_k = Ad^k e_0 + sum over j < k of Ad^(k-1-j) q_j. Leaves C Ad^k in `seen`,
 * for k from 0 to `gap`. */
static void find_stray(const struct design *design, struct within within, int gap, double *seen,
                       struct response *response, struct arena arena)
{
    int n = design->model->state_count;
    int sensors = design->model->sensor_count;
    double *moved = arena_take(&arena, n * n);
    double *power = arena_take(&arena, n * n);
    double *product = arena_take(&arena, n * n);
    double *largest = arena_take(&arena, n * n);
    double *sum = arena_take(&arena, n * n);
    for (int i = 0; i < n; i++)
        copy_values(moved + i * n, design->transition + i * design->order, n);
    zero_values(largest, n * n);
    zero_values(sum, n * n);
    matrix_identity(power, n);
    for (int k = 0; k <= gap; k++) {
        matrix_multiply(seen + k * sensors * n, design->c, power, sensors, n, n);
        if (k < gap)
            keep_largest(largest, power, n * n);
        if (k < gap - 1)
            add_magnitudes(sum, power, n * n);
        matrix_multiply(product, power, moved, n, n, n);
        copy_values(power, product, n * n);
    }
    matrix_multiply(response->stray_by_state, within.largest, largest, n, n, n);
    matrix_multiply(product, within.largest, sum, n, n, n);
    for (int i = 0; i < n; i++)
        product[i * n + i] += 1;
    matrix_multiply(response->stray_by_rate, product, within.integral, n, n, n);
}

/* Tick k of a gap of g gets a reading that is wrong by a mean of the errors at the two ends, and by
 * C ((1 - t) e_0 + t e_g - e_k), where t = k / g. */
static void find_fill(const struct design *design, struct within within, int gap,
                      const double *seen, struct response *response, struct arena arena)
{
    int n = design->model->state_count;
    int size = design->model->sensor_count * n;
    double *by_push = arena_take(&arena, size);
    zero_values(by_push, size);
    for (int i = 0; i < size; i++)
        for (int g = 2; g <= gap; g++)
            for (int k = 1; k < g; k++) {
                double t = (double)k / g;
                double bend = (1 - t) * seen[i] + t * seen[g * size + i] - seen[k * size + i];
                double sum = 0;
                for (int j = 0; j < g; j++)
                    sum += fabs(t * seen[(g - 1 - j) * size + i] -
                                (j < k ? seen[(k - 1 - j) * size + i] : 0));
                response->fill_by_state[i] = greater(response->fill_by_state[i], fabs(bend));
                by_push[i] = greater(by_push[i], sum);
            }
    matrix_multiply(response->fill_by_rate, by_push, within.integral, design->model->sensor_count,
                    n, n);
}

int response_find(const struct design *design, int gap, struct response *response,
                  struct error *error)
{
    int n = design->model->state_count;
    int sensors = design->model->sensor_count;
    double order = design->order;
    int pieces = PIECES * dynamics_step_count(design->model, design->rig->period);
    double ticks = (double)SUMMED_STAGES * design->stage_ticks;
    if (order * order * (ticks * (order + 2 * n + sensors) + pieces * order) > MAX_WORK)
        return 1;
    CLEANUP(free_at_exit) double *seen = calloc((gap + 1) * sensors * n, sizeof *seen);
    if (!seen)
        return FAIL_MEMORY(error);

    struct arena arena = design->arena;
    double *room = arena_take(&arena, 4 * n * n);
    struct within within = {room, room + n * n, room + 2 * n * n, room + 3 * n * n};
    zero_values(room, 4 * n * n);
    find_within(design, pieces, within, arena);
    find_sums(design, within, response, arena);
    find_stray(design, within, gap, seen, response, arena);
    find_fill(design, within, gap, seen, response, arena);
    return 0;
}
