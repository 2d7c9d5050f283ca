#include "lib/learning/qproblem.h"

#include "lib/config/fields.h"
#include "lib/learning/qspace.h"

#define COMMON_KEYS "method grid actions cost off_grid_cost period discount"
#define LEARNING_KEYS "episodes steps learning_rate exploration"
#define MAX_DISCOUNT 0.9999
#define MAX_STEPS_PER_PERIOD 10000

/* The defaults. */
#define SURVEY_BATCHES 64
#define PERIOD_SHARE 0.05    /* of its range, that the fastest state moves in a period */
#define PERIOD_CELLS 2       /* or this many, on a coarse grid: interpolation blurs shorter moves */
#define HORIZON_CROSSINGS 4  /* of its range, that the slowest state makes within the horizon */
#define OFF_GRID_SPREADS 10  /* of the cost */
#define VISITS_PER_ENTRY 200 /* in Q-learning */
#define EPISODE_STEPS 20

static const char *const method_names[] = {"value_iteration", "q_learning"};

/* Squares of the distance from the setpoint over half the range, with a hundredth of the weight for
 * states that the setpoint does not name, and less still for inputs. */
static struct node *default_cost(const struct qproblem *problem)
{
    const struct rig *rig = problem->rig;
    const struct model *model = rig->model;
    char text[(GRID_MAX_AXES + MAX_INPUTS) * (2 * MAX_NAME + 64)];
    char *end = text;
    for (int i = 0; i < model->state_count; i++) {
        const struct axis *axis = &problem->table.grid.axes[i];
        const char *name = model->states[i].name;
        const char *weight = !rig->targets || rig->targets >> i & 1 ? "" : "0.01*";
        end += sprintf(end, "%s%s((%s - %s.setpoint)/%.4g)^2", i ? " + " : "", weight, name, name,
                       (axis->high - axis->low) / 2);
    }
    for (int i = 0; i < model->input_count; i++) {
        double largest = 0;
        for (int action = 0; action < problem->table.action_count; action++)
            largest = greater(largest, fabs(qtable_action(&problem->table, action)[i]));
        if (largest > 0)
            end += sprintf(end, " + 0.0001*(%s/%.4g)^2", model->inputs[i].name, largest);
    }
    return node_new(NODE_TEXT, &problem->block->origin, text);
}

static int prepare_lanes(struct qproblem *problem, struct error *error)
{
    const struct model *model = problem->rig->model;
    const struct node *given = node_get(problem->block, "cost");
    problem->cost = given ? node_copy(given) : default_cost(problem);
    if (!problem->cost)
        return FAIL_MEMORY(error);
    TRY(model_compile(model, (const struct node *[]){problem->cost}, 1,
                      USES_STATES | USES_INPUTS | USES_SETPOINTS, &problem->cost_tape, error));
    CLEANUP(free_at_exit) double *slots = model_slots(model, problem->cost_tape, NULL);
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(model, NULL);
    if (!slots || !dynamics)
        return FAIL_MEMORY(error);
    model_put(model, KIND_SETPOINT, problem->rig->setpoint, slots);
    problem->cost_slots = lanes_new(problem->cost_tape, slots);
    problem->slots = dynamics_lanes(dynamics);
    return problem->cost_slots && problem->slots ? 0 : FAIL_MEMORY(error);
}

/* Samples the grid for the span of the cost, and for each state's mean speed in ranges a second. */
static int survey(struct qproblem *problem, double *speeds, struct error *error)
{
    const struct grid *grid = &problem->table.grid;
    struct random random = {0};
    double least = INFINITY;
    double most = -INFINITY;
    for (int round = 0; round < SURVEY_BATCHES; round++) {
        struct qbatch batch;
        for (int k = 0; k < LANE_COUNT; k++) {
            grid_node(grid, random_below(&random, grid->node_count), batch.states[k]);
            batch.actions[k] = random_below(&random, problem->table.action_count);
        }
        TRY(qbatch_price(&batch, problem, error));
        qbatch_rate(&batch, problem);
        for (int k = 0; k < LANE_COUNT; k++) {
            least = lesser(least, batch.costs[k]);
            most = greater(most, batch.costs[k]);
            for (int i = 0; i < grid->axis_count; i++)
                if (isfinite(batch.states[k][i]))
                    speeds[i] += fabs(batch.states[k][i]) / (SURVEY_BATCHES * LANE_COUNT) /
                                 (grid->axes[i].high - grid->axes[i].low);
        }
    }
    problem->least_cost = least;
    problem->cost_spread = most > least ? most - least : 1;
    return 0;
}

/* The greatest of 1, 2, 5, 10, 20... that is not above `ticks`, within what a divisor can be. */
static int round_ticks(double ticks)
{
    ticks = lesser(greater(ticks, 1), 1e6);
    int decade = 1;
    while (10 * decade <= ticks)
        decade *= 10;
    return decade * (ticks >= 5 * decade ? 5 : ticks >= 2 * decade ? 2 : 1);
}

