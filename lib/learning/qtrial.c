/* The greedy policy on the nominal model, which here is free to leave the grid. */
#include "lib/config/fields.h"
#include "lib/learning/qmethods.h"

#define LEAST_STEPS 100 /* a trial lasts this many, or the horizon of 1/(1 - discount) */
#define NEAR 0.05       /* of a state's range */
#define LAST_SHARE 0.25 /* of the trial, in which it must stay near */
#define RANDOM_BATCHES 4

struct outcome {
    double cost;
    int last_far; /* the last step at which it was not near the setpoint, or -1 */
    int off_grid; /* steps */
};

/* Judges the states that the setpoint names, or all if it names none. */
static bool is_near(const struct qproblem *problem, const double *state)
{
    const struct rig *rig = problem->rig;
    for (int i = 0; i < rig->model->state_count; i++) {
        const struct axis *axis = &problem->table.grid.axes[i];
        double distance = fabs(model_difference(rig->model, i, state[i], rig->setpoint[i]));
        if ((!rig->targets || rig->targets >> i & 1) &&
            !(distance <= NEAR * (axis->high - axis->low)))
            return false;
    }
    return true;
}

/* Off the grid, a step costs what it does at the nearest point on it. */
static int run(const struct qproblem *problem, int steps, struct qbatch *batch,
               struct outcome *outcomes, struct error *error)
{
    const struct qtable *table = &problem->table;
    for (int k = 0; k < LANE_COUNT; k++)
        outcomes[k] = (struct outcome){.last_far = -1};
    for (int step = 0; step < steps; step++) {
        struct qbatch confined = *batch;
        for (int k = 0; k < LANE_COUNT; k++) {
            bool off = grid_confine(&table->grid, confined.states[k]);
            outcomes[k].off_grid += off;
            if (off || !is_near(problem, batch->states[k]))
                outcomes[k].last_far = step;
            batch->actions[k] = confined.actions[k] =
                qtable_choose(table, confined.states[k], NULL);
        }
        TRY(qbatch_price(&confined, problem, error));
        qbatch_advance(batch, problem);
        for (int k = 0; k < LANE_COUNT; k++)
            outcomes[k].cost += confined.costs[k];
    }
    return 0;
}

static bool has_settled(const struct outcome *outcome, int steps)
{
    return outcome->last_far < (1 - LAST_SHARE) * steps;
}

/* From the middle half of each range, since no policy can save a start at the very edge. */
static int try_random_starts(const struct qproblem *problem, int steps, json_t *trial,
                             struct error *error)
{
    const struct grid *grid = &problem->table.grid;
    struct random random = {0};
    int settled = 0;
    for (int round = 0; round < RANDOM_BATCHES; round++) {
        struct qbatch batch = {0};
        struct outcome outcomes[LANE_COUNT];
        for (int k = 0; k < LANE_COUNT; k++)
            for (int i = 0; i < grid->axis_count; i++) {
                const struct axis *axis = &grid->axes[i];
                double margin = axis->kind == AXIS_CIRCLE ? 0 : (axis->high - axis->low) / 4;
                batch.states[k][i] =
                    random_uniform(&random, axis->low + margin, axis->high - margin);
            }
        TRY(run(problem, steps, &batch, outcomes, error));
        for (int k = 0; k < LANE_COUNT; k++)
            settled += has_settled(&outcomes[k], steps);
    }
    json_object_update_new(trial,
                           json_pack("{s:i, s:i}", "random_starts", RANDOM_BATCHES * LANE_COUNT,
                                     "random_starts_settled", settled));
    return 0;
}

int qtrial(const struct qproblem *problem, json_t *report, struct error *error)
{
    const struct model *model = problem->rig->model;
    double period = problem->table.period;
    int steps = (int)greater(LEAST_STEPS, rint(1 / (1 - problem->discount)));
    double start[GRID_MAX_AXES] = {0};
    for (int i = 0; i < model->state_count; i++)
        start[i] = clamp(0, model->states[i].min, model->states[i].max);
    TRY(model_values(model, KIND_STATE, node_get(rig_block(problem->rig, "plant"), "initial"),
                     ANY_NUMBER, start, error));
    struct qbatch batch;
    struct outcome outcomes[LANE_COUNT];
    for (int k = 0; k < LANE_COUNT; k++)
        copy_values(batch.states[k], start, GRID_MAX_AXES);
    TRY(run(problem, steps, &batch, outcomes, error));

    bool settled = has_settled(outcomes, steps);
    json_t *trial = json_pack(
        "{s:o, s:f, s:f, s:b, s:o?, s:i, s:o}", "start", model_describe(model, KIND_STATE, start),
        "duration", steps * period, "cost", outcomes->cost, "settled", settled, "settling_time",
        settled ? json_real((outcomes->last_far + 1) * period) : NULL, "off_grid_steps",
        outcomes->off_grid, "final", model_describe(model, KIND_STATE, batch.states[0]));
    if (json_object_set_new(report, "trial", trial) < 0)
        return FAIL_MEMORY(error);
    return try_random_starts(problem, steps, trial, error);
}
