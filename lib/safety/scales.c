#include "lib/safety/scales.h"

#define SCAN_FACTOR 1.15
#define SCAN_STEPS 110 /* from one tick to some millions */

/* The distance along one state to the nearest constraint; infinite if there is none. */
static double find_room(const struct filter *filter, int index, double direction)
{
    const struct regulator *rest = &filter->fallback->regulator;
    double state[MAX_STATES];
    copy_values(state, rest->state, filter->states);
    double inside = 0;
    double outside = INFINITY;
    for (int i = 0; i < 500 && outside - inside > 1e-9 * inside && inside < 1e12; i++) {
        double trial = isfinite(outside) ? (inside + outside) / 2 : greater(1e-9, 1.15 * inside);
        state[index] = rest->state[index] + direction * trial;
        if (constraints_margin(filter->constraints, state, rest->input, NULL) >= 0)
            inside = trial;
        else
            outside = trial;
    }
    return isfinite(outside) ? inside : INFINITY;
}

struct linear {
    struct arena arena;
    struct arena scratch;
    double *a;
    double *b;
    double *ad;
    double *bd;
};

static void linear_close(struct linear *linear)
{
    arena_close(&linear->arena);
}

static int linear_open(struct linear *linear, const struct filter *filter, struct error *error)
{
    const struct regulator *rest = &filter->fallback->regulator;
    int n = filter->states;
    int m = filter->inputs;
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(filter->model, NULL);
    linear->scratch = linear->arena = arena_new(n + m);
    if (!dynamics || !linear->arena.next)
        return FAIL_MEMORY(error);
    linear->a = arena_take(&linear->scratch, n * n);
    linear->b = arena_take(&linear->scratch, n * m);
    linear->ad = arena_take(&linear->scratch, n * n);
    linear->bd = arena_take(&linear->scratch, n * m);
    dynamics_linearise(dynamics, rest->state, rest->input, linear->a, linear->b, NULL);
    for (double *entry = linear->a; entry < linear->ad; entry++)
        *entry = isfinite(*entry) ? *entry : 0;
    return 0;
}

/* Raises `reached` to how far full inputs take each state in `time`. Returns the largest share of
 * its room that one has used. */
static double respond(const struct filter *filter, const struct linear *linear, double time,
                      double *reached)
{
    int m = filter->inputs;
    double full[MAX_INPUTS];
    for (int j = 0; j < m; j++)
        full[j] = model_input_scale(filter->model, j);
    matrix_discretise(linear->ad, linear->bd, linear->a, linear->b, filter->states, m, time,
                      linear->scratch);
    double share = 0;
    for (int i = 0; i < filter->states; i++) {
        reached[i] = greater(dot_bound(linear->bd + i * m, full, m), reached[i]);
        share = greater(reached[i] / filter->room[i], share);
    }
    return share;
}

/* If no constraint is ever reached, the time to get most of the way to the nearest approach; with
 * nothing to approach, the plant's own time. Leaves the excursions until then in `reached`. */
static double find_crossing(const struct filter *filter, const struct linear *linear,
                            double stiffness, double *reached)
{
    double most = 0;
    zero_values(reached, filter->states);
    for (int i = 0; i < SCAN_STEPS && most < 1 / 0.8; i++)
        most = respond(filter, linear, filter->tick * pow(SCAN_FACTOR, i), reached);
    double own_time = stiffness > 1e-3 ? 1 / stiffness : 1000 * filter->tick;

    zero_values(reached, filter->states);
    double time = filter->tick;
    for (int i = 0; i < SCAN_STEPS; i++, time *= SCAN_FACTOR) {
        double share = respond(filter, linear, time, reached);
        if (most > 0 ? share >= lesser(1, 0.8 * most) : time >= own_time)
            break;
    }
    return time;
}

int scales_find(struct filter *filter, struct time_scales *times, struct error *error)
{
    int n = filter->states;
    CLEANUP(linear_close) struct linear linear = {0};
    TRY(linear_open(&linear, filter, error));
    for (int i = 0; i < n; i++) {
        double below = find_room(filter, i, -1);
        double above = find_room(filter, i, 1);
        filter->room[i] = lesser(below, above);
        filter->span[i] = greater(isfinite(below) ? below : 0, isfinite(above) ? above : 0);
    }

    for (int i = 0; i < n * n; i++)
        linear.ad[i] = fabs(linear.a[i]);
    times->stiffness = matrix_spectral_radius(linear.ad, n, linear.scratch);
    double reached[MAX_STATES];
    times->crossing = find_crossing(filter, &linear, times->stiffness, reached);
    double time = times->crossing / 10;
    matrix_discretise(linear.ad, linear.bd, linear.a, linear.b, n, filter->inputs, time,
                      linear.scratch);
    times->growth = greater(0, log(matrix_spectral_radius(linear.ad, n, linear.scratch)) / time);

    for (int i = 0; i < n; i++) {
        filter->scale[i] = isfinite(filter->room[i]) ? filter->room[i] : reached[i];
        if (!(filter->scale[i] > 0 && isfinite(filter->scale[i])))
            filter->scale[i] = 1;
    }
    return 0;
}

int scales_settling(const struct filter *filter, double *time_constant, struct error *error)
{
    int n = filter->states;
    int m = filter->inputs;
    double period = filter->divisor * filter->tick;
    CLEANUP(linear_close) struct linear linear = {0};
    TRY(linear_open(&linear, filter, error));
    matrix_discretise(linear.ad, linear.bd, linear.a, linear.b, n, m, period, linear.scratch);
    matrix_multiply(linear.a, linear.bd, filter->fallback->regulator.gain, n, m, n);
    for (int i = 0; i < n * n; i++)
        linear.ad[i] -= linear.a[i];
    double radius = matrix_spectral_radius(linear.ad, n, linear.scratch);
    *time_constant = radius < 1 ? -period / log(radius) : INFINITY;
    return 0;
}

/* Fitted to a 2.5 GHz core with AVX2. It counts operations, so that a rig gets the same latency on
 * every machine and in simulation. */
double scales_step_cost(const struct filter *filter)
{
    double n = filter->states;
    double rows = n + 2 * filter->inputs;
    double operations =
        filter->model->dynamics->body_length + filter->constraints->excess.tape->body_length;
    double flow = 600 + operations * (25 + rows) + 4 * n * rows * rows;
    if (filter->curved)
        flow += (operations + n * n) * rows * (8 + rows);
    return 1e-9 * flow * (filter->substeps + (filter->delay > 0));
}
