/* The solve. All [rt]. */
#include "lib/math/matrix.h"
#include "lib/solvers/conjugate_design.h"

/* Solved, once a step promises to lower the cost by less than this share. */
#define TOLERANCE 1e-6

/* The nearest to `wanted` that one input may take after `previous`, and the edge that it is on. */
static double project(const struct conjugate_problem *problem, int input, double wanted,
                      double previous, int *edge)
{
    double low = problem->input_low[input];
    double high = problem->input_high[input];
    double rate = problem->rate[input];
    *edge = EDGE_NONE;
    if (wanted >= lesser(high, previous + rate)) {
        *edge = high <= previous + rate ? EDGE_LIMIT : EDGE_RATE;
        return lesser(high, previous + rate);
    }
    if (wanted <= greater(low, previous - rate)) {
        *edge = low >= previous - rate ? -EDGE_LIMIT : -EDGE_RATE;
        return greater(low, previous - rate);
    }
    return wanted;
}

static double input_before(const struct conjugate *solver, const struct conjugate_now *now,
                           int input)
{
    return clamp(now->previous_input[input], solver->problem.input_low[input],
                 solver->problem.input_high[input]);
}

/* Sets the inputs of one step, and returns their cost. */
static double choose_inputs(struct conjugate *solver, const struct conjugate_now *now,
                            const double *plan, int step)
{
    int m = solver->inputs;
    const double *history = solver->histories + step * solver->size;
    double cost = 0;
    for (int i = 0; i < m; i++) {
        int k = step * m + i;
        double feedback = now->target_input[i];
        for (int j = 0; j < solver->size; j++)
            feedback -= solver->gain[i * solver->size + j] * (history[j] - solver->rest[j]);
        double previous = step > 0 ? solver->planned[k - m] : input_before(solver, now, i);
        double input =
            project(&solver->problem, i, feedback + plan[k], previous, &solver->edges[k]);
        solver->planned[k] = input;
        solver->corrections[k] = input - feedback;
        double miss = input - now->target_input[i];
        cost += solver->problem.r[i] * miss * miss;
    }
    return cost;
}

/* Returns the cost of the states at one step, and adds its gradient to `slope`, if there is one. */
static inline double weigh_states(struct conjugate *solver, int step, double *slope)
{
    const struct conjugate_problem *problem = &solver->problem;
    const double *state = solver->histories + step * solver->size;
    bool replaced = problem->terminal && step == problem->horizon;
    double cost = 0;
    for (int i = 0; i < solver->states; i++) {
        double weight = replaced ? 0 : problem->q[i];
        double miss = state[i] - solver->rest[i];
        double excess = state[i] - clamp(state[i], problem->state_low[i], problem->state_high[i]);
        cost += weight * miss * miss + solver->penalty[i] * excess * excess;
        if (slope)
            slope[i] += 2 * (weight * miss + solver->penalty[i] * excess);
        else
            solver->softened = greater(solver->softened, fabs(excess));
    }
    return cost;
}

static double weigh_end(struct conjugate *solver)
{
    int size = solver->size;
    const double *history = solver->histories + solver->problem.horizon * size;
    double cost = 0;
    for (int i = 0; solver->problem.terminal && i < size; i++) {
        double sum = 0;
        for (int j = 0; j < size; j++)
            sum += solver->terminal[i * size + j] * (history[j] - solver->rest[j]);
        solver->last_slope[i] = 2 * sum;
        cost += sum * (history[i] - solver->rest[i]);
    }
    return cost;
}

/* Runs the model along the horizon, keeping what the adjoint needs. The cost is never NaN. */
static double roll(struct conjugate *solver, const struct conjugate_now *now, const double *plan)
{
    int size = solver->size;
    int m = solver->inputs;
    double cost = 0;
    solver->softened = 0;
    for (int step = 0; step < solver->problem.horizon; step++) {
        double *history = solver->histories + step * size;
        cost += choose_inputs(solver, now, plan, step);
        koopman_step_jacobian(solver->model, history, solver->planned + step * m, history + size,
                              solver->jacobians + step * solver->states * (size + m));
        for (int i = 0; i < solver->states; i++)
            history[size + i] += now->disturbance[i];
        cost += weigh_states(solver, step + 1, NULL);
    }
    cost += weigh_end(solver);
    return isfinite(cost) ? cost : INFINITY;
}

/* The gradient by v of the last run, from the end backwards. A free input passes its gradient on
 * to the history through the feedback; one that its rate limit holds, to the input before it.
 * Returns whether the same inputs are held as before. */
static bool find_gradient(struct conjugate *solver, const struct conjugate_now *now)
{
    int size = solver->size;
    int m = solver->inputs;
    double slopes[2][KOOPMAN_MAX_HISTORY];
    double by_input[MAX_INPUTS];
    double carried[MAX_INPUTS] = {0};
    bool same = true;
    copy_values(slopes[solver->problem.horizon % 2], solver->last_slope, size);
    for (int step = solver->problem.horizon - 1; step >= 0; step--) {
        double *by_next = slopes[(step + 1) % 2];
        double *by_history = slopes[step % 2];
        weigh_states(solver, step + 1, by_next);
        koopman_adjoint(solver->model, solver->jacobians + step * solver->states * (size + m),
                        by_next, by_history, by_input);
        for (int i = 0; i < m; i++) {
            int k = step * m + i;
            double slope = by_input[i] + carried[i] +
                           2 * solver->problem.r[i] * (solver->planned[k] - now->target_input[i]);
            int held = solver->edges[k] * slope < 0 ? solver->edges[k] : EDGE_NONE;
            same &= held == solver->held[k];
            solver->held[k] = held;
            solver->gradient[k] = held ? 0 : slope;
            carried[i] = abs(held) == EDGE_RATE ? slope : 0;
            for (int j = 0; j < size; j++)
                by_history[j] -= solver->gain[i * size + j] * solver->gradient[k];
        }
    }
    return same;
}

