/* Condensing by the Riccati recursion. With z = (x - xs, u_before - us) and w = u - us,
 * z+ = A z + B w, and a step costs z'Qz + 2 w'Nz + w'Rw, in this file's own A, B, Q, N and R. The
 * recursion finds for each step a gain K and a root T such that, with w = -K z + T v, the whole
 * cost is |v|^2 and a constant. The rows are then responses of the closed loop, which stay small.
 */
#include "lib/math/riccati.h"
#include "lib/solvers/mpc_design.h"
#include "lib/solvers/quadratic.h"

struct recursion {
    int order; /* of z */
    int inputs;
    double *a;
    double *b;
    double *q;
    double *cross; /* N */
    double *r;
    double *cost;  /* to go */
    double *gains; /* K of each step */
    double *roots; /* T of each step */
};

static void augment(struct recursion *recursion, const struct mpc_design *design,
                    struct arena *arena)
{
    const struct mpc_problem *problem = &design->problem;
    int n = problem->states;
    int m = problem->inputs;
    int order = n + m;
    recursion->a = arena_take(arena, order * order);
    recursion->b = arena_take(arena, order * m);
    recursion->q = arena_take(arena, order * order);
    recursion->cross = arena_take(arena, m * order);
    recursion->r = arena_take(arena, m * m);
    recursion->cost = arena_take(arena, order * order);
    copy_values(recursion->b, problem->b, n * m);
    matrix_identity(recursion->b + n * m, m);
    for (int i = 0; i < n; i++) {
        copy_values(recursion->a + i * order, problem->a + i * n, n);
        copy_values(recursion->q + i * order, design->state_cost + i * n, n);
        copy_values(recursion->cost + i * order,
                    (problem->terminal ? problem->terminal : design->state_cost) + i * n, n);
    }
    for (int i = 0; i < m; i++)
        for (int j = 0; j < m; j++) {
            double change = entry_or(problem->s, i * m + j, 0);
            recursion->q[(n + i) * order + n + j] = change;
            recursion->cross[i * order + n + j] = -change;
            recursion->r[i * m + j] = entry_or(problem->r, i * m + j, 0) + change;
        }
}

/* result = from - a b, all of order x order but for the inner size, which is the inputs'. */
static void subtract_product(const struct recursion *recursion, double *result, const double *from,
                             const double *a, const double *b)
{
    int order = recursion->order;
    matrix_multiply(result, a, b, order, recursion->inputs, order);
    for (int i = 0; i < order * order; i++)
        result[i] = from[i] - result[i];
}

/* Sets the cost to go to that of an endless horizon, if there is one. The input w + R^-1 N z has no
 * cross term. */
static bool solve_endless(struct recursion *recursion, struct arena arena)
{
    int order = recursion->order;
    int m = recursion->inputs;
    double *a = arena_take(&arena, order * order);
    double *q = arena_take(&arena, order * order);
    double *gain = arena_take(&arena, m * order);
    double *spare = arena_take(&arena, order * order);
    copy_values(spare, recursion->r, m * m);
    copy_values(gain, recursion->cross, m * order);
    if (!matrix_solve(spare, gain, m, order))
        return false;
    matrix_transpose(spare, recursion->cross, m, order);
    subtract_product(recursion, a, recursion->a, recursion->b, gain);
    subtract_product(recursion, q, recursion->q, spare, gain);
    if (!riccati_solve(gain, spare, a, recursion->b, q, recursion->r, order, m, arena))
        return false;
    copy_values(recursion->cost, spare, order * order);
    return true;
}

/* With P the cost to go: T T' = (R + B'PB)^-1, W = T'(N + B'PA), K = T W, P <- Q + A'PA - W'W. */
static bool step_back(struct recursion *recursion, int step, struct arena arena)
{
    int order = recursion->order;
    int m = recursion->inputs;
    double *root = recursion->roots + step * m * m;
    double *transposed = arena_take(&arena, order * order);
    double *left = arena_take(&arena, order * order);
    double *right = arena_take(&arena, order * order);
    double *w = arena_take(&arena, m * order);

    matrix_transpose(transposed, recursion->b, order, m);
    matrix_multiply(left, transposed, recursion->cost, m, order, order);
    matrix_multiply(root, left, recursion->b, m, order, m);
    for (int i = 0; i < m * m; i++)
        root[i] += recursion->r[i];
    if (!quadratic_inverse_root(root, m))
        return false;
    matrix_multiply(right, left, recursion->a, m, order, order);
    for (int i = 0; i < m * order; i++)
        right[i] += recursion->cross[i];
    matrix_transpose(transposed, root, m, m);
    matrix_multiply(w, transposed, right, m, m, order);
    matrix_multiply(recursion->gains + step * m * order, root, w, m, m, order);

    matrix_transpose(transposed, recursion->a, order, order);
    matrix_multiply(left, transposed, recursion->cost, order, order, order);
    matrix_multiply(right, left, recursion->a, order, order, order);
    matrix_transpose(transposed, w, m, order);
    subtract_product(recursion, left, right, transposed, w);
    for (int i = 0; i < order; i++)
        for (int j = 0; j < order; j++)
            recursion->cost[i * order + j] =
                recursion->q[i * order + j] + (left[i * order + j] + left[j * order + i]) / 2;
    return true;
}