static int read_period(struct qproblem *problem, double suggested, struct error *error)
{
    const struct rig *rig = problem->rig;
    const struct node *given = node_get(problem->block, "period");
    const struct node *controller = rig_block(rig, "controller");
    double longest = MAX_STEPS_PER_PERIOD * rig->model->step;
    int ticks = round_ticks(lesser(suggested, longest) * rig->rate);
    if (!given && node_get(controller, "table"))
        TRY(field_divisor(node_get(controller, "rate"), rig->rate, &ticks, error));
    double period = ticks * rig->period;
    TRY(field_number(rig->model, given, DBL_MIN, longest, &period, error));
    double count = period * rig->rate;
    if (fabs(count - rint(count)) > 1e-6 * count) {
        error_cause(error, "a period of %g s is not a whole number of ticks", period);
        error_remedy(error, "use %g, or change the rate", greater(1, rint(count)) * rig->period);
        return node_blame(given ?: problem->block, error);
    }
    problem->table.period = rint(count) / rig->rate;
    return 0;
}

static int read_horizon(struct qproblem *problem, const double *speeds, struct error *error)
{
    double period = DBL_MAX;
    double slowest = DBL_MAX;
    for (int i = 0; i < problem->table.grid.axis_count; i++) {
        if (!(speeds[i] > 0))
            continue;
        double cells = problem->table.grid.axes[i].nodes - 1;
        period = lesser(period, greater(PERIOD_SHARE, PERIOD_CELLS / cells) / speeds[i]);
        slowest = lesser(slowest, speeds[i]);
    }
    TRY(read_period(problem, period, error));
    double loss = problem->table.period * slowest / HORIZON_CROSSINGS;
    problem->discount = rint(1000 * clamp(1 - loss, 0.9, 0.999)) / 1000;
    return field_number(NULL, node_get(problem->block, "discount"), 0, MAX_DISCOUNT,
                        &problem->discount, error);
}

static int read_learning(struct qproblem *problem, struct error *error)
{
    const struct node *block = problem->block;
    problem->learning.steps = EPISODE_STEPS;
    problem->learning.learning_rate = 0.5;
    problem->learning.exploration = 0.1;
    TRY(field_whole(node_get(block, "steps"), 1, 1000000, &problem->learning.steps, error));
    double entries = (double)problem->table.grid.node_count * problem->table.action_count;
    problem->learning.episodes = (int)ceil(VISITS_PER_ENTRY * entries / problem->learning.steps);
    TRY(field_whole(node_get(block, "episodes"), 1, INT32_MAX, &problem->learning.episodes, error));
    TRY(field_number(NULL, node_get(block, "learning_rate"), DBL_MIN, 1,
                     &problem->learning.learning_rate, error));
    return field_number(NULL, node_get(block, "exploration"), 0, 1, &problem->learning.exploration,
                        error);
}

/* Settings that only Q-learning has choose it, unless the block names a method. */
static int read_method(struct qproblem *problem, struct error *error)
{
    const struct node *block = problem->block;
    TRY(field_keys(block, COMMON_KEYS " " LEARNING_KEYS, error));
    const struct node *setting = node_get(block, "episodes") ?: node_get(block, "steps");
    setting = setting ?: node_get(block, "learning_rate") ?: node_get(block, "exploration");
    int method = setting ? QMETHOD_Q_LEARNING : QMETHOD_VALUE_ITERATION;
    TRY(field_choice(node_get(block, "method"), "value_iteration q_learning", &method, error));
    problem->method = method;
    if (setting && method == QMETHOD_VALUE_ITERATION)
        return REFUSE(error, setting, "remove it, or use method: q_learning",
                      "value iteration has no use for '%s'", setting->key);
    return 0;
}

int qproblem_read(struct qproblem *problem, const struct rig *rig, struct error *error)
{
    problem->rig = rig;
    problem->block = node_get(rig_block(rig, "train"), "q");
    if (!problem->block) {
        problem->absent = (struct node){.kind = NODE_MAP, .origin = rig->document->origin};
        problem->block = &problem->absent;
    }
    double speeds[GRID_MAX_AXES] = {0};
    TRY(read_method(problem, error));
    TRY(qspace_read(&problem->table, rig, problem->block, error));
    TRY(prepare_lanes(problem, error));
    TRY(survey(problem, speeds, error));
    TRY(read_horizon(problem, speeds, error));
    problem->off_grid_cost = OFF_GRID_SPREADS * problem->cost_spread;
    TRY(field_number(rig->model, node_get(problem->block, "off_grid_cost"), 0, QPROBLEM_MAX_COST,
                     &problem->off_grid_cost, error));
    return read_learning(problem, error);
}

void qproblem_close(struct qproblem *problem)
{
    qtable_close(&problem->table);
    node_free(problem->cost);
    tape_free(problem->cost_tape);
    free(problem->cost_slots);
    free(problem->slots);
}

json_t *qproblem_describe(const struct qproblem *problem)
{
    json_t *report = json_pack("{s:s}", "method", method_names[problem->method]);
    json_object_update_new(report, qtable_describe(&problem->table, problem->rig->model));
    json_object_update_new(report, json_pack("{s:s, s:f, s:f}", "cost", problem->cost->text,
                                             "off_grid_cost", problem->off_grid_cost, "discount",
                                             problem->discount));
    if (problem->method == QMETHOD_Q_LEARNING)
        json_object_update_new(report, json_pack("{s:i, s:i, s:f, s:f}", "episodes",
                                                 problem->learning.episodes, "steps",
                                                 problem->learning.steps, "learning_rate",
                                                 problem->learning.learning_rate, "exploration",
                                                 problem->learning.exploration));
    return report;
}
