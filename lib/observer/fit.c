/* Finds a state that explains one set of readings, for a fresh start. */
#include <float.h>

#include "lib/observer/design.h"

#define DAMPING 1e-6 /* keeps still what the readings leave open */
#define LINEAR_STEPS 3
#define NONLINEAR_STEPS 16

void fit_compare(const struct estimator *estimator, const double *readings, const double *state,
                 double *misfit, double *c)
{
    dynamics_measure(estimator->design->dynamics, state, misfit, c);
    for (int i = 0; i < estimator->model->sensor_count; i++) {
        misfit[i] = readings[i] - misfit[i];
        /* An expression such as atan2() starts over too. */
        if (!estimator->design->linear_sensors && estimator->model->sensors[i].state < 0)
            misfit[i] = unwrap(misfit[i], estimator->span[i], 0);
    }
}

/* Levenberg and Marquardt's step from `state`, in place. Returns the cost before it. */
static double descend(const struct estimator *estimator, const double *readings, double *state)
{
    struct arena arena = estimator->design->arena;
    int n = estimator->model->state_count;
    int sensors = estimator->model->sensor_count;
    double *c = arena_take(&arena, sensors * n);
    double *normal = arena_take(&arena, n * n);
    double misfit[MAX_SENSORS];
    double step[MAX_STATES] = {0};
    double cost = 0;
    fit_compare(estimator, readings, state, misfit, c);
    zero_values(normal, n * n);
    for (int k = 0; k < sensors; k++) {
        double weight = 1 / (estimator->design->tolerance[k] * estimator->design->tolerance[k]);
        cost += weight * misfit[k] * misfit[k];
        for (int i = 0; i < n; i++) {
            step[i] += weight * c[k * n + i] * misfit[k];
            for (int j = 0; c[k * n + i] != 0 && j < n; j++)
                normal[i * n + j] += weight * c[k * n + i] * c[k * n + j];
        }
    }
    for (int i = 0; i < n; i++)
        normal[i * n + i] += DAMPING * normal[i * n + i] + DBL_MIN;
    if (matrix_solve(normal, step, n, 1))
        for (int i = 0; i < n; i++)
            state[i] += step[i];
    return cost;
}

/* Goes downhill from `state`, halving each step that does not, and returns the cost. */
static double minimise(const struct estimator *estimator, const double *readings, double *state)
{
    int n = estimator->model->state_count;
    double least = INFINITY;
    double trial[MAX_STATES];
    copy_values(trial, state, n);
    for (int k = 0; k < NONLINEAR_STEPS; k++) {
        double next[MAX_STATES];
        copy_values(next, trial, n);
        double cost = descend(estimator, readings, next);
        if (cost < least) {
            least = cost;
            copy_values(state, trial, n);
            copy_values(trial, next, n);
        } else {
            for (int i = 0; i < n; i++)
                trial[i] = (trial[i] + state[i]) / 2;
        }
    }
    return least;
}

void fit_state(const struct estimator *estimator, const double *readings, double *state)
{
    const struct design *design = estimator->design;
    const struct model *model = estimator->model;
    int n = model->state_count;
    if (design->linear_sensors) {
        copy_values(state, design->probes[0].state, n);
        for (int k = 0; k < LINEAR_STEPS; k++)
            descend(estimator, readings, state);
        return;
    }

    /* From the last state, which keeps its turns; from the probes too, until the readings fit. */
    double last[MAX_STATES];
    for (int i = 0; i < n; i++)
        last[i] = state[i] =
            design->sensed[i] || model->states[i].periodic ? state[i] : design->probes[0].state[i];
    double least = minimise(estimator, readings, state);
    for (int probe = 0; probe < PROBE_COUNT && least > model->sensor_count; probe++) {
        double other[MAX_STATES];
        for (int i = 0; i < n; i++)
            other[i] = design->sensed[i] ? unwrap(design->probes[probe].state[i],
                                                  model->states[i].periodic ? 2 * M_PI : 0, last[i])
                                         : last[i];
        double cost = minimise(estimator, readings, other);
        if (cost < least / 2) {
            least = cost;
            copy_values(state, other, n);
        }
    }
}
