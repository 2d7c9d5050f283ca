/* Value iteration: V <- min over actions of (cost + discount V(next)).
 *
 * If a sweep changes every node by between `least` and `most`, the true values exceed the new ones
 * by between discount/(1 - discount) times those (MacQueen's bounds). So the iteration stops when
 * the changes are even, long before they are small. Between full sweeps it follows the best actions
 * alone, which is cheaper by their number (modified policy iteration). */
#include "lib/learning/qmethods.h"

#define TOLERANCE 1e-4 /* of the spread of one step's cost */
#define POLICY_SWEEPS 15
#define MAX_SWEEPS 500000

struct transition {
    struct cell next;
    float cost;
};

struct changes {
    double least;
    double most;
    double largest; /* of the values themselves, in size */
};

static int find_transitions(const struct qproblem *problem, struct transition *transitions,
                            struct progress *progress, struct error *error)
{
    const struct grid *grid = &problem->table.grid;
    int actions = problem->table.action_count;
    int count = grid->node_count * actions;
    for (int first = 0; first < count; first += LANE_COUNT) {
        struct qbatch batch;
        for (int k = 0; k < LANE_COUNT; k++) {
            grid_node(grid, (first + k) % count / actions, batch.states[k]);
            batch.actions[k] = (first + k) % actions;
        }
        TRY(qbatch_step(&batch, problem, error));
        for (int k = 0; k < LANE_COUNT && first + k < count; k++)
            transitions[first + k] =
                (struct transition){grid_locate(grid, batch.states[k]), (float)batch.costs[k]};
        progress_show(progress, "transitions", (double)first / count);
    }
    return 0;
}

static inline __attribute__((always_inline)) double back_up(const struct grid *grid, int axes,
                                                            const struct transition *transition,
                                                            double discount, const double *values)
{
    int nodes[GRID_MAX_CORNERS];
    double weights[GRID_MAX_CORNERS];
    int corners = grid_corners(grid, axes, &transition->next, nodes, weights);
    double sum = 0;
#pragma GCC unroll 16
    for (int k = 0; k < corners; k++)
        sum += weights[k] * values[nodes[k]];
    return transition->cost + discount * sum;
}

struct sweep {
    const struct transition *transitions;
    int actions;               /* for each node */
    struct transition *greedy; /* if not NULL, takes each node's best */
    const double *from;
    double *to;
};

static inline __attribute__((always_inline)) void sweep_axes(const struct qproblem *problem,
                                                             int axes, struct sweep sweep)
{
    const struct grid grid = problem->table.grid;
    double discount = problem->discount;
    for (int node = 0; node < grid.node_count; node++) {
        const struct transition *choices = sweep.transitions + node * sweep.actions;
        double least = INFINITY;
        int best = 0;
        for (int action = 0; action < sweep.actions; action++) {
            double value = back_up(&grid, axes, &choices[action], discount, sweep.from);
            best = value < least ? action : best;
            least = lesser(value, least);
        }
        sweep.to[node] = least;
        if (sweep.greedy)
            sweep.greedy[node] = choices[best];
    }
}

SIMD_KERNEL static void run_sweep(const struct qproblem *problem, struct sweep sweep)
{
    switch (problem->table.grid.axis_count) {
    case 1:
        sweep_axes(problem, 1, sweep);
        break;
    case 2:
        sweep_axes(problem, 2, sweep);
        break;
    case 3:
        sweep_axes(problem, 3, sweep);
        break;
    default:
        sweep_axes(problem, 4, sweep);
    }
}

static struct changes compare(const double *from, const double *to, int count)
{
    struct changes changes = {INFINITY, -INFINITY, 0};
    for (int i = 0; i < count; i++) {
        changes.least = lesser(changes.least, to[i] - from[i]);
        changes.most = greater(changes.most, to[i] - from[i]);
        changes.largest = greater(changes.largest, fabs(to[i]));
    }
    return changes;
}

/* `values` has room for two sets. Leaves the solution in the first. */
static int iterate(const struct qproblem *problem, const struct transition *transitions,
                   struct transition *greedy, double *values, struct progress *progress,
                   json_t *report, struct error *error)
{
    _Static_assert(POLICY_SWEEPS % 2 == 1, "each round ends in the set that it started from");
    int count = problem->table.grid.node_count;
    double *sets[2] = {values, values + count};
    double reach = problem->discount / (1 - problem->discount);
    double first = 0;
    for (int sweeps = 1; sweeps < MAX_SWEEPS; sweeps += 1 + POLICY_SWEEPS) {
        run_sweep(problem, (struct sweep){transitions, problem->table.action_count, greedy, sets[0],
                                          sets[1]});
        struct changes changes = compare(sets[0], sets[1], count);
        double bound = reach * (changes.most - changes.least) / 2;
        /* The table's floats could not show a smaller error. */
        double goal = greater(TOLERANCE * problem->cost_spread, 1e-9 * changes.largest);
        if (bound <= goal) {
            for (int i = 0; i < count; i++)
                values[i] = sets[1][i] + reach * (changes.most + changes.least) / 2;
            json_object_update_new(report,
                                   json_pack("{s:i, s:f}", "sweeps", sweeps, "error_bound", bound));
            return 0;
        }
        first = greater(first, bound);
        progress_show(progress, "value iteration", log(first / bound) / log(first / goal));
        for (int i = 1; i <= POLICY_SWEEPS; i++)
            run_sweep(problem, (struct sweep){greedy, 1, NULL, sets[i % 2], sets[1 - i % 2]});
    }
    return FAIL_WITH(error, -ERANGE, "lower the discount",
                     "value iteration did not settle in %d sweeps", MAX_SWEEPS);
}

int value_iteration(struct qproblem *problem, struct progress *progress, json_t *report,
                    struct error *error)
{
    struct qtable *table = &problem->table;
    const struct grid *grid = &table->grid;
    int count = grid->node_count * table->action_count;
    CLEANUP(free_at_exit) struct transition *transitions = calloc(count, sizeof *transitions);
    CLEANUP(free_at_exit) struct transition *greedy = calloc(grid->node_count, sizeof *greedy);
    CLEANUP(free_at_exit) double *values = calloc(2 * grid->node_count, sizeof *values);
    table->values = calloc(count, sizeof *table->values);
    if (!transitions || !greedy || !values || !table->values)
        return FAIL_MEMORY(error);
    TRY(find_transitions(problem, transitions, progress, error));
    TRY(iterate(problem, transitions, greedy, values, progress, report, error));
    for (int i = 0; i < count; i++)
        table->values[i] =
            (float)back_up(grid, grid->axis_count, &transitions[i], problem->discount, values);
    return 0;
}
