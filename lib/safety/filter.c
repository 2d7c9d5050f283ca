/* Reads `safety:`, and puts the filter's design together. */
#include "lib/safety/filter.h"

#include "lib/config/fields.h"
#include "lib/safety/certifier.h"
#include "lib/safety/terminal.h"
#include "lib/safety/timing.h"
#include "lib/safety/tracking.h"

/* The half-widths of the boxes, as shares of each input's range. */
static const double box_shares[FILTER_LEVELS] = {1, 0.2, 0.025};

/* The estimate's error is bounded within this many scales of the point of rest, along the states
 * that no constraint limits. */
#define REGION_SCALES 2

#define FAIR_COVERAGE 0.6
#define CLEAR_GAIN 0.1
#define SHORTENING 0.8
#define LEAST_HORIZON_STEPS 30

/* Returns whether the filter is on. */
static int read_kind(const struct node *block, struct error *error)
{
    if (field_is_off(block))
        return 0;
    TRY(field_keys(
        block, "filter constraints rate horizon latency missed_ticks box tracking estimate_error",
        error));
    const struct node *kind = node_get(block, "filter");
    if (kind && field_is_off(kind))
        return 0;
    int choice = 0;
    TRY(field_choice(kind, "robust off", &choice, error));
    return 1;
}

static int check_rig(const struct rig *rig, const struct constraints *constraints,
                     const struct fallback *fallback, struct error *error)
{
    const struct model *model = rig->model;
    const struct node *block = rig_block(rig, "safety");
    if (constraints->count == 0)
        return REFUSE(error, block, "add some, as in constraints: {track: abs(x) <= 1}",
                      "the filter has no constraints to keep");
    if (!fallback)
        return REFUSE(error, block, "add one, as in fallback: {policy: lqr}",
                      "the filter needs a fallback to plan with");
    for (int i = 0; i < model->input_count; i++)
        if (!isfinite(model->inputs[i].max - model->inputs[i].min))
            return REFUSE(error, model->inputs[i].node, "give it a min and a max",
                          "the filter needs the limits of the input '%s'", model->inputs[i].name);
    for (int i = 0; i < model->disturbance_count; i++)
        if (!isfinite(model->disturbances[i].max))
            return REFUSE(error, model->disturbances[i].node, "give it a bound",
                          "the filter needs the largest size of the disturbance '%s'",
                          model->disturbances[i].name);
    int broken = 0;
    const struct regulator *rest = &fallback->regulator;
    if (fallback->rests &&
        !(constraints_margin(constraints, rest->state, rest->input, &broken) >= 0))
        return REFUSE(error, fallback->block, "give it an 'about' within the constraints",
                      "the fallback comes to rest outside the constraint '%s'",
                      constraint_name(constraints->node, broken));
    return 0;
}

static int read_boxes(struct filter *filter, const struct node *node, struct error *error)
{
    for (int i = 0; i < filter->inputs; i++)
        for (int level = 0; level < FILTER_LEVELS; level++)
            filter->box[level][i] = box_shares[level] * 2 * model_input_scale(filter->model, i);
    double *narrowest = filter->box[FILTER_LEVELS - 1];
    TRY(model_values(filter->model, KIND_INPUT, node, NOT_NEGATIVE, narrowest, error));
    for (int i = 0; i < filter->inputs; i++)
        for (int level = 0; level < FILTER_LEVELS; level++)
            filter->box[level][i] = greater(filter->box[level][i], narrowest[i]);
    return 0;
}

