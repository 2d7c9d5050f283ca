#include "plugins/controllers/koopman/predictor.h"

#include "lib/math/matrix.h"

/* How hard the rest is pulled, per squared scale, against 1 for a pinned state: another state that
 * has a weight towards its setpoint, and all else towards the data's mean. */
#define WEIGHTED_PULL 1e-7
#define IDLE_PULL 1e-12

#define NEWTON_STEPS 8
#define NEWTON_TOLERANCE 1e-4 /* of a scale; the error that is left is about its square */

/* The unknowns of a rest are the states, the inputs, the terms, and a multiplier for each row. */
#define MAX_UNKNOWNS (2 * MAX_ROWS + MAX_INPUTS)

static int unknown_count(const struct predictor *predictor)
{
    return 2 * predictor->rows + predictor->settings->model->signals.input_count;
}

int predictor_open(struct predictor *predictor, const struct settings *settings,
                   struct error *error)
{
    const struct koopman *model = settings->model;
    int terms = settings->solver == SOLVER_QP && model->linear ? model->term_count : 0;
    int m = model->signals.input_count;
    int order = model->history_size + terms;
    *predictor = (struct predictor){
        .settings = settings, .rows = model->signals.state_count + terms, .order = order};
    int count = unknown_count(predictor);
    predictor->a = calloc(order * (order + m + 2) + 2 * count * count, sizeof(double));
    if (!predictor->a)
        return FAIL_MEMORY(error);
    predictor->b = predictor->a + order * order;
    predictor->c = predictor->b + order * m;
    predictor->lifted = predictor->c + order;
    predictor->system = predictor->lifted + order;
    predictor->inverse = predictor->system + count * count;
    return 0;
}

void predictor_close(struct predictor *predictor)
{
    free(predictor->a);
}

static void linearise(struct predictor *predictor, const double *state, const double *input)
{
    struct koopman *model = predictor->settings->model;
    koopman_rest(model, state, input, predictor->lifted);
    koopman_linearise(model, predictor->lifted, input, predictor->a, predictor->b, predictor->c);
}

bool predictor_fix(struct predictor *predictor, const struct goal *goal)
{
    static const double no_offset[MAX_ROWS];
    const struct koopman *model = predictor->settings->model;
    double state[MAX_STATES];
    double input[MAX_INPUTS];
    if (model->linear)
        koopman_matrices(model, predictor->a, predictor->b, predictor->c);
    else if (predictor_rest(predictor, goal, no_offset, state, input))
        linearise(predictor, state, input);
    else
        return false;
    predictor->fixed = true;
    return predictor_rest(predictor, goal, no_offset, state, input);
}

const double *predictor_lift(struct predictor *predictor, const double *history)
{
    struct koopman *model = predictor->settings->model;
    if (predictor->order == model->history_size)
        return history;
    koopman_lift(model, history, predictor->lifted);
    return predictor->lifted;
}

void predictor_step(struct predictor *predictor, const double *history, const double *input,
                    double *next)
{
    struct koopman *model = predictor->settings->model;
    if (!predictor->fixed) {
        koopman_step(model, history, input, predictor->lifted);
        copy_values(next, predictor->lifted, predictor->rows);
        return;
    }
    int m = model->signals.input_count;
    const double *lifted = predictor_lift(predictor, history);
    for (int row = 0; row < predictor->rows; row++) {
        int i = predictor_entry(predictor, row);
        next[row] = dot(predictor->a + i * predictor->order, lifted, predictor->order) +
                    dot(predictor->b + i * m, input, m) + predictor->c[i];
    }
}

/* The unknown that an entry of z equals at rest. */
static int unknown_of(const struct koopman *model, int entry)
{
    int n = model->signals.state_count;
    int signals = n + model->signals.input_count;
    if (entry >= model->history_size)
        return signals + entry - model->history_size;
    return entry < n ? entry : (entry - n) % signals;
}

/* The weight with which a signal is pulled, and where to. */
static double pull_on(const struct settings *settings, const struct goal *goal, int signal,
                      double *towards)
{
    const struct koopman *model = settings->model;
    bool state = signal < model->signals.state_count;
    bool pinned = state && goal->pinned >> signal & 1;
    bool weighted = state && settings->problem.q[signal] > 0;
    double scale = signal_scale(model, signal);
    *towards = pinned || weighted ? goal->setpoint[signal] : model->signals.all[signal].mean;
    return (pinned ? 1 : weighted ? WEIGHTED_PULL : IDLE_PULL) / (scale * scale);
}

