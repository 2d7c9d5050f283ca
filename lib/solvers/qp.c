/* With H = L L' and v = L'x + L^-1 f, the cost is |v|^2 / 2 and a constant, and x = x0 + L^-T v,
 * where x0 is the answer with no constraints. */
#include "lib/solvers/qp.h"

#include "lib/math/matrix.h"
#include "lib/solvers/nearest.h"
#include "lib/solvers/quadratic.h"

struct qp {
    struct nearest solver;
    int bounds; /* how many of the solver's rows are simple bounds */
    bool rows_finite;
    double *root;     /* L^-T */
    double *softness; /* of each constraint */
    double *offset;
    double *point;
    double *shift; /* L^-1 f */
};

static int check(const struct qp_problem *problem, struct error *error)
{
    int n = problem->variables;
    if (n < 1 || n > QP_MAX_VARIABLES)
        return FAIL(error, -EINVAL, "a QP has 1 to %d variables, not %d", QP_MAX_VARIABLES, n);
    int bounds = problem->simple_bounds ? n : 0;
    if (problem->rows < 0 || problem->rows > QP_MAX_ROWS - bounds)
        return FAIL(error, -EINVAL, "this QP may have 0 to %d rows, not %d", QP_MAX_ROWS - bounds,
                    problem->rows);
    if (problem->iteration_limit < 0)
        return FAIL(error, -EINVAL, "the iteration limit is negative");
    for (int i = 0; problem->weights && i < bounds + problem->rows; i++)
        if (!(problem->weights[i] > 1 / NEAREST_HUGE))
            return FAIL(error, -EINVAL, "the weight of constraint %d is not above zero", i);
    return quadratic_check(problem->hessian, n, "the Hessian", error);
}

static int allocate(struct qp *qp, const struct qp_problem *problem, struct error *error)
{
    int n = problem->variables;
    int rows = qp->bounds + problem->rows;
    qp->root = aligned_values(n * n);
    qp->softness = aligned_values(rows);
    qp->offset = aligned_values(round_up(rows, QUAD));
    qp->point = aligned_values(n);
    qp->shift = aligned_values(n);
    if (!qp->root || !qp->softness || !qp->offset || !qp->point || !qp->shift)
        return FAIL_MEMORY(error);
    int soft_rows = 0;
    for (int i = 0; problem->weights && i < rows; i++) {
        qp->softness[i] = 1 / problem->weights[i];
        soft_rows += qp->softness[i] > 0;
    }
    if (nearest_open(&qp->solver, n, rows, soft_rows, problem->iteration_limit) < 0)
        return FAIL_MEMORY(error);
    return 0;
}

int qp_new(const struct qp_problem *problem, struct qp **result, struct error *error)
{
    TRY(check(problem, error));
    int n = problem->variables;
    CLEANUP(qp_free_at_exit) struct qp *qp = calloc(1, sizeof *qp);
    if (!qp)
        return FAIL_MEMORY(error);
    qp->bounds = problem->simple_bounds ? n : 0;
    qp->rows_finite = true;
    TRY(allocate(qp, problem, error));

    copy_values(qp->root, problem->hessian, n * n);
    if (!quadratic_inverse_root(qp->root, n))
        return FAIL(error, -EINVAL, "the Hessian is not positive definite");
    for (int i = 0; i < qp->solver.rows; i++)
        if (!nearest_set_row(&qp->solver, i, i < qp->bounds ? qp->root + i * n : qp->point,
                             qp->softness[i]))
            return FAIL(error, -EINVAL, "the Hessian is too near to singular");
    *result = TAKE(qp);
    return 0;
}

void qp_free(struct qp *qp)
{
    if (!qp)
        return;
    nearest_close(&qp->solver);
    free(qp->root);
    free(qp->softness);
    free(qp->offset);
    free(qp->point);
    free(qp->shift);
    free(qp);
}

void qp_set_rows(struct qp *qp, const double *a)
{
    int n = qp->solver.variables;
    qp->rows_finite = true;
    for (int i = qp->bounds; i < qp->solver.rows; i++) {
        matrix_multiply(qp->point, a + (i - qp->bounds) * n, qp->root, 1, n, n);
        qp->rows_finite &= nearest_set_row(&qp->solver, i, qp->point, qp->softness[i]);
    }
    nearest_forget(&qp->solver);
}

/* Gives the solver its bounds and offsets. Anything but QP_SOLVED is a reason not to go on. */
static struct qp_result pose(struct qp *qp, const double *f, const double *low, const double *high)
{
    struct nearest *solver = &qp->solver;
    int n = solver->variables;
    struct qp_result invalid = {.outcome = QP_INVALID, .residual = NAN};
    matrix_multiply(qp->shift, f, qp->root, 1, n, n);
    if (!qp->rows_finite || !(matrix_largest(qp->shift, n) < NEAREST_HUGE))
        return invalid;

    double crossing = 0;
    for (int i = 0; i < solver->rows; i++) {
        if (!(low[i] * solver->scale[i] < NEAREST_HUGE &&
              high[i] * solver->scale[i] > -NEAREST_HUGE))
            return invalid;
        crossing = greater(crossing, low[i] - high[i]);
        nearest_set_bounds(solver, i, low[i], high[i]);
        qp->offset[i] = -solver->unit[i] * dot(solver->matrix + i * solver->stride, qp->shift, n);
    }
    return (struct qp_result){.outcome = crossing > 0 ? QP_INFEASIBLE : QP_SOLVED,
                              .residual = crossing};
}

struct qp_result qp_solve(struct qp *qp, const double *f, const double *low, const double *high,
                          struct qp_warm *warm, double *x, double *multipliers)
{
    int n = qp->solver.variables;
    struct qp_result result = pose(qp, f, low, high);
    if (result.outcome == QP_SOLVED) {
        result = nearest_solve(&qp->solver, qp->offset, warm);
        nearest_point(&qp->solver, qp->point);
        if (multipliers)
            nearest_multipliers(&qp->solver, multipliers);
        for (int j = 0; j < n; j++)
            qp->point[j] -= qp->shift[j];
        matrix_multiply(x, qp->root, qp->point, n, n, 1);
        if (result.outcome != QP_INVALID && all_finite(x, n))
            return result;
        result = (struct qp_result){.outcome = QP_INVALID, .residual = NAN};
    }
    warm->count = 0;
    zero_values(x, n);
    if (multipliers)
        zero_values(multipliers, qp->solver.rows);
    return result;
}
