/* Reads the estimator's settings, and builds it. */
#include "lib/config/fields.h"
#include "lib/observer/design.h"
#include "lib/observer/dob.h"

#define NOISE_SIGMAS 6

/* The DOB sees the plant through the estimator, which must be this much faster. */
#define DOB_RATIO 3

/* One stage leaves a small error; a tight bound, which only the safety filter uses, takes more. */
#define PROVED_STAGES 3

/* The bound grows with the step of integration, and a slow loop has time for several. */
#define PROVED_STEP 1e-3 /* s */
#define MAX_PARTS 16

DEFINE_CLEANUP(struct estimator *, estimator_free)

/* Returns whether every state has an exact sensor of its own. */
static bool read_sensors(struct estimator *estimator)
{
    const struct model *model = estimator->model;
    for (int i = 0; i < model->state_count; i++)
        estimator->source[i] = -1;
    for (int i = 0; i < model->sensor_count; i++) {
        const struct signal *sensor = &model->sensors[i];
        estimator->margin[i] = sensor->resolution / 2 + NOISE_SIGMAS * sensor->noise;
        estimator->span[i] = sensor->wrap;
        if (sensor->state < 0)
            continue;
        if (sensor->wrap == 0 && model->states[sensor->state].periodic)
            estimator->span[i] = 2 * M_PI;
        int *source = &estimator->source[sensor->state];
        if (*source < 0 || estimator->margin[i] < estimator->margin[*source])
            *source = i;
    }
    bool exact = true;
    estimator->all_sourced = true;
    for (int i = 0; i < model->state_count; i++) {
        estimator->all_sourced &= estimator->source[i] >= 0;
        exact &= estimator->all_sourced && estimator->margin[estimator->source[i]] == 0;
    }
    return exact;
}

static int design_new(struct estimator *estimator, const struct rig *rig, struct error *error)
{
    const struct model *model = rig->model;
    struct design *design = estimator->design = calloc(1, sizeof *design);
    if (!design)
        return FAIL_MEMORY(error);
    design->rig = rig;
    design->model = model;
    design->dynamics = dynamics_new(model, NULL);
    design->arena = arena_new(2 * model->state_count + model->sensor_count + model->input_count +
                              model->disturbance_count);
    return design->dynamics && design->arena.next ? 0 : FAIL_MEMORY(error);
}

static int tune(const struct estimator *estimator, const struct rig *rig, struct error *error)
{
    struct design *design = estimator->design;
    const struct node *given = node_get(rig_block(rig, "estimator"), "bandwidth");
    const struct node *sensors = node_get(rig_block(rig, "model"), "sensors");
    double bandwidth = 0;
    double dob = 0;
    TRY(dob_read_bandwidth(rig, given, &bandwidth, error));
    TRY(dob_read_bandwidth(rig, node_get(rig_block(rig, "dob"), "bandwidth"), &dob, error));
    if (!given)
        bandwidth = gain_choose_bandwidth(estimator, DOB_RATIO * dob);
    if (!gain_for_bandwidth(design, estimator->margin, bandwidth))
        return REFUSE(error, given ? given : sensors,
                      given ? "leave the bandwidth out, and one is chosen"
                            : "add a sensor, or change the rate",
                      "these sensors give no estimator of %g rad/s", bandwidth);
    if (design->varying && design->order > ESTIMATOR_MAX_VARYING_ORDER)
        return REFUSE(error, sensors, "measure more of the states directly",
                      "these sensors need a gain that varies, which takes at most %d states and "
                      "offsets, not %d",
                      ESTIMATOR_MAX_VARYING_ORDER, design->order);
    bool proved = rig_block(rig, "safety") && !design->varying;
    design->stages = proved ? PROVED_STAGES : 1;
    design->parts = proved && rig->model->integrator == INTEGRATOR_RK4
                        ? (int)clamp(rint(rig->period / PROVED_STEP), 1, MAX_PARTS)
                        : 1;
    return 0;
}

int estimator_new(const struct rig *rig, struct estimator **result, struct error *error)
{
    const struct node *block = rig_block(rig, "estimator");
    CLEANUP(estimator_free_at_exit) struct estimator *estimator = calloc(1, sizeof *estimator);
    if (!estimator)
        return FAIL_MEMORY(error);
    estimator->model = rig->model;
    if (!read_sensors(estimator)) {
        TRY(field_keys(block, "bandwidth", error));
        TRY(design_new(estimator, rig, error));
        TRY(survey_model(estimator->design, error));
        TRY(tune(estimator, rig, error));
    } else if (block) {
        return REFUSE(error, block, "remove 'estimator', or list the real sensors in model.sensors",
                      "there is nothing to estimate: every state is measured exactly");
    }
    *result = TAKE(estimator);
    return 0;
}

void estimator_free(struct estimator *estimator)
{
    if (estimator && estimator->design) {
        dynamics_free(estimator->design->dynamics);
        arena_close(&estimator->design->arena);
        free(estimator->design);
    }
    free(estimator);
}

json_t *estimator_describe(const struct estimator *estimator)
{
    const struct design *design = estimator->design;
    if (!design)
        return NULL;
    double settling = (double)design->stage_ticks * design->stages * design->rig->period;
    return json_pack("{s:f, s:s, s:i, s:f}", "bandwidth", design->bandwidth, "gain",
                     design->varying ? "varying" : "constant", "offsets", design->offsets,
                     "settling_time", estimator->all_sourced ? 0 : settling);
}