/* The optimality conditions of the least pull, subject to (A - I) z + B u + c + offset = 0. */
static void fill_system(struct predictor *predictor, const struct goal *goal)
{
    const struct koopman *model = predictor->settings->model;
    int n = model->signals.state_count;
    int m = model->signals.input_count;
    int count = unknown_count(predictor);
    int first = count - predictor->rows;
    double *system = predictor->system;
    zero_values(system, count * count);
    for (int i = 0; i < n + m; i++)
        system[i * count + i] = pull_on(predictor->settings, goal, i, &(double){0});
    for (int row = 0; row < predictor->rows; row++) {
        int i = predictor_entry(predictor, row);
        double *equation = system + (first + row) * count;
        copy_values(equation + n, predictor->b + i * m, m);
        for (int j = 0; j < predictor->order; j++)
            equation[unknown_of(model, j)] += predictor->a[i * predictor->order + j] - (i == j);
        for (int j = 0; j < first; j++)
            system[j * count + first + row] = equation[j];
    }
}

static void fill_demands(const struct predictor *predictor, const struct goal *goal,
                         const double *offset, double *demands)
{
    const struct koopman_signals *signals = &predictor->settings->model->signals;
    int first = unknown_count(predictor) - predictor->rows;
    zero_values(demands, first);
    for (int i = 0; i < signals->state_count + signals->input_count; i++) {
        double towards;
        double weight = pull_on(predictor->settings, goal, i, &towards);
        demands[i] = weight * towards;
    }
    for (int row = 0; row < predictor->rows; row++)
        demands[first + row] = -predictor->c[predictor_entry(predictor, row)] - offset[row];
}

/* `rest` is the states and then the inputs. It is left as it was on failure. */
static bool rest_of_linear(struct predictor *predictor, const struct goal *goal,
                           const double *offset, double *rest)
{
    const struct koopman_signals *signals = &predictor->settings->model->signals;
    int count = unknown_count(predictor);
    if (!predictor->inverted || predictor->inverted_for != goal->pinned) {
        fill_system(predictor, goal);
        matrix_identity(predictor->inverse, count);
        predictor->inverted = matrix_solve(predictor->system, predictor->inverse, count, count);
        predictor->inverted_for = goal->pinned;
    }
    double demands[MAX_UNKNOWNS];
    fill_demands(predictor, goal, offset, demands);
    for (int i = 0; predictor->inverted && i < signals->state_count + signals->input_count; i++)
        rest[i] = dot(predictor->inverse + i * count, demands, count);
    return predictor->inverted;
}

/* By Newton's method from `rest`, which is likewise left as it was on failure. */
static bool rest_of_nonlinear(struct predictor *predictor, const struct goal *goal,
                              const double *offset, double *rest)
{
    const struct koopman *model = predictor->settings->model;
    int n = model->signals.state_count;
    int signals = n + model->signals.input_count;
    double point[MAX_STATES + MAX_INPUTS];
    double next[MAX_UNKNOWNS];
    copy_values(point, rest, signals);
    for (int step = 0; step < NEWTON_STEPS; step++) {
        linearise(predictor, point, point + n);
        fill_system(predictor, goal);
        fill_demands(predictor, goal, offset, next);
        if (!matrix_solve(predictor->system, next, unknown_count(predictor), 1))
            return false;
        double move = 0;
        for (int i = 0; i < signals; i++)
            move += fabs(next[i] - point[i]) / signal_scale(model, i);
        copy_values(point, next, signals);
        if (move <= NEWTON_TOLERANCE) {
            copy_values(rest, point, signals);
            return true;
        }
    }
    return false;
}

bool predictor_rest(struct predictor *predictor, const struct goal *goal, const double *offset,
                    double *state, double *input)
{
    const struct koopman_signals *signals = &predictor->settings->model->signals;
    int n = signals->state_count;
    double rest[MAX_STATES + MAX_INPUTS];
    for (int i = 0; i < n + signals->input_count; i++) {
        const struct koopman_signal *signal = &signals->all[i];
        bool plausible = i < n && (goal->pinned >> i & 1 || (goal->setpoint[i] >= signal->low &&
                                                             goal->setpoint[i] <= signal->high));
        rest[i] = plausible ? goal->setpoint[i] : signal->mean;
    }
    bool found = predictor->fixed ? rest_of_linear(predictor, goal, offset, rest)
                                  : rest_of_nonlinear(predictor, goal, offset, rest);
    copy_values(state, rest, n);
    copy_values(input, rest + n, signals->input_count);
    return found;
}
