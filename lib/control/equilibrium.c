#include "lib/control/equilibrium.h"

#include "lib/base/random.h"

#define MAX_ITERATIONS 60
#define STARTS 6
#define AT_REST 1e-9 /* of what a typical change of the states and inputs does to each rate */

/* A point is the states followed by the inputs, like the first of the model's signals. */
struct search {
    struct dynamics *dynamics;
    int states;
    int size;
    uint64_t pinned;
    uint64_t ignored;
    double scale[MAX_STATES + MAX_INPUTS]; /* a typical change; 0 for what may not move */
};

/* The sum of the squared rates, each times its weight (1 if `weights` is NULL); infinite where the
 * model is undefined. */
static double drift(const struct search *search, const double *point, const double *weights,
                    double *rate)
{
    dynamics_rate(search->dynamics, point, point + search->states, rate);
    for (int i = 0; i < search->states; i++)
        rate[i] = search->ignored >> i & 1 ? 0 : rate[i] * (weights ? weights[i] : 1);
    double sum = dot(rate, rate, search->states);
    return isfinite(sum) ? sum : INFINITY;
}

/* The derivative of the weighted rates by the scaled unknowns, transposed: size x states. The
 * weights make each equation as steep as the others, so that its units do not matter. */
static void sensitivity(const struct search *search, const double *point, double *result,
                        double *weights, struct arena arena)
{
    int n = search->states;
    int m = search->size - n;
    double *a = arena_take(&arena, n * n);
    double *b = arena_take(&arena, n * m);
    dynamics_linearise(search->dynamics, point, point + n, a, b, NULL);
    for (int i = 0; i < n; i++) {
        double steepest = 0;
        for (int j = 0; j < search->size; j++) {
            double slope = j < n ? a[i * n + j] : b[i * m + j - n];
            slope = isfinite(slope) && !(search->ignored >> i & 1) ? slope : 0;
            result[j * n + i] = slope * search->scale[j];
            steepest = greater(steepest, fabs(j < n ? slope : result[j * n + i]));
        }
        weights[i] = steepest > 1e-100 ? 1 / steepest : 1;
        for (int j = 0; j < search->size; j++)
            result[j * n + i] *= weights[i];
    }
}

/* Takes out the unknowns that are pressed against a limit, so that the others do their share. */
static void hold_limited(const struct search *search, const double *point, const double *rate,
                         double *jacobian)
{
    int n = search->states;
    for (int j = 0; j < search->size; j++) {
        const struct signal *signal = &search->dynamics->model->signals[j];
        if (point[j] == (dot(jacobian + j * n, rate, n) > 0 ? signal->min : signal->max))
            zero_values(jacobian + j * n, n);
    }
}

/* One step of Levenberg and Marquardt, (J'J + damping I) step = -J' rate, kept within the limits.
 */
static void propose(const struct search *search, const double *point, const double *jacobian,
                    const double *rate, double damping, double *trial, struct arena arena)
{
    int n = search->states;
    int size = search->size;
    double *normal = arena_take(&arena, size * size);
    double *step = arena_take(&arena, size);
    for (int i = 0; i < size; i++) {
        step[i] = -dot(jacobian + i * n, rate, n);
        for (int j = 0; j < size; j++)
            normal[i * size + j] = dot(jacobian + i * n, jacobian + j * n, n) + (i == j) * damping;
    }
    bool solved = matrix_solve(normal, step, size, 1);
    const struct signal *signals = search->dynamics->model->signals;
    for (int i = 0; i < size; i++)
        trial[i] = !solved || search->scale[i] == 0 ? point[i]
                                                    : clamp(point[i] + step[i] * search->scale[i],
                                                            signals[i].min, signals[i].max);
}

/* Moves the point downhill. Returns its drift, or 0 if it is at rest. */
static double descend(const struct search *search, double *point, struct arena arena)
{
    int n = search->states;
    double *jacobian = arena_take(&arena, search->size * n);
    double weights[MAX_STATES];
    double rate[MAX_STATES];
    double trial[MAX_STATES + MAX_INPUTS];
    double damping = 1e-9;
    for (int i = 0; i < MAX_ITERATIONS && damping < 1e4; i++) {
        sensitivity(search, point, jacobian, weights, arena);
        double current = drift(search, point, weights, rate);
        if (current == 0 || !isfinite(current))
            return current;
        hold_limited(search, point, rate, jacobian);
        double gain = dot(jacobian, jacobian, search->size * n);
        propose(search, point, jacobian, rate, damping * gain, trial, arena);
        double next = drift(search, trial, weights, rate);
        bool progress = next < 0.9999 * current;
        if (next < current)
            copy_values(point, trial, search->size);
        if (lesser(next, current) <= AT_REST * AT_REST && (!progress || next <= 1e-30 * gain))
            return 0;
        damping = progress ? greater(damping / 100, 1e-15) : damping * 100;
    }
    return drift(search, point, NULL, rate);
}

/* The first start is the state as given and the smallest input well inside its limits. Later ones
 * are scattered, for equations that are flat or undefined there, such as u^2 and sqrt(x). */
static void choose_start(const struct search *search, int attempt, const double *state,
                         double *point)
{
    const struct model *model = search->dynamics->model;
    struct random random = {attempt};
    double spread = 0.1;
    for (int i = 0; i < search->states; i++)
        spread = greater(spread, fabs(state[i]));
    for (int i = 0; i < search->size; i++) {
        const struct signal *signal = &model->signals[i];
        double inset = search->scale[i] / 2;
        if (i >= search->states)
            point[i] = clamp(attempt * inset / 2, signal->min + inset, signal->max - inset);
        else if (attempt == 0 || search->scale[i] == 0)
            point[i] = state[i];
        else
            point[i] = clamp(random_uniform(&random, 0, 2 * spread), signal->min, signal->max);
    }
}

int equilibrium_find(struct dynamics *dynamics, uint64_t pinned, uint64_t ignored, double *state,
                     double *input, struct arena arena)
{
    const struct model *model = dynamics->model;
    int n = model->state_count;
    struct search search = {dynamics, n, n + model->input_count, pinned, ignored, {0}};
    for (int i = 0; i < model->input_count; i++)
        search.scale[n + i] = model_input_scale(model, i);

    double best[MAX_STATES + MAX_INPUTS];
    double least = INFINITY;
    choose_start(&search, 0, state, best);
    for (int attempt = -2; attempt < STARTS && least > 0; attempt++) {
        /* The first two attempts move the inputs alone. */
        for (int i = 0; attempt == 0 && i < n; i++)
            search.scale[i] = pinned >> i & 1 ? 0 : 1;
        double point[MAX_STATES + MAX_INPUTS];
        choose_start(&search, attempt < 0 ? attempt + 2 : attempt, state, point);
        double reached = descend(&search, point, arena);
        if (reached == 0 || (attempt < 0 && reached < least)) {
            least = reached;
            copy_values(best, point, search.size);
        }
    }
    copy_values(state, best, n);
    copy_values(input, best + n, model->input_count);
    if (least == 0)
        return -1;

    double rate[MAX_STATES];
    drift(&search, best, NULL, rate);
    int worst = 0;
    for (int i = 1; i < n; i++)
        if (isfinite(rate[worst]) && !(fabs(rate[i]) <= fabs(rate[worst])))
            worst = i;
    return worst;
}
