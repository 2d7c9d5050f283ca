/* `formula`: a control law written in the language of the model's equations. */
#include "lib/model/formula.h"
#include "lib/config/fields.h"
#include "lib/plugin/host.h"

static int create(const struct ctrld_host *public, void **instance, size_t *memory_size)
{
    struct host *host = host_of(public);
    const struct node *law;
    TRY(host_check_keys(host, "law"));
    TRY(field_require(host->block, "law", "{INPUT: EXPRESSION}", &law, &host->error));
    CLEANUP(free_at_exit) struct formula *formula = malloc(sizeof *formula);
    if (!formula)
        return FAIL_MEMORY(&host->error);
    TRY(formula_compile_law(formula, host->rig->model, law,
                            USES_STATES | USES_SETPOINTS | USES_TIME, &host->error));
    *instance = TAKE(formula);
    *memory_size = 0;
    return 0;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    (void)memory;
    const struct formula *formula = instance;
    formula_put(formula, KIND_STATE, now->state);
    formula_put(formula, KIND_SETPOINT, now->setpoint);
    formula_put(formula, KIND_TIME, &now->time);
    formula_evaluate(formula, input);
    return 0;
}

static void destroy(void *instance)
{
    formula_close(instance);
    free(instance);
}

static const struct ctrld_controller controller = {create, step, destroy};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "formula", &controller, NULL};
