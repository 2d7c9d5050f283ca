/* The estimator's gain where it must vary: an iterated extended Kalman filter whose memory fades.
 */
#include "lib/observer/design.h"

/* Multiples of an entry's usual variance. While the sensors do not reveal the entry, its memory
 * stops fading at the first, and its variance stops growing at the second. */
#define FADING_CEILING 100
#define VARIANCE_CEILING 1e8

/* A correction is redone until the sensors' curvature spoils it by less than AGREED tolerances. If
 * that stays above LOST, the estimate is too far out to mend. */
#define CORRECTIONS 6
#define AGREED 0.5
#define LOST 1000

static void confine(const struct model *model, double *state)
{
    for (int i = 0; i < model->state_count; i++)
        state[i] = clamp(state[i], model->states[i].min, model->states[i].max);
}

/* P <- A P A' / fading + drift, with A the transition at the estimate. */
void varying_predict(const struct design *design, struct estimator_state *state,
                     const double *input)
{
    struct arena arena = design->arena;
    int n = design->model->state_count;
    int order = design->order;
    double *p = state->covariance;
    double *a = arena_take(&arena, n * n);
    double *transition = arena_take(&arena, order * order);
    double *product = arena_take(&arena, order * order);
    dynamics_linearise(design->dynamics, state->filtered, input, a, NULL, NULL);
    gain_transition(design, all_finite(a, n * n) ? a : design->a, design->rig->period, transition,
                    arena);
    design_predict(design, transition, input, state->filtered);
    confine(design->model, state->filtered);

    double factor[ESTIMATOR_MAX_VARYING_ORDER];
    matrix_multiply(product, transition, p, order, order, order);
    for (int i = 0; i < order; i++) {
        for (int j = 0; j <= i; j++)
            p[i * order + j] = dot(product + i * order, transition + j * order, order);
        p[i * order + i] += design->drift[i];
        double room = design->variance[i] / p[i * order + i];
        factor[i] = sqrt(
            lesser(clamp(FADING_CEILING * room, 1, 1 / design->fading), VARIANCE_CEILING * room));
        for (int j = 0; j <= i; j++)
            p[j * order + i] = p[i * order + j] *= factor[i] * factor[j];
    }
}

/* Kalman's correction of z and P, one sensor at a time, with the gain P c / (c'P c + tolerance^2).
 * The readings have the misfit `misfit` and the derivative `slopes` at the state `about`. */
static void correct(const struct design *design, const double *about, const double *misfit,
                    const double *slopes, double *z, double *p)
{
    int n = design->model->state_count;
    int order = design->order;
    for (int k = 0; k < design->model->sensor_count; k++) {
        const double *c = slopes + k * n;
        if (!all_finite(c, n) || !isfinite(misfit[k]))
            continue;
        double pc[ESTIMATOR_MAX_VARYING_ORDER] = {0};
        double left = misfit[k];
        for (int i = 0; i < order; i++)
            pc[i] = dot(p + i * order, c, n);
        for (int i = 0; i < n; i++)
            left -= c[i] * (z[i] - about[i]);
        double weight = 1 / (dot(c, pc, n) + design->tolerance[k] * design->tolerance[k]);
        for (int i = 0; i < order; i++) {
            z[i] += pc[i] * weight * left;
            for (int j = 0; j < order; j++)
                p[i * order + j] -= pc[i] * pc[j] * weight;
        }
    }
    confine(design->model, z);
}

/* Moves the misfit and the slopes from `about` to the estimate. Returns how far off, in tolerances,
 * the old slopes were on the way. */
static double relinearise(const struct estimator *estimator, const struct estimator_state *state,
                          const double *about, double *misfit, double *slopes)
{
    int n = estimator->model->state_count;
    int sensors = estimator->model->sensor_count;
    double expected[MAX_SENSORS];
    copy_values(expected, misfit, sensors);
    for (int k = 0; k < sensors; k++)
        for (int i = 0; i < n && all_finite(slopes + k * n, n); i++)
            expected[k] -= slopes[k * n + i] * (state->filtered[i] - about[i]);
    fit_compare(estimator, state->readings, state->filtered, misfit, slopes);
    for (int k = 0; k < sensors; k++)
        expected[k] = (expected[k] - misfit[k]) / estimator->design->tolerance[k];
    return matrix_largest(expected, sensors);
}

/* Readings such as an angle's sine cannot tell a speed from one that is faster by a turn a tick. */
static bool is_aliased(const struct estimator *estimator, const struct estimator_state *state)
{
    for (int i = 0; i < estimator->model->state_count; i++)
        if (estimator->model->states[i].periodic && estimator->source[i] < 0 &&
            estimator->design->sensed[i] && !estimator->design->linear_sensors &&
            fabs(state->filtered[i] - state->state[i]) > M_PI)
            return true;
    return false;
}

bool varying_correct(const struct estimator *estimator, struct estimator_state *state, int gap)
{
    const struct design *design = estimator->design;
    struct arena arena = design->arena;
    int n = estimator->model->state_count;
    int order = design->order;
    double *slopes = arena_take(&arena, estimator->model->sensor_count * n);
    double *covariance = arena_take(&arena, order * order);
    double predicted[ESTIMATOR_MAX_VARYING_ORDER];
    double misfit[MAX_SENSORS];
    copy_values(predicted, state->filtered, order);
    copy_values(covariance, state->covariance, order * order);
    fit_compare(estimator, state->readings, predicted, misfit, slopes);

    double spoilt = INFINITY;
    for (int k = 0; k < CORRECTIONS && spoilt > AGREED; k++) {
        double about[MAX_STATES];
        copy_values(about, state->filtered, n);
        copy_values(state->filtered, predicted, order);
        copy_values(state->covariance, covariance, order * order);
        correct(design, about, misfit, slopes, state->filtered, state->covariance);
        spoilt = relinearise(estimator, state, about, misfit, slopes);
    }
    return spoilt < LOST && (gap > 1 || !is_aliased(estimator, state));
}
