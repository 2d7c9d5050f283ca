#include "lib/learning/qtable.h"

#define TEST_COUNT 16

static const struct artefact_kind table_kind = {"qtable", 1};

/* The columns of the tensor "axes". */
enum {
    COLUMN_LOW,
    COLUMN_HIGH,
    COLUMN_KIND,
    COLUMN_SETPOINT,
    COLUMN_COUNT
};

void qtable_close(struct qtable *table)
{
    free(table->actions);
    free(table->values);
    *table = (struct qtable){0};
}

static int best_action(const struct qtable *table, const struct cell *cell)
{
    int nodes[GRID_MAX_CORNERS];
    double weights[GRID_MAX_CORNERS];
    int corners = grid_corners(&table->grid, table->grid.axis_count, cell, nodes, weights);
    int best = 0;
    double least = INFINITY;
    for (int action = 0; action < table->action_count; action++) {
        double sum = 0;
        for (int k = 0; k < corners; k++)
            sum += weights[k] * table->values[nodes[k] * table->action_count + action];
        best = sum < least ? action : best;
        least = lesser(sum, least);
    }
    return best;
}

int qtable_choose(const struct qtable *table, const double *state, const double *setpoint)
{
    double point[GRID_MAX_AXES];
    for (int i = 0; i < table->grid.axis_count; i++) {
        int index = table->states[i];
        point[i] = state[index] - (setpoint ? setpoint[index] - table->setpoint[i] : 0);
    }
    if (!all_finite(point, table->grid.axis_count))
        return -1;
    grid_confine(&table->grid, point);
    struct cell cell = grid_locate(&table->grid, point);
    return best_action(table, &cell);
}

/* Test vectors are finite, so there is always an action. */
static void apply(const void *context, const double *state, double *input)
{
    const struct qtable *table = context;
    copy_values(input, qtable_action(table, qtable_choose(table, state, NULL)), table->input_count);
}

int qtable_save(const struct qtable *table, const struct model *model, const char *command,
                const char *path, struct error *error)
{
    int n = table->grid.axis_count;
    double axes[GRID_MAX_AXES][COLUMN_COUNT];
    struct tensor tensors[] = {
        {"q", TENSOR_F32, n + 1, {0}, table->values},
        {"axes", TENSOR_F64, 2, {n, COLUMN_COUNT}, axes},
        {"actions", TENSOR_F64, 2, {table->action_count, table->input_count}, table->actions},
    };
    for (int i = 0; i < n; i++) {
        const struct axis *axis = &table->grid.axes[i];
        axes[i][COLUMN_LOW] = axis->low;
        axes[i][COLUMN_HIGH] = axis->high;
        axes[i][COLUMN_KIND] = axis->kind;
        axes[i][COLUMN_SETPOINT] = table->setpoint[i];
        tensors[0].shape[i] = axis->nodes;
    }
    tensors[0].shape[n] = table->action_count;

    double tests[TEST_COUNT * GRID_MAX_AXES];
    struct random random = {0};
    for (int k = 0; k < TEST_COUNT; k++)
        grid_draw(&table->grid, &random, tests + k * n);
    struct artefact_draft draft = {
        .kind = &table_kind,
        .model = model,
        .period = table->period,
        .command = command,
        .tensors = tensors,
        .tensor_count = LENGTH(tensors),
        .test_states = tests,
        .test_count = TEST_COUNT,
        .policy = {apply, table},
    };
    return artefact_write(&draft, path, error);
}

static int load_actions(struct qtable *table, const struct artefact *artefact, struct error *error)
{
    int m = artefact->input_count;
    const struct tensor *actions;
    TRY(safetensors_require(&artefact->file, "actions", 2, (int64_t[]){ANY_SIZE, m}, &actions,
                            error));
    if (actions->shape[0] < 1 || actions->shape[0] > QTABLE_MAX_ACTIONS)
        return FAIL(error, -EINVAL, "%s must have 1 to %d actions", artefact->file.path,
                    QTABLE_MAX_ACTIONS);
    table->input_count = m;
    table->action_count = (int)actions->shape[0];
    table->actions = malloc(tensor_count(actions) * sizeof *table->actions);
    if (!table->actions)
        return FAIL_MEMORY(error);
    for (int k = 0; k < table->action_count; k++)
        for (int i = 0; i < m; i++)
            table->actions[k * m + artefact->inputs[i]] = tensor_at(actions, k * m + i);
    return 0;
}

