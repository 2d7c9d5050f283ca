#include "lib/solvers/mpc.h"

#include "lib/base/limits.h"
#include "lib/math/matrix.h"
#include "lib/solvers/mpc_design.h"
#include "lib/solvers/nearest.h"

/* The default weight of a soft bound, over the least cost of moving its output by one unit. */
#define SOFT_STIFFNESS 100

#define MAX_MPC_PARAMETERS (3 * MPC_MAX_STATES + 2 * MAX_INPUTS + 1)

struct mpc {
    struct mpc_problem sizes; /* its pointers are not used */
    int step_rows;
    bool riccati_terminal;
    double low[MAX_INPUTS];
    double high[MAX_INPUTS];
    double rate[MAX_INPUTS];

    struct nearest soft;
    struct nearest hard;    /* has no rows unless there are hard bounds on outputs */
    struct nearest *solved; /* the one that has the last answer */

    /* The rows' offsets are `constant` less each column times its parameter. Columns of zeros are
     * left out. */
    double *constant;
    int column_count;
    const double *columns[MAX_MPC_PARAMETERS];
    int column_parameters[MAX_MPC_PARAMETERS];
    double *target; /* (us, ys), on the target's parameters */

    double parameters[MAX_MPC_PARAMETERS];
    double factors[MAX_MPC_PARAMETERS];
    double *offset;
};

/* 1 / weight for a row of each step, when outputs are soft. */
static double softness_of(const struct mpc_design *design, int row)
{
    const struct mpc_problem *problem = &design->problem;
    if (design->rows[row].kind != MPC_OUTPUT)
        return 0;
    double weight = entry_or(problem->soft_weights, design->rows[row].index, 0);
    if (weight > 0)
        return 1 / greater(weight, 1 / NEAREST_HUGE);
    int variables = problem->horizon * problem->inputs;
    double reach = 0;
    for (int step = 0; step < problem->horizon; step++) {
        const double *values = design->matrix + (step * design->step_rows + row) * variables;
        reach = greater(reach, dot(values, values, variables));
    }
    return reach > 0 ? reach / SOFT_STIFFNESS : 1;
}

static int open_solver(struct nearest *solver, const struct mpc_design *design, int soft_rows,
                       struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    int variables = problem->horizon * problem->inputs;
    int rows = problem->horizon * design->step_rows;
    if (nearest_open(solver, variables, rows, soft_rows, problem->iteration_limit) < 0)
        return FAIL_MEMORY(error);
    for (int i = 0; i < design->step_rows; i++) {
        double softness = soft_rows ? softness_of(design, i) : 0;
        for (int row = i; row < rows; row += design->step_rows) {
            nearest_set_row(solver, row, design->matrix + row * variables, softness);
            nearest_set_bounds(solver, row, design->rows[i].low, design->rows[i].high);
        }
    }
    nearest_prepare(solver);
    return 0;
}

static int take_rows(struct mpc *mpc, const struct mpc_design *design, struct error *error)
{
    int bounded = 0;
    for (int i = 0; i < design->step_rows; i++)
        bounded += design->rows[i].kind == MPC_OUTPUT;
    for (int i = 0; i < design->problem.inputs; i++) {
        mpc->low[i] = design->rows[i].low;
        mpc->high[i] = design->rows[i].high;
        mpc->rate[i] = entry_or(design->problem.rate, i, INFINITY);
    }
    if (bounded > 0 && design->problem.hard_outputs)
        TRY(open_solver(&mpc->hard, design, 0, error));
    mpc->solved = &mpc->soft;
    return open_solver(&mpc->soft, design, bounded * design->problem.horizon, error);
}

static int take_maps(struct mpc *mpc, const struct mpc_design *design, struct error *error)
{
    const struct mpc_problem *problem = &design->problem;
    int count = mpc_parameters(problem);
    int width = mpc->soft.width;
    int target_columns = mpc_target_parameters(problem);
    int target_size = (problem->inputs + problem->outputs) * target_columns;
    mpc->constant = aligned_values(count * width);
    mpc->offset = aligned_values(width);
    mpc->target = aligned_values(target_size);
    if (!mpc->constant || !mpc->offset || !mpc->target)
        return FAIL_MEMORY(error);
    copy_values(mpc->target, design->target + problem->states * target_columns, target_size);

    mpc->parameters[count - 1] = 1;
    for (int row = 0; row < mpc->soft.rows; row++)
        mpc->constant[row] = design->map[row * count + count - 1];
    for (int j = 0; j < count - 1; j++) {
        double *column = mpc->constant + (mpc->column_count + 1) * width;
        for (int row = 0; row < mpc->soft.rows; row++)
            column[row] = -design->map[row * count + j];
        if (matrix_largest(column, width) > 0) {
            mpc->columns[mpc->column_count] = column;
            mpc->column_parameters[mpc->column_count++] = j;
        }
    }
    return 0;
}

int mpc_new(const struct mpc_problem *problem, struct mpc **result, struct error *error)
{
    CLEANUP(mpc_design_close) struct mpc_design design = {0};
    TRY(mpc_design_open(&design, problem, error));
    TRY(mpc_design_target(&design, error));
    TRY(mpc_design_condense(&design, error));

    CLEANUP(mpc_free_at_exit) struct mpc *mpc = malloc(sizeof *mpc);
    if (!mpc)
        return FAIL_MEMORY(error);
    *mpc = (struct mpc){.sizes = *problem,
                        .step_rows = design.step_rows,
                        .riccati_terminal = design.riccati_terminal};
    TRY(take_rows(mpc, &design, error));
    TRY(take_maps(mpc, &design, error));
    *result = TAKE(mpc);
    return 0;
}

