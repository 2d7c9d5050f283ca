#include "lib/safety/gains.h"

#include "lib/math/riccati.h"

/* The step as z+ = A z + B c, for the point z and the change c of the inputs. The plant feels the
 * change after the delay and, on average, half of any ramp. */
static void sample_step(const struct filter *filter, struct dynamics *dynamics, double *a,
                        double *b, struct arena arena)
{
    const struct regulator *rest = &filter->fallback->regulator;
    int n = filter->states;
    int m = filter->inputs;
    int point = n + m;
    double *slope = arena_take(&arena, n * n);
    double *effect = arena_take(&arena, n * m);
    double *transition = arena_take(&arena, n * n);
    double *response = arena_take(&arena, n * m);
    double period = filter->divisor * filter->tick;
    dynamics_linearise(dynamics, rest->state, rest->input, slope, effect, NULL);
    matrix_discretise(transition, response, slope, effect, n, m, period, arena);
    matrix_identity(a, point);
    zero_values(b, point * m);
    for (int i = 0; i < n; i++) {
        copy_values(a + i * point, transition + i * n, n);
        copy_values(a + i * point + n, response + i * m, m);
    }
    for (int ramps = 0; ramps < 2; ramps++) {
        double lag = filter->delay + 0.5 * (filter->missed + ramps * (filter->ramp - 1));
        matrix_discretise(transition, response, slope, effect, n, m, period - lag * filter->tick,
                          arena);
        for (int j = 0; j < m; j++) {
            b[(n + j) * m + j] = 1;
            for (int i = 0; ramps == !isinf(filter->model->inputs[j].slew) && i < n; i++)
                b[i * m + j] = response[i * m + j];
        }
    }
}

int gain_design(const struct filter *filter, const struct weights *weights, double *gain,
                struct error *error)
{
    int n = filter->states;
    int m = filter->inputs;
    int point = n + m;
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(filter->model, NULL);
    CLEANUP(arena_close) struct arena arena = arena_new(point);
    if (!dynamics || !arena.next)
        return FAIL_MEMORY(error);
    struct arena scratch = arena;
    double *a = arena_take(&scratch, point * point);
    double *b = arena_take(&scratch, point * m);
    double *q = arena_take(&scratch, point * point);
    double *r = arena_take(&scratch, m * m);
    sample_step(filter, dynamics, a, b, scratch);
    for (int i = 0; i < point; i++)
        q[i * point + i] = i < n ? weights->q[i] : weights->r[i - n];
    for (int i = 0; i < m; i++) {
        /* The largest change costs as much as the largest input. */
        double change = filter->model->inputs[i].slew * filter->ramp * filter->tick;
        double ratio = model_input_scale(filter->model, i) / change;
        r[i * m + i] = weights->r[i] * (0.05 + ratio * ratio);
    }
    if (!riccati_solve(gain, NULL, a, b, q, r, point, m, scratch))
        return 0;
    for (int i = 0; i < m; i++)
        gain[i * point + n + i] -= 1;
    return 1;
}

int gains_design(const struct filter *filter, struct gains *gains, struct error *error)
{
    int n = filter->states;
    int m = filter->inputs;
    gains->count = 1;
    zero_values(gains->gain[0], m * (n + m));
    for (int i = 0; i < m; i++)
        copy_values(gains->gain[0] + i * (n + m), filter->fallback->regulator.gain + i * n, n);

    /* Bryson's rule, with less weight on the states that no constraint limits. */
    struct weights weights;
    for (int i = 0; i < n; i++)
        weights.q[i] =
            (isfinite(filter->room[i]) ? 1 : 0.1) / (filter->scale[i] * filter->scale[i]);
    for (int stiffness = -2; stiffness <= 6; stiffness++) {
        for (int i = 0; i < m; i++) {
            double scale = model_input_scale(filter->model, i);
            weights.r[i] = pow(4, -stiffness) / (scale * scale);
        }
        int found = gain_design(filter, &weights, gains->gain[gains->count], error);
        TRY(found);
        gains->weights[gains->count] = weights;
        gains->count += found;
    }
    return 0;
}