/* Stores a row, given as `response` to (z at step 0, v). */
static void store_row(struct mpc_design *design, int number, const double *response)
{
    const struct mpc_problem *problem = &design->problem;
    const struct mpc_row *row = &design->rows[number % design->step_rows];
    int order = problem->states + problem->inputs;
    int variables = problem->horizon * problem->inputs;
    int columns = mpc_target_parameters(problem);
    double *map = design->map + number * mpc_parameters(problem);
    copy_values(design->matrix + number * variables, response + order, variables);
    copy_values(map, response, order);

    /* z is measured from the target, where the row has its steady value. */
    int steady = (row->kind == MPC_OUTPUT ? order : problem->states) + row->index;
    matrix_multiply(map + order, response, design->target, 1, order, columns);
    for (int j = 0; j < columns; j++)
        map[order + j] =
            (row->kind == MPC_RATE ? 0 : design->target[steady * columns + j]) - map[order + j];
}

/* Takes z, as a matrix on (z at step 0, v), through one step into `next`. */
static void step_forward(const struct recursion *recursion, int step, const double *z, double *next,
                         int width)
{
    int order = recursion->order;
    int m = recursion->inputs;
    int n = order - m;
    double *w = next + n * width;
    matrix_multiply(next, recursion->a, z, n, order, width);
    matrix_multiply(w, recursion->gains + step * m * order, z, m, order, width);
    for (int i = 0; i < m * width; i++)
        w[i] = -w[i];
    for (int i = 0; i < m; i++)
        copy_values(w + i * width + order + step * m, recursion->roots + (step * m + i) * m, m);
    for (int i = 0; i < n; i++)
        for (int k = 0; k < m; k++)
            for (int j = 0; j < width; j++)
                next[i * width + j] += recursion->b[i * m + k] * w[k * width + j];
}

static int respond(struct mpc_design *design, const struct recursion *recursion,
                   struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    int n = problem->states;
    int order = recursion->order;
    int width = order + problem->horizon * problem->inputs;
    CLEANUP(free_at_exit) double *memory = calloc((2 * order + 1) * width, sizeof(double));
    if (!memory)
        return FAIL_MEMORY(error);
    double *response = memory + 2 * order * width;
    for (int i = 0; i < order; i++)
        memory[i * width + i] = 1;

    for (int step = 0; step < problem->horizon; step++) {
        const double *z = memory + step % 2 * order * width;
        double *next = memory + (step + 1) % 2 * order * width;
        step_forward(recursion, step, z, next, width);
        for (int i = 0; i < design->step_rows; i++) {
            const struct mpc_row *row = &design->rows[i];
            int input = (n + row->index) * width;
            if (row->kind == MPC_OUTPUT)
                matrix_multiply(response, problem->c + row->index * n, next, 1, n, width);
            else
                for (int j = 0; j < width; j++)
                    response[j] = next[input + j] - (row->kind == MPC_RATE ? z[input + j] : 0);
            store_row(design, step * design->step_rows + i, response);
        }
    }
    return 0;
}

int mpc_design_condense(struct mpc_design *design, struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    int m = problem->inputs;
    int order = problem->states + m;
    int rows = problem->horizon * design->step_rows;
    CLEANUP(arena_close) struct arena model = arena_new(order);
    CLEANUP(arena_close) struct arena scratch = arena_new(order);
    CLEANUP(free_at_exit) double *gains = calloc(problem->horizon * m * order, sizeof(double));
    CLEANUP(free_at_exit) double *roots = calloc(problem->horizon * m * m, sizeof(double));
    design->map = calloc(rows * mpc_parameters(problem), sizeof(double));
    design->matrix = calloc(rows * problem->horizon * m, sizeof(double));
    if (!model.next || !scratch.next || !gains || !roots || !design->map || !design->matrix)
        return FAIL_MEMORY(error);

    struct recursion recursion = {.order = order, .inputs = m, .gains = gains, .roots = roots};
    struct arena zeroed = model;
    augment(&recursion, design, &zeroed);
    design->riccati_terminal = !problem->terminal && solve_endless(&recursion, scratch);
    bool finite = true;
    for (int step = problem->horizon - 1; step >= 0 && finite; step--)
        finite = step_back(&recursion, step, scratch);
    if (finite)
        TRY(respond(design, &recursion, error));
    if (!finite || !(matrix_largest(design->map, rows * mpc_parameters(problem)) < 1e50) ||
        !(matrix_largest(design->matrix, rows * problem->horizon * m) < 1e50))
        return FAIL_WITH(error, -EINVAL, "shorten the horizon, or mend the model",
                         "the prediction overflows: an unstable mode has no input or no weight");
    return 0;
}
