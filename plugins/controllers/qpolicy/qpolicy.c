/* `qpolicy`: the greedy policy of a table from `ctrlctl train q`, at the table's own rate. */
#include "lib/config/fields.h"
#include "lib/learning/qtable.h"
#include "lib/plugin/host.h"

static void destroy(void *instance)
{
    if (instance)
        qtable_close(instance);
    free(instance);
}
DEFINE_CLEANUP(struct qtable *, destroy)

/* A table moves with the setpoint, which is exact only along a state that no equation uses. */
static int check_setpoint(const struct qtable *table, const struct rig *rig,
                          const struct node *file, struct error *error)
{
    for (int i = 0; i < table->grid.axis_count; i++) {
        int state = table->states[i];
        double gap = model_difference(rig->model, state, rig->setpoint[state], table->setpoint[i]);
        if (tape_uses(rig->model->dynamics, state) && fabs(gap) * table->grid.axes[i].density > 0.5)
            return REFUSE(error, file,
                          "train it again for this rig, or add '" ARTEFACT_ACCEPT_KEY
                          ": true' beside its name",
                          "the table was trained for a setpoint of %g for '%s', not %g",
                          table->setpoint[i], rig->model->states[state].name, rig->setpoint[state]);
    }
    return 0;
}

static int load(struct qtable *table, struct host *host)
{
    const struct rig *rig = host->rig;
    struct error *error = &host->error;
    const struct node *file;
    bool other_model = false;
    CLEANUP(free_at_exit) char *path = NULL;
    TRY(host_check_keys(host, "table " ARTEFACT_ACCEPT_KEY));
    TRY(field_require(host->block, "table", "FILE.safetensors", &file, error));
    TRY(field_path(file, &path, error));
    TRY(field_flag(node_get(host->block, ARTEFACT_ACCEPT_KEY), &other_model, error));
    if (qtable_load(table, path, rig->model, other_model, error) < 0) {
        if (access(path, F_OK) < 0)
            error_remedy(error, "make it with 'ctrlctl train q %s -o %s'",
                         rig->document->origin.name, path);
        return node_blame(file, error);
    }
    return other_model ? 0 : check_setpoint(table, rig, file, error);
}

static int create(const struct ctrld_host *public, void **instance, size_t *memory_size)
{
    struct host *host = host_of(public);
    CLEANUP(destroy_at_exit) struct qtable *table = calloc(1, sizeof *table);
    if (!table)
        return FAIL_MEMORY(&host->error);
    TRY(load(table, host));
    TRY(public->require_period(public, table->period));
    json_object_update_new(host->report, qtable_describe(table, host->rig->model));
    *instance = TAKE(table);
    *memory_size = 0;
    return 0;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    (void)memory;
    const struct qtable *table = instance;
    int action = qtable_choose(table, now->state, now->setpoint);
    if (action < 0)
        return -EDOM;
    copy_values(input, qtable_action(table, action), table->input_count);
    return 0;
}

static const struct ctrld_controller controller = {create, step, destroy};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "qpolicy", &controller, NULL};
