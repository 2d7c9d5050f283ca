#include "lib/solvers/conjugate_design.h"

#include "lib/math/riccati.h"

#define DEFAULT_ITERATIONS 8

/* The weight of a bound, over the least cost of moving its state by one unit. A stiffer one would
 * need more iterations. */
#define SOFT_STIFFNESS 100

/* The share of an input's range in the data that is too small a change to seek. */
#define RESOLUTION 1e-8

static int allocate(struct conjugate *solver, struct error *error)
{
    int size = solver->size;
    int steps = solver->problem.horizon;
    int count = steps * solver->inputs;
    const struct {
        double **array;
        int length;
    } parts[] = {
        {&solver->gain, solver->inputs * size},
        {&solver->terminal, size * size},
        {&solver->rest, size},
        {&solver->histories, (steps + 1) * size},
        {&solver->jacobians, steps * solver->states * (size + solver->inputs)},
        {&solver->planned, count},
        {&solver->corrections, count},
        {&solver->last_slope, size},
        {&solver->trial, count},
        {&solver->gradient, count},
        {&solver->descent, count},
        {&solver->direction, count},
    };
    size_t total = 0;
    for (int i = 0; i < LENGTH(parts); i++)
        total += parts[i].length;
    double *next = solver->gain = calloc(total, sizeof *next);
    solver->edges = calloc(count, sizeof *solver->edges);
    solver->held = calloc(count, sizeof *solver->held);
    if (!next || !solver->edges || !solver->held)
        return FAIL_MEMORY(error);
    for (int i = 0; i < LENGTH(parts); i++) {
        *parts[i].array = next;
        next += parts[i].length;
    }
    return 0;
}

/* The Hessian of one step's v is 2 (R + B'PB). */
static bool precondition(struct conjugate *solver, const double *b, struct arena arena)
{
    int m = solver->inputs;
    int size = solver->size;
    double *transposed = arena_take(&arena, m * size);
    double *weighted = arena_take(&arena, m * size);
    double *hessian = arena_take(&arena, m * m);
    matrix_transpose(transposed, b, size, m);
    matrix_multiply(weighted, transposed, solver->terminal, m, size, size);
    matrix_multiply(hessian, weighted, b, m, size, m);
    for (int i = 0; i < m; i++) {
        const struct koopman_signal *input = &solver->model->signals.all[solver->states + i];
        double least = RESOLUTION * (input->high - input->low);
        hessian[i * m + i] += solver->problem.r[i];
        solver->negligible += hessian[i * m + i] * least * least;
        solver->preconditioner[i * m + i] = 0.5;
    }
    return matrix_solve(hessian, solver->preconditioner, m, m);
}

/* A state's reach is the sum of its squared responses to each step's v, per unit of cost. */
static void weigh_bounds(struct conjugate *solver, const double *a, const double *b,
                         struct arena arena)
{
    int m = solver->inputs;
    int size = solver->size;
    double *closed = arena_take(&arena, size * size);
    double *response = arena_take(&arena, size * m);
    double *next = arena_take(&arena, size * m);
    double reach[MAX_STATES] = {0};
    matrix_multiply(closed, b, solver->gain, size, m, size);
    for (int i = 0; i < size * size; i++)
        closed[i] = a[i] - closed[i];
    copy_values(response, b, size * m);
    for (int step = 0; step < solver->problem.horizon; step++) {
        matrix_multiply(next, response, solver->preconditioner, solver->states, m, m);
        for (int i = 0; i < solver->states; i++)
            reach[i] += 2 * dot(next + i * m, response + i * m, m);
        matrix_multiply(next, closed, response, size, size, m);
        copy_values(response, next, size * m);
    }
    for (int i = 0; i < solver->states; i++)
        solver->penalty[i] = reach[i] > 0 ? SOFT_STIFFNESS / reach[i] : 0;
}

static int design(struct conjugate *solver, const double *state, const double *input,
                  struct error *error)
{
    int m = solver->inputs;
    int size = solver->size;
    CLEANUP(arena_close) struct arena owned = arena_new(size + m);
    if (!owned.next)
        return FAIL_MEMORY(error);
    struct arena arena = owned;
    double *a = arena_take(&arena, size * size);
    double *b = arena_take(&arena, size * m);
    double *c = arena_take(&arena, size);
    double *q = arena_take(&arena, size * size);
    double r[MAX_INPUTS * MAX_INPUTS] = {0};
    zero_values(q, size * size);
    for (int i = 0; i < solver->states; i++)
        q[i * size + i] = solver->problem.q[i];
    for (int i = 0; i < m; i++)
        r[i * m + i] = solver->problem.r[i];

    koopman_rest(solver->model, state, input, solver->rest);
    koopman_linearise(solver->model, solver->rest, input, a, b, c);
    if (!riccati_solve(solver->gain, solver->terminal, a, b, q, r, size, m, arena)) {
        zero_values(solver->gain, m * size);
        copy_values(solver->terminal, q, size * size);
        solver->problem.terminal = false;
    }
    if (!all_finite(a, size * size) || !precondition(solver, b, arena))
        return FAIL_WITH(error, -EINVAL, "choose a setpoint within the data",
                         "the fitted model has no finite slope at the setpoint");
    weigh_bounds(solver, a, b, arena);
    return 0;
}

int conjugate_new(struct koopman *model, const struct conjugate_problem *problem,
                  const double *state, const double *input, struct conjugate **result,
                  struct error *error)
{
    int most = CONJUGATE_MAX_VARIABLES / model->signals.input_count;
    if (problem->horizon < 1 || problem->horizon > most)
        return FAIL(error, -EINVAL, "the horizon may have 1 to %d steps, not %d", most,
                    problem->horizon);
    CLEANUP(conjugate_free_at_exit) struct conjugate *solver = calloc(1, sizeof *solver);
    if (!solver)
        return FAIL_MEMORY(error);
    solver->model = model;
    solver->problem = *problem;
    if (problem->iteration_limit <= 0)
        solver->problem.iteration_limit = DEFAULT_ITERATIONS;
    solver->states = model->signals.state_count;
    solver->inputs = model->signals.input_count;
    solver->size = model->history_size;
    TRY(allocate(solver, error));
    TRY(design(solver, state, input, error));
    *result = TAKE(solver);
    return 0;
}

void conjugate_free(struct conjugate *solver)
{
    if (!solver)
        return;
    free(solver->gain);
    free(solver->edges);
    free(solver->held);
    free(solver);
}

bool conjugate_has_terminal(const struct conjugate *solver)
{
    return solver->problem.terminal;
}
