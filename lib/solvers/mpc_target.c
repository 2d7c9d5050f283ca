/* The target as a linear function of the reference and the disturbance. It minimises
 * (ys - reference)' Q (ys - reference) with (A - I) xs + B us + c + E d = 0. That may have many
 * answers, so it is solved by the proximal method, which goes to the one nearest its start. The
 * unknowns are xs, us and the multipliers. */
#include "lib/math/matrix.h"
#include "lib/solvers/mpc_design.h"

/* The pull towards the last iterate: of the inputs' weights, and of the states' largest. */
#define INPUT_PULL 1e-8
#define STATE_PULL 1e-14
#define PASSES 4

/* The most that a steady state may move in a step, as a part of what moves it. */
#define MAX_DRIFT 1e-6

/* What rounding leaves of a zero in a fitted model. */
#define NO_CHANGE 1e-13

/* The optimality conditions, `order` square, and the diagonal that was added to them. */
static void fill_system(const struct mpc_design *design, double *system, double *pull, int order)
{
    const struct mpc_problem *problem = &design->problem;
    int n = problem->states;
    int m = problem->inputs;
    double largest = matrix_largest(design->state_cost, n * n);
    largest = largest > 0 ? largest : 1;
    zero_values(system, order * order);
    for (int i = 0; i < n; i++) {
        copy_values(system + i * order, design->state_cost + i * n, n);
        for (int j = 0; j < n + m; j++) {
            double entry = j < n ? problem->a[i * n + j] - (i == j) : problem->b[i * m + j - n];
            system[(n + m + i) * order + j] = system[j * order + n + m + i] = entry;
        }
        pull[i] = STATE_PULL * largest;
        pull[n + m + i] = -STATE_PULL * STATE_PULL / largest;
    }
    for (int i = 0; i < m; i++)
        pull[n + i] =
            INPUT_PULL * (entry_or(problem->r, i * m + i, 0) + entry_or(problem->s, i * m + i, 0));
    for (int i = 0; i < order; i++)
        system[i * order + i] += pull[i];
}

/* Their right-hand side, with a column for each parameter. */
static void fill_demands(const struct mpc_design *design, double *demands, int columns)
{
    const struct mpc_problem *problem = &design->problem;
    int n = problem->states;
    int p = problem->outputs;
    int count = problem->disturbances;
    int first = columns - 1 - count;
    for (int i = 0; i < n; i++) {
        double *cost = demands + i * columns;
        double *rest = demands + (n + problem->inputs + i) * columns;
        if (problem->tracking)
            copy_values(cost, design->weighted + i * p, p);
        for (int j = 0; j < count; j++) {
            for (int k = 0; k < p; k++)
                cost[first + j] -=
                    design->weighted[i * p + k] * entry_or(problem->f, k * count + j, 0);
            rest[first + j] = -entry_or(problem->e, i * count + j, 0);
        }
        rest[columns - 1] = -entry_or(problem->offset, i, 0);
    }
}

/* Whether the model rests at `answer`, under the offset and under each disturbance. */
static bool is_steady(const struct mpc_problem *problem, const double *answer,
                      const double *demands, int columns)
{
    int n = problem->states;
    int m = problem->inputs;
    for (int j = 0; j < columns; j++) {
        double push = 0;
        double drift = 0;
        for (int i = 0; i < n; i++) {
            double demand = demands[(n + m + i) * columns + j];
            double move = -demand - answer[i * columns + j];
            for (int k = 0; k < n + m; k++)
                move += (k < n ? problem->a[i * n + k] : problem->b[i * m + k - n]) *
                        answer[k * columns + j];
            push += fabs(demand);
            drift += fabs(move);
        }
        if (push > 0 && !(drift <= MAX_DRIFT * push))
            return false;
    }
    return true;
}

/* A state that never changes rests anywhere, so the target would count on a value that it does not
 * have. That matters unless the target is the origin. */
static int refuse_constant_states(const struct mpc_problem *problem, struct error *error)
{
    int n = problem->states;
    int m = problem->inputs;
    if (!problem->tracking && !problem->offset && problem->disturbances == 0)
        return 0;
    for (int i = 0; i < n; i++) {
        double change = matrix_largest(problem->b + i * m, m);
        for (int j = 0; j < n; j++)
            change = greater(change, fabs(problem->a[i * n + j] - (i == j)));
        if (change < NO_CHANGE)
            return FAIL_WITH(error, -EINVAL, "make it an offset or a disturbance",
                             "nothing moves state %d of the model", i);
    }
    return 0;
}

int mpc_design_target(struct mpc_design *design, struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    TRY(refuse_constant_states(problem, error));
    int n = problem->states;
    int m = problem->inputs;
    int p = problem->outputs;
    int order = 2 * n + m;
    int columns = mpc_target_parameters(problem);
    CLEANUP(free_at_exit) double *system = calloc(order * order, sizeof(double));
    CLEANUP(free_at_exit) double *pull = calloc(order, sizeof(double));
    CLEANUP(free_at_exit) double *demands = calloc(order * columns, sizeof(double));
    double *answer = design->target = calloc((order + p) * columns, sizeof(double));
    if (!system || !pull || !demands || !answer)
        return FAIL_MEMORY(error);

    fill_demands(design, demands, columns);
    for (int i = 0; problem->tracking && i < m; i++)
        answer[(n + i) * columns + p + i] = 1;
    bool solved = true;
    for (int pass = 0; pass < PASSES && solved; pass++) {
        fill_system(design, system, pull, order);
        for (int i = 0; i < order * columns; i++)
            answer[i] = demands[i] + pull[i / columns] * answer[i];
        solved = matrix_solve(system, answer, order, columns);
    }
    if (!solved || !is_steady(problem, answer, demands, columns))
        return FAIL_WITH(error, -EINVAL, "leave out the states that drift whatever the input",
                         "no input holds the model at rest against its offset or a disturbance");

    /* ys = C xs + F d takes the place of the multipliers. */
    double *outputs = answer + (n + m) * columns;
    int count = problem->disturbances;
    matrix_multiply(outputs, problem->c, answer, p, n, columns);
    for (int i = 0; i < p; i++)
        for (int j = 0; j < count; j++)
            outputs[i * columns + columns - 1 - count + j] +=
                entry_or(problem->f, i * count + j, 0);
    return 0;
}