/* A declared bound is taken for every state that it names, wherever the plant is. */
static int read_estimate_bound(struct filter *filter, const struct estimator *estimator,
                               const struct node *declared, struct error *error)
{
    const struct model *model = filter->model;
    const double *rest = filter->fallback->regulator.state;
    struct estimate_bound *bound = &filter->estimate;
    double low[MAX_STATES];
    double high[MAX_STATES];
    for (int i = 0; i < filter->states; i++) {
        double reach =
            isfinite(filter->room[i]) ? filter->span[i] : REGION_SCALES * filter->scale[i];
        low[i] = greater(rest[i] - reach, model->states[i].min);
        high[i] = lesser(rest[i] + reach, model->states[i].max);
    }
    TRY(estimator_bound(estimator, low, high, filter->missed, bound, error));
    TRY(field_expect(declared, NODE_MAP, error));
    bool whole = declared && declared->count >= filter->states;
    for (int i = 0; i < filter->states && (whole || !bound->known); i++) {
        if (declared && !whole && !node_find(declared, model->states[i].name))
            return REFUSE(error, declared, "give one for every state",
                          "no bound can be derived for the error of '%s'", model->states[i].name);
        bound->error[i] = 0;
        bound->region_low[i] = -INFINITY;
        bound->region_high[i] = INFINITY;
    }
    bound->known |= whole;
    if (whole || !bound->known)
        bound->memory = 0;
    TRY(model_values(model, KIND_STATE, declared, NOT_NEGATIVE, bound->error, error));
    filter->inexact = matrix_largest(bound->error, filter->states) > 0;
    return 0;
}

static int read_tracking(const struct filter *filter, const struct node *node, struct gains *gains,
                         struct error *error)
{
    struct weights weights;
    TRY(field_keys(node, "Q R", error));
    TRY(weights_read(filter->model, node, &weights, error));
    gains->count = gain_design(filter, &weights, gains->gain[0], error);
    if (gains->count == 0)
        return REFUSE(error, node, "leave it out, or weigh only states that the inputs reach",
                      "these weights give no tracking gain");
    return gains->count;
}

struct design {
    struct filter *filter;
    const struct rig *rig;
    struct fallback *fallback;
    const struct estimator *estimator;
    struct time_scales times;
    struct gains gains;
    struct coverage coverage;
};

struct choice {
    int grade;
    bool curved;
    /* What comes of it. */
    int divisor;
    int missed;
    double coverage;
};

static int set_timing(struct design *design, struct choice *choice, struct error *error)
{
    struct filter *filter = design->filter;
    const struct rig *rig = design->rig;
    const struct node *declared = node_get(rig_block(rig, "safety"), "estimate_error");
    filter->curved = choice->curved;
    TRY(timing_read_period(filter, rig, &design->times, choice->grade, error));
    choice->divisor = filter->divisor;
    choice->missed = filter->missed;
    TRY(fallback_tune(design->fallback, rig, filter->divisor, error));
    TRY(timing_read_horizon(filter, rig, &design->times, error));
    TRY(read_estimate_bound(filter, design->estimator, declared, error));
    return gains_design(filter, &design->gains, error);
}

static int set_tracking(struct design *design, struct error *error)
{
    const struct node *given = node_get(rig_block(design->rig, "safety"), "tracking");
    if (given)
        TRY(read_tracking(design->filter, given, &design->gains, error));
    return tracking_choose(design->filter, &design->gains, design->rig->setpoint, &design->coverage,
                           error);
}

/* With the timing set: a terminal set and a tracking gain, or else a negative coverage. */
static int set_feedback(struct design *design, struct error *error)
{
    struct filter *filter = design->filter;
    terminal_free(TAKE(filter->terminal));
    design->coverage.share = -1;
    TRY(terminal_find(filter, &design->gains, &filter->terminal, error));
    return filter->terminal ? set_tracking(design, error) : 0;
}

/* Goes through the grades of timing, each flat and then curved, until one has a fair coverage, and
 * takes a later one only if it is clearly better. Once curvature has been, it stays. Returns
 * whether any has a terminal set that plans can end in. */
static int design_invariant(struct design *design, struct error *error)
{
    struct filter *filter = design->filter;
    struct choice best = {.grade = -1};
    struct choice last = {0};
    bool can_curve = planes_can_curve(filter->model);
    for (int index = 0; index < 2 * TIMING_GRADES; index++) {
        struct choice choice = {.grade = index / 2, .curved = index % 2};
        if (choice.curved ? !can_curve : best.curved)
            continue;
        /* A later grade may not go with what the rig gives. */
        int timed = set_timing(design, &choice, error);
        if (timed == -EINVAL && index > 0)
            continue;
        TRY(timed);
        bool same = choice.divisor == last.divisor && choice.missed == last.missed;
        /* A guarantee that drops at every missed tick is the last resort. */
        if ((same && choice.grade > last.grade) ||
            (choice.missed == 0 && best.missed > 0 && best.coverage >= FAIR_COVERAGE / 2))
            continue;
        last = choice;
        TRY(set_feedback(design, error));
        choice.coverage = design->coverage.share;
        if (choice.coverage >= (best.grade < 0 ? 0 : best.coverage + CLEAR_GAIN))
            best = choice;
        if (best.coverage >= FAIR_COVERAGE)
            return 1;
    }
    if (best.grade < 0)
        return 0;
    TRY(set_timing(design, &best, error));
    TRY(set_feedback(design, error));
    return 1;
}

