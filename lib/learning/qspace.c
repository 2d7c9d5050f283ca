#include "lib/learning/qspace.h"

#include "lib/config/fields.h"

/* On each axis, by the number of states. Odd, so that the middle of a range is a node. */
static const int default_nodes[GRID_MAX_AXES + 1] = {0, 401, 121, 41, 17};

static int read_range(struct axis *axis, const struct rig *rig, int index, const struct node *range,
                      const struct node *block, struct error *error)
{
    const struct signal *state = &rig->model->states[index];
    axis->kind = !state->periodic ? AXIS_LINE : range ? AXIS_ARC : AXIS_CIRCLE;
    axis->low = state->periodic ? rig->setpoint[index] - M_PI : state->min;
    axis->high = state->periodic ? rig->setpoint[index] + M_PI : state->max;
    TRY(field_range(rig->model, range, &axis->low, &axis->high, error));
    double span = axis->high - axis->low;
    if (!range && !isfinite(span)) {
        error_cause(error, "the grid has no range for '%s'", state->name);
        error_remedy(error, "add train: {q: {grid: {%s: [LOW, HIGH]}}}", state->name);
        return node_blame(block, error);
    }
    if (!(span >= GRID_MIN_SPAN && greater(-axis->low, axis->high) <= GRID_MAX_REACH))
        return REFUSE(error, range ?: block, "give [LOW, HIGH] with LOW below HIGH",
                      "the grid's range for '%s' is empty or boundless", state->name);
    /* A whole turn typed to a few digits is a whole turn. */
    if (axis->kind == AXIS_ARC && span > 2 * M_PI * 0.999) {
        if (span > 2 * M_PI * 1.01)
            return REFUSE(error, range, "leave the range out for a whole turn",
                          "the grid's range for '%s' is more than a turn", state->name);
        axis->kind = AXIS_CIRCLE;
        axis->high = axis->low + 2 * M_PI;
    }
    return 0;
}

/* NODES, [LOW, HIGH] or {range, nodes}. */
static int read_axis(struct axis *axis, const struct rig *rig, int index, const struct node *item,
                     const struct node *block, struct error *error)
{
    const struct node *range = item && item->kind == NODE_LIST ? item : node_get(item, "range");
    const struct node *nodes = item && item->kind == NODE_TEXT ? item : node_get(item, "nodes");
    if (item && item->kind == NODE_MAP)
        TRY(field_keys(item, "range nodes", error));
    TRY(read_range(axis, rig, index, range, item ?: block, error));
    axis->nodes = default_nodes[rig->model->state_count] - (axis->kind == AXIS_CIRCLE);
    return field_whole(nodes, 2, QTABLE_MAX_ENTRIES, &axis->nodes, error);
}

/* A list of values, or how many to spread over the input's limits. Returns their number. */
static int read_levels(const struct model *model, int index, const struct node *item,
                       const struct node *block, double *levels, struct error *error)
{
    const struct signal *input = &model->inputs[index];
    if (item && item->kind == NODE_LIST) {
        if (item->count < 1 || item->count > QTABLE_MAX_ACTIONS)
            return REFUSE(error, item, "write [A, B, ...]", "'%s' must have 1 to %d values",
                          input->name, QTABLE_MAX_ACTIONS);
        for (int k = 0; k < item->count; k++) {
            TRY(field_number(model, item->items[k], ANY_NUMBER, &levels[k], error));
            if (levels[k] < input->min || levels[k] > input->max)
                return REFUSE(error, item, "change the action, or the input's min and max",
                              "the action %g is beyond the limits of '%s'", levels[k], input->name);
        }
        return item->count;
    }
    int count = model->input_count == 1 ? 5 : 3;
    TRY(field_whole(item, 2, QTABLE_MAX_ACTIONS, &count, error));
    if (!isfinite(input->max - input->min)) {
        error_cause(error, "'%s' has no min and max to spread actions over", input->name);
        error_remedy(error, "list them, as in actions: {%s: [-1, 0, 1]}", input->name);
        return node_blame(item ?: block, error);
    }
    for (int k = 0; k < count; k++)
        levels[k] = lesser(input->min + (input->max - input->min) * k / (count - 1), input->max);
    return count;
}

/* Every combination of the inputs' levels; the last input changes fastest. */
static int read_actions(struct qtable *table, const struct model *model, const struct node *block,
                        struct error *error)
{
    int m = model->input_count;
    const struct node *map = node_get(block, "actions");
    const struct node *items[MAX_INPUTS];
    TRY(model_index(model, KIND_INPUT, map, items, error));
    table->input_count = m;
    table->action_count = 1;
    for (int i = 0; i < m; i++) {
        double levels[QTABLE_MAX_ACTIONS];
        int count = read_levels(model, i, items[i], block, levels, error);
        TRY(count);
        int total = table->action_count * count;
        if (total < 1 || total > QTABLE_MAX_ACTIONS)
            return REFUSE(error, map ?: block, "give the inputs fewer values under 'actions'",
                          "the inputs combine to more than %d actions", QTABLE_MAX_ACTIONS);
        double *actions = calloc(total, m * sizeof *actions);
        if (!actions)
            return FAIL_MEMORY(error);
        for (int action = 0; action < total; action++) {
            for (int earlier = 0; earlier < i; earlier++)
                actions[action * m + earlier] = qtable_action(table, action / count)[earlier];
            actions[action * m + i] = levels[action % count];
        }
        free(table->actions);
        table->actions = actions;
        table->action_count = total;
    }
    return 0;
}

static int check_setpoint(const struct grid *grid, const struct rig *rig, const struct node *block,
                          struct error *error)
{
    for (int i = 0; i < grid->axis_count; i++) {
        double point[GRID_MAX_AXES];
        grid_node(grid, 0, point);
        point[i] = rig->setpoint[i];
        if (rig->targets >> i & 1 && grid_confine(grid, point))
            return REFUSE(error, block, "widen its range", "the setpoint of '%s' is off the grid",
                          rig->model->states[i].name);
    }
    return 0;
}

int qspace_read(struct qtable *table, const struct rig *rig, const struct node *block,
                struct error *error)
{
    const struct model *model = rig->model;
    if (model->state_count > GRID_MAX_AXES)
        return REFUSE(error, block, "use a smaller model, or another controller",
                      "a Q table takes at most %d states, and the model has %d", GRID_MAX_AXES,
                      model->state_count);
    const struct node *grid = node_get(block, "grid");
    const struct node *items[GRID_MAX_AXES];
    TRY(model_index(model, KIND_STATE, grid, items, error));
    TRY(read_actions(table, model, block, error));
    double entries = table->action_count;
    for (int i = 0; i < model->state_count; i++) {
        TRY(read_axis(&table->grid.axes[i], rig, i, items[i], grid ?: block, error));
        table->states[i] = i;
        table->setpoint[i] = rig->setpoint[i];
        entries *= table->grid.axes[i].nodes;
    }
    if (entries > QTABLE_MAX_ENTRIES)
        return REFUSE(error, grid ?: block, "use fewer nodes or fewer actions",
                      "the table would have %.0f entries, and the limit is %d", entries,
                      QTABLE_MAX_ENTRIES);
    table->grid.axis_count = model->state_count;
    grid_finish(&table->grid);
    return check_setpoint(&table->grid, rig, grid ?: block, error);
}