static int load_values(struct qtable *table, const struct artefact *artefact, struct error *error)
{
    int n = artefact->state_count;
    int64_t shape[GRID_MAX_AXES + 1];
    for (int i = 0; i <= n; i++)
        shape[i] = i < n ? ANY_SIZE : table->action_count;
    const struct tensor *values;
    TRY(safetensors_require(&artefact->file, "q", n + 1, shape, &values, error));
    int64_t count = tensor_count(values);
    if (count < 1 || count > QTABLE_MAX_ENTRIES || values->type != TENSOR_F32)
        return FAIL(error, -EINVAL, "%s must have 1 to %d entries of type F32", artefact->file.path,
                    QTABLE_MAX_ENTRIES);
    for (int i = 0; i < n; i++)
        table->grid.axes[i].nodes = (int)values->shape[i];
    table->values = malloc(tensor_bytes(values));
    if (!table->values)
        return FAIL_MEMORY(error);
    memcpy(table->values, values->data, tensor_bytes(values));
    return 0;
}

static int load_axes(struct qtable *table, const struct artefact *artefact,
                     const struct model *model, struct error *error)
{
    int n = artefact->state_count;
    const struct tensor *axes;
    TRY(safetensors_require(&artefact->file, "axes", 2, (int64_t[]){n, COLUMN_COUNT}, &axes,
                            error));
    for (int i = 0; i < n; i++) {
        struct axis *axis = &table->grid.axes[i];
        const struct signal *state = &model->states[artefact->states[i]];
        double kind = tensor_at(axes, i * COLUMN_COUNT + COLUMN_KIND);
        axis->low = tensor_at(axes, i * COLUMN_COUNT + COLUMN_LOW);
        axis->high = tensor_at(axes, i * COLUMN_COUNT + COLUMN_HIGH);
        if (axis->nodes < 2 || !(axis->high - axis->low >= GRID_MIN_SPAN) ||
            !(greater(-axis->low, axis->high) <= GRID_MAX_REACH) ||
            (kind != AXIS_LINE && kind != AXIS_ARC && kind != AXIS_CIRCLE))
            return FAIL(error, -EINVAL, "%s has no proper axis for '%s'", artefact->file.path,
                        state->name);
        axis->kind = (enum axis_kind)kind;
        if (state->periodic != (axis->kind != AXIS_LINE))
            return FAIL_WITH(error, -EINVAL, "make it again for this rig",
                             "%s and the rig differ on whether '%s' is periodic",
                             artefact->file.path, state->name);
        table->states[i] = artefact->states[i];
        table->setpoint[i] = tensor_at(axes, i * COLUMN_COUNT + COLUMN_SETPOINT);
    }
    table->grid.axis_count = n;
    grid_finish(&table->grid);
    return 0;
}

int qtable_load(struct qtable *table, const char *path, const struct model *model, bool other_model,
                struct error *error)
{
    CLEANUP(artefact_close) struct artefact artefact = {0};
    TRY(artefact_open(&artefact, path, &table_kind, model, other_model, error));
    if (artefact.state_count > GRID_MAX_AXES)
        return FAIL(error, -EINVAL, "%s has more than %d states", path, GRID_MAX_AXES);
    table->period = artefact.period;
    TRY(load_actions(table, &artefact, error));
    TRY(load_values(table, &artefact, error));
    TRY(load_axes(table, &artefact, model, error));
    return artefact_verify(&artefact, (struct artefact_policy){apply, table}, 0, error);
}

json_t *qtable_describe(const struct qtable *table, const struct model *model)
{
    json_t *grid = json_object();
    for (int i = 0; i < table->grid.axis_count; i++) {
        const struct axis *axis = &table->grid.axes[i];
        json_object_set_new(grid, model->states[table->states[i]].name,
                            json_pack("{s:f, s:f, s:i}", "low", axis->low, "high", axis->high,
                                      "nodes", axis->nodes));
    }
    return json_pack("{s:f, s:o, s:i}", "period", table->period, "grid", grid, "actions",
                     table->action_count);
}
