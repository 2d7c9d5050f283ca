/* Q-learning: Q(x, u) <- Q(x, u) + rate (cost + discount min Q(next) - Q(x, u)).
 *
 * LANE_COUNT episodes run side by side on one table. Each step starts from the node nearest to
 * where the last one ended, so an entry always learns about its own node, and the table tends to
 * the one that value iteration finds. The end of an episode is not a terminal state. */
#include "lib/learning/qmethods.h"

#define FINAL_SHARE 0.1 /* of the episodes, over which the last correction is averaged */

struct learner {
    struct qproblem *problem;
    struct random random;
    int nodes[LANE_COUNT];
    double corrections; /* the sum of their sizes */
};

static int best_action(const struct qtable *table, int node, float *least)
{
    const float *values = table->values + node * table->action_count;
    int best = 0;
    *least = values[0];
    for (int action = 1; action < table->action_count; action++) {
        best = values[action] < *least ? action : best;
        *least = values[action] < *least ? values[action] : *least;
    }
    return best;
}

static int choose(struct learner *learner, int node)
{
    const struct qtable *table = &learner->problem->table;
    if (random_uniform(&learner->random, 0, 1) < learner->problem->learning.exploration)
        return random_below(&learner->random, table->action_count);
    return best_action(table, node, &(float){0});
}

/* The value of a state, interpolated between the nodes' best actions, and its nearest node. */
static double look_ahead(const struct qtable *table, const double *state, int *nearest)
{
    const struct grid *grid = &table->grid;
    struct cell cell = grid_locate(grid, state);
    int nodes[GRID_MAX_CORNERS];
    double weights[GRID_MAX_CORNERS];
    int corners = grid_corners(grid, grid->axis_count, &cell, nodes, weights);
    double value = 0;
    int heaviest = 0;
    for (int k = 0; k < corners; k++) {
        float least;
        best_action(table, nodes[k], &least);
        value += weights[k] * least;
        heaviest = weights[k] > weights[heaviest] ? k : heaviest;
    }
    *nearest = nodes[heaviest];
    return value;
}

static int learn_step(struct learner *learner, int lanes, struct error *error)
{
    const struct qproblem *problem = learner->problem;
    const struct qtable *table = &problem->table;
    struct qbatch batch;
    for (int k = 0; k < LANE_COUNT; k++) {
        grid_node(&table->grid, learner->nodes[k], batch.states[k]);
        batch.actions[k] = choose(learner, learner->nodes[k]);
    }
    TRY(qbatch_step(&batch, problem, error));
    for (int k = 0; k < lanes; k++) {
        float *entry = &table->values[learner->nodes[k] * table->action_count + batch.actions[k]];
        double ahead = look_ahead(table, batch.states[k], &learner->nodes[k]);
        double correction = batch.costs[k] + problem->discount * ahead - *entry;
        *entry += (float)(problem->learning.learning_rate * correction);
        learner->corrections += fabs(correction);
    }
    return 0;
}

int q_learning(struct qproblem *problem, uint64_t seed, struct progress *progress, json_t *report,
               struct error *error)
{
    struct qtable *table = &problem->table;
    int count = table->grid.node_count * table->action_count;
    table->values = malloc(count * sizeof *table->values);
    if (!table->values)
        return FAIL_MEMORY(error);
    /* An untried action looks as good as any can be. */
    for (int i = 0; i < count; i++)
        table->values[i] = (float)(problem->least_cost / (1 - problem->discount));

    struct learner learner = {.problem = problem, .random = {seed}};
    int episodes = problem->learning.episodes;
    double steps = 0;
    for (int left = episodes; left > 0; left -= LANE_COUNT) {
        int lanes = left < LANE_COUNT ? left : LANE_COUNT;
        if (left > FINAL_SHARE * episodes)
            learner.corrections = steps = 0;
        for (int k = 0; k < LANE_COUNT; k++)
            learner.nodes[k] = random_below(&learner.random, table->grid.node_count);
        for (int step = 0; step < problem->learning.steps; step++)
            TRY(learn_step(&learner, lanes, error));
        steps += lanes * problem->learning.steps;
        progress_show(progress, "Q-learning", 1 - (double)left / episodes);
    }
    json_object_set_new(report, "mean_correction", json_real(learner.corrections / steps));
    return 0;
}
