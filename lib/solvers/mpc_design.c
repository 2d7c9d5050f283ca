#include "lib/solvers/mpc_design.h"

#include "lib/base/limits.h"
#include "lib/math/matrix.h"
#include "lib/solvers/quadratic.h"

static int check_count(int count, int least, int most, const char *name, struct error *error)
{
    if (count < least || count > most)
        return FAIL(error, -EINVAL, "this MPC may have %d to %d %s, not %d", least, most, name,
                    count);
    return 0;
}

static int check_sizes(const struct mpc_problem *problem, struct error *error)
{
    TRY(check_count(problem->states, 1, MPC_MAX_STATES, "states", error));
    TRY(check_count(problem->inputs, 1, MAX_INPUTS, "inputs", error));
    TRY(check_count(problem->outputs, 1, problem->c ? MPC_MAX_STATES : problem->states, "outputs",
                    error));
    TRY(check_count(problem->disturbances, 0, MPC_MAX_STATES, "disturbances", error));
    if (problem->iteration_limit < 0)
        return FAIL(error, -EINVAL, "the iteration limit is negative");
    return 0;
}

static int check_horizon(const struct mpc_design *design, struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    int most = (int)lesser(
        lesser(QP_MAX_VARIABLES, QP_MAX_ROWS * problem->inputs / (double)design->step_rows) /
            problem->inputs,
        MPC_MAX_WORK / (double)(problem->states * problem->states));
    return check_count(problem->horizon, 1, most, "steps in its horizon", error);
}

static int check_matrices(const struct mpc_problem *problem, struct error *error)
{
    int n = problem->states;
    int m = problem->inputs;
    int p = problem->outputs;
    if (!problem->a || !problem->b || !problem->q || !(problem->r || problem->s))
        return FAIL(error, -EINVAL, "an MPC needs a model, and weights on outputs and inputs");

    const double *model[] = {problem->a, problem->b, problem->offset,
                             problem->c, problem->e, problem->f};
    int sizes[] = {n * n, n * m, n, p * n, n * problem->disturbances, p * problem->disturbances};
    for (int i = 0; i < LENGTH(model); i++)
        if (model[i] && !all_finite(model[i], sizes[i]))
            return FAIL(error, -EINVAL, "the model is not finite");

    TRY(quadratic_check(problem->q, p, "the weight on outputs", error));
    if (problem->r)
        TRY(quadratic_check(problem->r, m, "the weight on inputs", error));
    if (problem->s)
        TRY(quadratic_check(problem->s, m, "the weight on input changes", error));
    if (problem->terminal)
        TRY(quadratic_check(problem->terminal, n, "the terminal cost", error));

    double sum[MAX_INPUTS * MAX_INPUTS];
    for (int i = 0; i < m * m; i++)
        sum[i] = entry_or(problem->r, i, 0) + entry_or(problem->s, i, 0);
    if (!matrix_cholesky(sum, m))
        return FAIL_WITH(error, -EINVAL, "give each input, or its changes, a weight above zero",
                         "some input costs nothing");
    for (int i = 0; i < p; i++) {
        double weight = entry_or(problem->soft_weights, i, 0);
        if (!(weight >= 0 && isfinite(weight)))
            return FAIL(error, -EINVAL, "the weight on the bounds of output %d is %g", i, weight);
    }
    return 0;
}

static int add_row(struct mpc_design *design, struct mpc_row row, struct error *error)
{
    static const char *const names[] = {"input", "the change of input", "output"};
    if (!(row.low <= row.high && row.low < INFINITY && row.high > -INFINITY) ||
        (row.kind == MPC_RATE && row.high == 0))
        return FAIL(error, -EINVAL, "the limits on %s %d, from %g to %g, leave no room",
                    names[row.kind], row.index, row.low, row.high);
    if (row.kind == MPC_INPUT || isfinite(row.low) || isfinite(row.high))
        design->rows[design->step_rows++] = row;
    return 0;
}

static int list_rows(struct mpc_design *design, struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    for (int i = 0; i < problem->inputs; i++) {
        struct mpc_row row = {MPC_INPUT, i, entry_or(problem->input_low, i, -INFINITY),
                              entry_or(problem->input_high, i, INFINITY)};
        TRY(add_row(design, row, error));
    }
    for (int i = 0; i < problem->inputs; i++) {
        double rate = entry_or(problem->rate, i, INFINITY);
        TRY(add_row(design, (struct mpc_row){MPC_RATE, i, -rate, rate}, error));
    }
    for (int i = 0; i < problem->outputs; i++) {
        struct mpc_row row = {MPC_OUTPUT, i, entry_or(problem->output_low, i, -INFINITY),
                              entry_or(problem->output_high, i, INFINITY)};
        TRY(add_row(design, row, error));
    }
    return 0;
}

int mpc_design_open(struct mpc_design *design, const struct mpc_problem *problem,
                    struct error *error)
{
    *design = (struct mpc_design){.problem = *problem};
    TRY(check_sizes(problem, error));
    TRY(check_matrices(problem, error));
    int n = problem->states;
    int p = problem->outputs;
    CLEANUP(free_at_exit) double *transposed = calloc(n * p, sizeof(double));
    design->rows = calloc(2 * problem->inputs + p, sizeof *design->rows);
    design->identity = calloc(n * n, sizeof(double));
    design->weighted = calloc(n * p, sizeof(double));
    design->state_cost = calloc(n * n, sizeof(double));
    if (!transposed || !design->rows || !design->identity || !design->weighted ||
        !design->state_cost)
        return FAIL_MEMORY(error);
    TRY(list_rows(design, error));
    TRY(check_horizon(design, error));

    matrix_identity(design->identity, n);
    const double *c = design->problem.c = problem->c ? problem->c : design->identity;
    matrix_transpose(transposed, c, p, n);
    matrix_multiply(design->weighted, transposed, problem->q, n, p, p);
    matrix_multiply(design->state_cost, design->weighted, c, n, p, n);
    return 0;
}

void mpc_design_close(struct mpc_design *design)
{
    free(design->rows);
    free(design->identity);
    free(design->weighted);
    free(design->state_cost);
    free(design->target);
    free(design->map);
    free(design->matrix);
}