struct search {
    double cost;
    double steepness; /* the squared length of the preconditioned gradient; 0 to restart */
    double length;    /* of the next step to try */
    int runs;         /* that are left */
};

static void find_direction(struct conjugate *solver, const struct conjugate_now *now,
                           struct search *search)
{
    int m = solver->inputs;
    int count = solver->problem.horizon * m;
    bool continues = find_gradient(solver, now) && search->steepness > 0;
    double overlap = continues ? dot(solver->gradient, solver->descent, count) : 0;
    for (int first = 0; first < count; first += m)
        for (int i = 0; i < m; i++)
            solver->descent[first + i] =
                solver->held[first + i]
                    ? 0
                    : -dot(solver->preconditioner + i * m, solver->gradient + first, m);
    double steepness = -dot(solver->gradient, solver->descent, count);
    double share = continues ? (steepness + overlap) / search->steepness : 0;
    double gain = share > 0 ? share * dot(solver->gradient, solver->direction, count) : 0;
    bool restart = !(share > 0 && gain < steepness / 2);
    for (int k = 0; k < count; k++)
        solver->direction[k] = solver->descent[k] + (restart ? 0 : share * solver->direction[k]);
    search->steepness = steepness;
}

/* An infinite correction keeps an input on its edge, wherever the edge moves. */
static double unless_held(const struct conjugate *solver, int k, double correction)
{
    return solver->held[k] ? copysign(INFINITY, solver->held[k]) : correction;
}

/* Tries steps, each at the lowest point of a parabola through the last, until the cost falls. */
static bool take_step(struct conjugate *solver, const struct conjugate_now *now, const double *plan,
                      struct search *search)
{
    int count = solver->problem.horizon * solver->inputs;
    while (search->runs > 0) {
        search->runs--;
        for (int k = 0; k < count; k++)
            solver->trial[k] =
                unless_held(solver, k, plan[k] + search->length * solver->direction[k]);
        double cost = roll(solver, now, solver->trial);
        double promised = 0; /* by the part of the step that the projection let by */
        for (int k = 0; k < count; k++)
            promised += solver->gradient[k] * (plan[k] - solver->corrections[k]);
        double achieved = promised > 0 ? (search->cost - cost) / promised : -1;
        search->length *= achieved < 1 ? clamp(0.5 / (1 - achieved), 0.01, 4) : 4;
        if (cost < search->cost) {
            search->cost = cost;
            return true;
        }
    }
    return false;
}

static void start(struct conjugate *solver, const struct conjugate_now *now)
{
    koopman_rest(solver->model, now->target_state, now->target_input, solver->rest);
    copy_values(solver->histories, now->history, solver->size);
}

/* Makes the last run the answer. */
static void accept_run(const struct conjugate *solver, double *plan, double *input,
                       struct qp_result *result)
{
    copy_values(plan, solver->corrections, solver->problem.horizon * solver->inputs);
    copy_values(input, solver->planned, solver->inputs);
    result->softened = solver->softened;
}

/* Leaves as the last run the cheaper of the plan and the feedback alone, and returns its cost. */
static double first_run(struct conjugate *solver, const struct conjugate_now *now,
                        const double *plan, struct search *search)
{
    zero_values(solver->trial, solver->problem.horizon * solver->inputs);
    double cold = roll(solver, now, solver->trial);
    double warm = roll(solver, now, plan);
    if (warm <= cold && isfinite(warm))
        return warm;
    search->runs--;
    return roll(solver, now, solver->trial);
}

struct qp_result conjugate_solve(struct conjugate *solver, const struct conjugate_now *now,
                                 double *plan, double *input)
{
    int m = solver->inputs;
    int count = solver->problem.horizon * m;
    struct qp_result result = {.outcome = QP_ITERATION_LIMIT};
    struct search search = {.length = 1, .runs = 2 * solver->problem.iteration_limit};
    start(solver, now);
    search.cost = first_run(solver, now, plan, &search);
    for (;; result.iterations++) {
        accept_run(solver, plan, input, &result);
        find_direction(solver, now, &search);
        if (!isfinite(search.cost + search.steepness))
            result.outcome = QP_INVALID;
        else if (search.steepness <= TOLERANCE * search.cost + solver->negligible)
            result.outcome = QP_SOLVED;
        else if (result.iterations < solver->problem.iteration_limit &&
                 take_step(solver, now, plan, &search))
            continue;
        break;
    }

    int kept = result.outcome == QP_INVALID ? 0 : count - m;
    for (int k = 0; k < kept; k++)
        plan[k] = unless_held(solver, k + m, plan[k + m]);
    zero_values(plan + kept, count - kept);
    for (int i = 0; i < m; i++)
        if (!isfinite(input[i]))
            input[i] = input_before(solver, now, i);
    return result;
}

double conjugate_cost(struct conjugate *solver, const struct conjugate_now *now, const double *plan,
                      double *gradient)
{
    start(solver, now);
    double cost = roll(solver, now, plan);
    find_gradient(solver, now);
    copy_values(gradient, solver->gradient, solver->problem.horizon * solver->inputs);
    return cost;
}
