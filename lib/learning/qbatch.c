/* The cost and the dynamics of a Q problem, on SIMD lanes. */
#include "lib/learning/qproblem.h"

static void put(const struct qbatch *batch, const struct qproblem *problem, struct lanes *slots)
{
    const struct model *model = problem->rig->model;
    struct lanes *inputs = slots + model->first[KIND_INPUT];
    for (int i = 0; i < model->state_count; i++)
        for (int k = 0; k < LANE_COUNT; k++)
            slots[i].lane[k] = batch->states[k][i];
    for (int i = 0; i < model->input_count; i++)
        for (int k = 0; k < LANE_COUNT; k++)
            inputs[i].lane[k] = qtable_action(&problem->table, batch->actions[k])[i];
}

static int refuse_cost(const struct qbatch *batch, int k, const struct qproblem *problem,
                       struct error *error)
{
    const struct model *model = problem->rig->model;
    json_auto_t *place = model_describe(model, KIND_STATE, batch->states[k]);
    json_object_update_new(
        place,
        model_describe(model, KIND_INPUT, qtable_action(&problem->table, batch->actions[k])));
    CLEANUP(free_at_exit) char *text = json_dumps(place, JSON_REAL_PRECISION(5));
    return REFUSE(error, problem->cost, "make it finite on the whole grid, for every action",
                  "the cost is %g at %s", batch->costs[k], text ?: "some state");
}

/* Moves each angle's setpoint by whole turns, so that the difference is the shorter way round. */
static void wrap_setpoints(const struct qbatch *batch, const struct qproblem *problem)
{
    const struct rig *rig = problem->rig;
    struct lanes *setpoints = problem->cost_slots + rig->model->first[KIND_SETPOINT];
    for (int i = 0; i < rig->model->state_count; i++)
        for (int k = 0; rig->model->states[i].periodic && k < LANE_COUNT; k++)
            setpoints[i].lane[k] =
                batch->states[k][i] - wrap_angle(batch->states[k][i] - rig->setpoint[i]);
}

int qbatch_price(struct qbatch *batch, const struct qproblem *problem, struct error *error)
{
    put(batch, problem, problem->cost_slots);
    wrap_setpoints(batch, problem);
    lanes_run(problem->cost_tape, problem->cost_slots);
    copy_values(batch->costs, problem->cost_slots[problem->cost_tape->outputs[0]].lane, LANE_COUNT);
    for (int k = 0; k < LANE_COUNT; k++)
        if (!(fabs(batch->costs[k]) <= QPROBLEM_MAX_COST))
            return refuse_cost(batch, k, problem, error);
    return 0;
}

void qbatch_rate(struct qbatch *batch, const struct qproblem *problem)
{
    const struct model *model = problem->rig->model;
    put(batch, problem, problem->slots);
    lanes_run(model->dynamics, problem->slots);
    for (int i = 0; i < model->state_count; i++)
        for (int k = 0; k < LANE_COUNT; k++)
            batch->states[k][i] = problem->slots[model->dynamics->outputs[i]].lane[k];
}

void qbatch_advance(struct qbatch *batch, const struct qproblem *problem)
{
    const struct model *model = problem->rig->model;
    put(batch, problem, problem->slots);
    dynamics_step_lanes(model, problem->slots, problem->table.period);
    for (int i = 0; i < model->state_count; i++)
        for (int k = 0; k < LANE_COUNT; k++)
            batch->states[k][i] = problem->slots[i].lane[k];
}

int qbatch_step(struct qbatch *batch, const struct qproblem *problem, struct error *error)
{
    const struct grid *grid = &problem->table.grid;
    double before[LANE_COUNT][GRID_MAX_AXES];
    memcpy(before, batch->states, sizeof before);
    TRY(qbatch_price(batch, problem, error));
    qbatch_advance(batch, problem);
    for (int k = 0; k < LANE_COUNT; k++) {
        bool lost = !all_finite(batch->states[k], grid->axis_count);
        if (lost)
            copy_values(batch->states[k], before[k], grid->axis_count);
        if (lost || grid_confine(grid, batch->states[k]))
            batch->costs[k] += problem->off_grid_cost;
    }
    return 0;
}
