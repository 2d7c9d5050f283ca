/* `lqr`: the linear-quadratic regulator of the model about the setpoint, with the input that holds
 * it there. A new setpoint gets a new gain and holding input, found within the step. */
#include "lib/control/regulator.h"
#include "lib/plugin/host.h"

struct lqr {
    const struct model *model;
    struct weights weights;
    uint64_t ignored;
    double period;
    struct design {
        double setpoint[MAX_STATES];
        uint64_t targets;
        struct regulator regulator;
    } initial; /* for the rig's own setpoint */
    struct dynamics *dynamics;
    struct arena arena;
};

static void destroy(void *instance)
{
    struct lqr *lqr = instance;
    if (!lqr)
        return;
    dynamics_free(lqr->dynamics);
    arena_close(&lqr->arena);
    free(lqr);
}
DEFINE_CLEANUP(struct lqr *, destroy)

static int create(const struct ctrld_host *public, void **instance, size_t *memory_size)
{
    struct host *host = host_of(public);
    struct error *error = &host->error;
    const struct rig *rig = host->rig;
    const struct model *model = rig->model;
    TRY(host_check_keys(host, "Q R"));
    CLEANUP(destroy_at_exit) struct lqr *lqr = calloc(1, sizeof *lqr);
    if (!lqr)
        return FAIL_MEMORY(error);
    lqr->model = model;
    lqr->period = public->period;
    lqr->dynamics = dynamics_new(model, NULL);
    lqr->arena = arena_new(model->state_count + model->input_count);
    if (!lqr->dynamics || !lqr->arena.next)
        return FAIL_MEMORY(error);
    TRY(weights_read(model, host->block, &lqr->weights, error));
    lqr->ignored = regulator_ignored(model, &lqr->weights);

    struct regulator *regulator = &lqr->initial.regulator;
    lqr->initial.targets = rig->targets;
    copy_values(lqr->initial.setpoint, rig->setpoint, model->state_count);
    copy_values(regulator->state, rig->setpoint, model->state_count);
    TRY(regulator_hold(regulator, lqr->dynamics, rig->targets, lqr->ignored,
                       rig_block(rig, "setpoint") ?: host->block, error));
    TRY(regulator_stabilise(regulator, lqr->dynamics, &lqr->weights, lqr->period, host->block,
                            error));
    json_object_update_new(host->report, regulator_describe(regulator, model));
    *instance = TAKE(lqr);
    *memory_size = sizeof(struct design);
    return 0;
}

/* A setpoint that cannot be held gets the nearest miss; one with no gain keeps the last gain. */
static void follow(struct lqr *lqr, struct design *design, const struct ctrld_step *now)
{
    int n = lqr->model->state_count;
    if (design->targets == now->targets &&
        memcmp(design->setpoint, now->setpoint, n * sizeof *now->setpoint) == 0)
        return;
    struct regulator *regulator = &design->regulator;
    design->targets = now->targets;
    copy_values(design->setpoint, now->setpoint, n);
    copy_values(regulator->state, now->setpoint, n);
    equilibrium_find(lqr->dynamics, now->targets, lqr->ignored, regulator->state, regulator->input,
                     lqr->arena);
    regulator_find_gain(regulator, lqr->dynamics, &lqr->weights, lqr->period, lqr->arena);
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    struct lqr *lqr = instance;
    struct design *design = memory;
    if (now->flags & (CTRLD_FIRST | CTRLD_RETUNED))
        *design = lqr->initial;
    follow(lqr, design, now);
    regulator_apply(&design->regulator, lqr->model, UINT64_MAX, now->state, input);
    return 0;
}

static const struct ctrld_controller controller = {create, step, destroy};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "lqr", &controller, NULL};