void mpc_free(struct mpc *mpc)
{
    if (!mpc)
        return;
    nearest_close(&mpc->soft);
    nearest_close(&mpc->hard);
    free(mpc->constant);
    free(mpc->offset);
    free(mpc->target);
    free(mpc);
}

bool mpc_has_riccati_terminal(const struct mpc *mpc)
{
    return mpc->riccati_terminal;
}

/* Appends values, or zeros for NULL, and notes whether they are finite. */
SIMD_INLINE double *append(double *to, const double *values, int count, bool *finite)
{
    for (int i = 0; i < count; i++) {
        to[i] = entry_or(values, i, 0);
        *finite &= fabs(to[i]) < NEAREST_HUGE;
    }
    return to + count;
}

/* Finds the rows' offsets. False unless all that is known is finite. */
SIMD_KERNEL static bool pose(struct mpc *mpc, const struct mpc_now *now)
{
    const struct mpc_problem *sizes = &mpc->sizes;
    bool finite = true;
    double *previous = append(mpc->parameters, now->state, sizes->states, &finite);
    double *next = append(previous, now->previous_input, sizes->inputs, &finite);
    for (int i = 0; i < sizes->inputs; i++)
        previous[i] = clamp(isfinite(previous[i]) ? previous[i] : 0, mpc->low[i], mpc->high[i]);
    if (sizes->tracking) {
        next = append(next, now->reference, sizes->outputs, &finite);
        next = append(next, now->reference_input, sizes->inputs, &finite);
    }
    append(next, now->disturbance, sizes->disturbances, &finite);

    for (int j = 0; j < mpc->column_count; j++)
        mpc->factors[j] = mpc->parameters[mpc->column_parameters[j]];
    subtract_rows(mpc->offset, mpc->constant, mpc->columns, mpc->factors, mpc->column_count,
                  mpc->soft.width);
    return finite;
}

/* Sets `lost` if rounding has left the iterate worthless. */
static struct qp_result solve(struct mpc *mpc, struct qp_warm *warm, bool *lost)
{
    struct qp_result hard = {.outcome = QP_SOLVED};
    if (mpc->hard.rows > 0) {
        mpc->solved = &mpc->hard;
        hard = nearest_solve(&mpc->hard, mpc->offset, warm);
        if (hard.outcome != QP_INFEASIBLE && hard.outcome != QP_INACCURATE)
            return hard;
    }
    mpc->solved = &mpc->soft;
    struct qp_result result = nearest_solve(&mpc->soft, mpc->offset, warm);
    result.iterations += hard.iterations;
    /* Holding the input meets every hard row of this problem, so only rounding can deny it. */
    *lost = result.outcome == QP_INFEASIBLE || result.outcome == QP_INACCURATE;
    if (*lost)
        result.outcome = QP_INACCURATE;
    else if (hard.outcome != QP_SOLVED && result.outcome != QP_INVALID)
        result.outcome = hard.outcome;
    return result;
}

/* Moves each row one step earlier. Those of the last step also stay where they are. */
static void shift(const struct mpc *mpc, struct qp_warm *warm)
{
    int step = mpc->step_rows;
    int count = 0;
    for (int i = 0; i < warm->count; i++) {
        int entry = warm->rows[i];
        if (abs(entry) > step)
            warm->rows[count++] = (int16_t)(entry > 0 ? entry - step : entry + step);
    }
    int first = count;
    while (first > 0 && abs(warm->rows[first - 1]) > mpc->soft.rows - 2 * step)
        first--;
    warm->count = count;
    for (int i = first; i < count; i++) {
        int entry = warm->rows[i];
        warm->rows[warm->count++] = (int16_t)(entry > 0 ? entry + step : entry - step);
    }
}

struct qp_result mpc_solve(struct mpc *mpc, const struct mpc_now *now, struct qp_warm *warm,
                           double *input)
{
    struct qp_result result = {.outcome = QP_INVALID, .residual = NAN};
    bool lost = false;
    if (pose(mpc, now))
        result = solve(mpc, warm, &lost);
    else
        warm->count = 0;
    shift(mpc, warm);

    const double *previous = mpc->parameters + mpc->sizes.states;
    for (int i = 0; i < mpc->sizes.inputs; i++) {
        double planned = lost ? mpc->offset[i] : nearest_value(mpc->solved, i);
        if (result.outcome == QP_INVALID || !isfinite(planned))
            planned = previous[i];
        planned = clamp(planned, previous[i] - mpc->rate[i], previous[i] + mpc->rate[i]);
        input[i] = clamp(planned, mpc->low[i], mpc->high[i]);
    }
    return result;
}

void mpc_plan(const struct mpc *mpc, double *inputs)
{
    for (int step = 0; step < mpc->sizes.horizon; step++)
        for (int i = 0; i < mpc->sizes.inputs; i++)
            *inputs++ = nearest_value(mpc->solved, step * mpc->step_rows + i);
}

void mpc_multipliers(const struct mpc *mpc, double *multipliers)
{
    nearest_multipliers(mpc->solved, multipliers);
}

void mpc_target(const struct mpc *mpc, double *input, double *output)
{
    const struct mpc_problem *sizes = &mpc->sizes;
    int columns = mpc_target_parameters(sizes);
    const double *parameters = mpc->parameters + sizes->states + sizes->inputs;
    matrix_multiply(input, mpc->target, parameters, sizes->inputs, columns, 1);
    matrix_multiply(output, mpc->target + sizes->inputs * columns, parameters, sizes->outputs,
                    columns, 1);
}