/* With no terminal set, plans end at the horizon. */
static int design_plans(struct design *design, struct error *error)
{
    struct filter *filter = design->filter;
    int invariant = design_invariant(design, error);
    if (invariant != 0)
        return invariant;
    terminal_free(TAKE(filter->terminal));
    TRY(set_timing(design, &(struct choice){.curved = planes_can_curve(filter->model)}, error));
    TRY(set_tracking(design, error));

    if (!design->coverage.refusal.reason || !filter->fallback->rests)
        return 0;

    /* The tube outgrows the limits, but perhaps only late in the plan. */
    const struct node *block = rig_block(design->rig, "safety");
    struct cause refusal = design->coverage.refusal;
    while (design->coverage.refusal.reason && filter->steps * SHORTENING >= LEAST_HORIZON_STEPS) {
        filter->steps = (int)(filter->steps * SHORTENING);
        TRY(set_tracking(design, error));
    }
    bool shorter_works = !design->coverage.refusal.reason;
    if (shorter_works && !node_get(block, "horizon"))
        return 0;
    char text[CAUSE_TEXT_SIZE];
    char shorter[128] = "";
    if (shorter_works)
        snprintf(shorter, sizeof shorter,
                 "; or settle for the weaker guarantee 'horizon', with safety.horizon: %g",
                 filter->steps * filter->divisor * filter->tick);
    error_cause(error, "not even the fallback's point of rest can be certified: %s",
                cause_text(design->rig, refusal, text));
    error_remedy(
        error,
        "%snarrow the disturbances' bounds or the parameters' ranges, or widen the inputs' "
        "limits or the constraints%s",
        filter->model->has_sensors ? "use finer sensors, " : "", shorter);
    return node_blame(block, error);
}

static int try_setpoint(struct filter *filter, const struct rig *rig, struct error *error)
{
    CLEANUP(certifier_free_at_exit) struct certifier *certifier = certifier_new(filter);
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    CLEANUP(arena_close) struct arena arena = arena_new(filter->states + filter->inputs);
    if (!certifier || !dynamics || !arena.next)
        return FAIL_MEMORY(error);
    double state[MAX_STATES];
    double input[MAX_INPUTS];
    copy_values(state, rig->setpoint, filter->states);
    equilibrium_find(dynamics, rig->targets, 0, state, input, arena);
    filter->reaches_setpoint =
        !rig->targets || certify_standing(certifier, state, input, FILTER_LEVELS - 1)->guarantee;
    return 0;
}

int filter_new(const struct rig *rig, const struct constraints *constraints,
               struct fallback *fallback, const struct estimator *estimator, struct filter **result,
               struct error *error)
{
    const struct node *block = rig_block(rig, "safety");
    *result = NULL;
    int on = read_kind(block, error);
    if (on <= 0)
        return on;
    TRY(check_rig(rig, constraints, fallback, error));
    CLEANUP(filter_free_at_exit) struct filter *filter = calloc(1, sizeof *filter);
    CLEANUP(free_at_exit) struct design *design = calloc(1, sizeof *design);
    if (!filter || !design)
        return FAIL_MEMORY(error);
    filter->model = rig->model;
    filter->constraints = constraints;
    filter->fallback = fallback;
    filter->states = rig->model->state_count;
    filter->inputs = rig->model->input_count;
    filter->tick = rig->period;
    filter->delay = rig->delay_ticks;

    design->filter = filter;
    design->rig = rig;
    design->fallback = fallback;
    design->estimator = estimator;
    TRY(read_boxes(filter, node_get(block, "box"), error));
    TRY(scales_find(filter, &design->times, error));
    TRY(design_plans(design, error));
    TRY(try_setpoint(filter, rig, error));
    *result = TAKE(filter);
    return 0;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    terminal_free(filter->terminal);
    free(filter);
}
