#include "lib/simulation/expectation.h"

#include "lib/config/fields.h"

#define MEASURES "settles never always cost_below mode guarantee override_share violations"
#define VARIABLES (USES_STATES | USES_INPUTS | USES_SETPOINTS | USES_TIME)

/* By enum measure: its key, and the one that goes with it. */
static const char *const keys[][2] = {
    {"settles", "by"}, {"never", "exceeds"}, {"always", ""},         {"cost_below", "of"},
    {"mode", ""},      {"guarantee", ""},    {"override_share", ""}, {"violations", ""},
};

/* The squared errors of the states that have a setpoint; with none, of them all. */
static int compile_default_cost(const struct rig *rig, struct formula *formula, struct error *error)
{
    char text[MAX_STATES * (2 * MAX_NAME + 32)] = "0";
    char *end = text + 1;
    for (int i = 0; i < rig->model->state_count; i++) {
        const struct signal *state = &rig->model->states[i];
        if (!rig->targets || rig->targets >> i & 1)
            end += sprintf(end, " + %s(%s - %s.setpoint)^2", state->periodic ? "wrap" : "",
                           state->name, state->name);
    }
    const struct node *node =
        &(struct node){.kind = NODE_TEXT, .origin = rig->document->origin, .text = text};
    return formula_compile(formula, rig->model, &node, 1, VARIABLES, error);
}

static int compile_cost(const struct rig *rig, const struct node *given, struct formula *formula,
                        struct error *error)
{
    const struct node *node = given ? given : node_get(rig_block(rig, "scenario"), "cost");
    return node ? formula_compile(formula, rig->model, &node, 1, VARIABLES, error)
                : compile_default_cost(rig, formula, error);
}

int expectation_of_cost(const struct rig *rig, struct expectation *expectation, struct error *error)
{
    expectation->measure = MEASURE_COST;
    expectation->last = INT64_MAX;
    return compile_cost(rig, NULL, &expectation->formula, error);
}

static int read_window(const struct rig *rig, const struct node *item, double duration,
                       struct expectation *expectation, struct error *error)
{
    double from = 0;
    double to = duration;
    const struct node *end = node_get(item, "to");
    TRY(field_number(rig->model, node_get(item, "from"), 0, duration, &from, error));
    TRY(field_number(rig->model, end, from, duration, &to, error));
    int64_t last = llrint(to * rig->rate) - 1;
    expectation->first = llrint(from * rig->rate);
    expectation->last = end ? last : INT64_MAX;
    expectation->needed = end ? last : expectation->first;
    if (last < expectation->first && (end || from > 0))
        return REFUSE(error, item, "move 'from' or 'to'", "there is no tick from %g s to %g s",
                      from, to);
    return 0;
}

static int read_settling(const struct rig *rig, const struct node *item, double duration,
                         struct expectation *expectation, struct error *error)
{
    const struct node *by;
    TRY(field_require(item, "by", "2.5", &by, error));
    TRY(field_number(rig->model, by, 0, duration, &expectation->high, error));
    int64_t tick = llrint(expectation->high * rig->rate);
    expectation->high = (double)tick / rig->rate;
    if (expectation->needed < tick - 1)
        expectation->needed = tick - 1;
    if (tick < expectation->first || tick - 1 > expectation->last)
        return REFUSE(error, by, "count it from the start of the run",
                      "'by' must lie between 'from' and 'to'");
    return 0;
}

/* The most, or [LEAST, MOST]. */
static int read_bounds(const struct model *model, const struct node *node, double most,
                       struct expectation *expectation, struct error *error)
{
    if (node->kind == NODE_LIST)
        return field_range(model, node, &expectation->low, &expectation->high, error);
    return field_number(model, node, 0, most, &expectation->high, error);
}

static int read_measure(const struct rig *rig, const struct node *item,
                        struct expectation *expectation, struct error *error)
{
    const struct model *model = rig->model;
    const struct node *node = node_get(item, keys[expectation->measure][0]);
    const struct node *limit;
    struct formula *formula = &expectation->formula;
    int choice = 0;
    switch (expectation->measure) {
    case MEASURE_NEVER:
        TRY(field_require(item, "exceeds", "1.5", &limit, error));
        TRY(field_number(model, limit, ANY_NUMBER, &expectation->high, error));
        return formula_compile(formula, model, &node, 1, VARIABLES, error);
    case MEASURE_ALWAYS:
        expectation->low = 0;
        return formula_compile(formula, model, &node, 1, VARIABLES | AS_INEQUALITY, error);
    case MEASURE_SETTLES:
        return formula_compile(formula, model, &node, 1, VARIABLES | AS_INEQUALITY, error);
    case MEASURE_COST:
        TRY(field_number(model, node, ANY_NUMBER, &expectation->high, error));
        return compile_cost(rig, node_get(item, "of"), formula, error);
    case MEASURE_MODE:
        TRY(field_choice(node, "disarmed armed fallback fault", &choice, error));
        expectation->low = expectation->high = choice;
        return 0;
    case MEASURE_GUARANTEE:
        TRY(field_choice(node, "off heuristic horizon invariant", &choice, error));
        expectation->low = choice;
        return 0;
    default:
        return read_bounds(model, node, expectation->measure == MEASURE_VIOLATIONS ? DBL_MAX : 1,
                           expectation, error);
    }
}

int expectation_read(const struct rig *rig, const struct node *item, int number, double duration,
                     struct expectation *expectation, struct error *error)
{
    TRY(field_keys(item, MEASURES " by exceeds of from to", error));
    int measure = 0;
    while (measure < LENGTH(keys) && !node_get(item, keys[measure][0]))
        measure++;
    if (measure == LENGTH(keys))
        return REFUSE(error, item, "give one of: " MEASURES, "nothing is expected here");
    char known[64];
    snprintf(known, sizeof known, "%s from to %s", keys[measure][0], keys[measure][1]);
    if (field_keys(item, known, error) < 0) {
        error_remedy(error, "one expectation measures one thing; this one takes: %s", known);
        return -EINVAL;
    }
    size_t size = sizeof expectation->name;
    if (!item->key)
        snprintf(expectation->name, size, "%s %d", keys[measure][0], number);
    else if (snprintf(expectation->name, size, "%s", item->key) >= (int)size)
        return REFUSE(error, item, "shorten it", "this name has more than %zu bytes", size - 1);

    expectation->measure = measure;
    expectation->low = -DBL_MAX;
    expectation->high = INFINITY;
    TRY(read_window(rig, item, duration, expectation, error));
    if (measure == MEASURE_SETTLES)
        TRY(read_settling(rig, item, duration, expectation, error));
    return read_measure(rig, item, expectation, error);
}

void expectation_close(struct expectation *expectation)
{
    formula_close(&expectation->formula);
}

static double evaluate(const struct formula *formula, const struct simulation *simulation,
                       double time)
{
    double value = NAN;
    formula_put(formula, KIND_STATE, simulation->truth);
    formula_put(formula, KIND_INPUT, simulation->state->applied);
    formula_put(formula, KIND_SETPOINT, simulation->state->setpoint);
    formula_put(formula, KIND_TIME, &time);
    formula_evaluate(formula, &value);
    return value;
}

/* Keeps the value that is furthest in the direction of `sign`. A NaN is worse than any. */
static void keep_worst(struct expectation *expectation, double value, double sign, int64_t tick)
{
    if (expectation->ticks == 1 ||
        (!isnan(expectation->value) && !(sign * value <= sign * expectation->value))) {
        expectation->value = value;
        expectation->when = tick;
    }
}

void expectation_observe(struct expectation *expectation, const struct simulation *simulation)
{
    const struct rig *rig = simulation->chain->rig;
    int64_t tick = simulation->input.tick - 1;
    if (tick < expectation->first || tick > expectation->last)
        return;
    double time = (double)tick / rig->rate;
    double now = expectation->formula.tape ? evaluate(&expectation->formula, simulation, time) : 0;
    expectation->ticks++;
    switch (expectation->measure) {
    case MEASURE_SETTLES:
        if (!(now <= 0))
            expectation->value = INFINITY;
        else if (expectation->ticks == 1 || isinf(expectation->value))
            expectation->value = time;
        break;
    case MEASURE_NEVER:
        keep_worst(expectation, now, 1, tick);
        break;
    case MEASURE_ALWAYS:
        keep_worst(expectation, 0 - now, -1, tick);
        break;
    case MEASURE_COST:
        expectation->value += now * rig->period;
        break;
    case MEASURE_MODE:
        expectation->value = simulation->state->mode;
        break;
    case MEASURE_GUARANTEE:
        keep_worst(expectation, simulation->state->guarantee, -1, tick);
        break;
    case MEASURE_OVERRIDE_SHARE:
        expectation->value += simulation->state->override;
        break;
    case MEASURE_VIOLATIONS:
        expectation->value += simulation->violated;
        break;
    }
}

static bool is_covered(const struct expectation *expectation)
{
    return expectation->first + expectation->ticks > expectation->needed;
}

double expectation_value(const struct expectation *expectation)
{
    if (!is_covered(expectation))
        return NAN;
    bool share = expectation->measure == MEASURE_OVERRIDE_SHARE;
    return share ? expectation->value / (double)expectation->ticks : expectation->value;
}

bool expectation_holds(const struct expectation *expectation)
{
    double value = expectation_value(expectation);
    return value >= expectation->low && value <= expectation->high;
}

const char *expectation_word(enum measure measure, double value)
{
    if (measure == MEASURE_MODE && value >= 0)
        return mode_name((enum mode)value);
    return measure == MEASURE_GUARANTEE && value >= 0 ? guarantee_name((enum guarantee)value)
                                                      : NULL;
}

static json_t *explain(const struct expectation *expectation, double rate)
{
    enum measure measure = expectation->measure;
    double value = expectation_value(expectation);
    double when = (double)expectation->when / rate;
    double high = expectation->high;
    if (!is_covered(expectation))
        return json_string("the run ends too soon to tell");
    switch (measure) {
    case MEASURE_SETTLES:
        return isinf(value) ? json_sprintf("does not settle (due by %g s)", high)
                            : json_sprintf("settles at %g s (due by %g s)", value, high);
    case MEASURE_NEVER:
        return json_sprintf("peak %g at %g s (at most %g)", value, when, high);
    case MEASURE_ALWAYS:
        return json_sprintf("least margin %g at %g s (at least 0)", value, when);
    case MEASURE_COST:
        return json_sprintf("cost %g (at most %g)", value, high);
    case MEASURE_MODE:
        return json_sprintf("mode %s (expected %s)", expectation_word(measure, value),
                            expectation_word(measure, high));
    case MEASURE_GUARANTEE:
        return json_sprintf("guarantee %s at %g s (at least %s)", expectation_word(measure, value),
                            when, expectation_word(measure, expectation->low));
    default:
        return json_sprintf("%s %g (from %g to %g)", keys[measure][0], value,
                            greater(0, expectation->low), high);
    }
}

json_t *expectation_describe(const struct expectation *expectation, double rate)
{
    double value = expectation_value(expectation);
    const char *word = expectation_word(expectation->measure, value);
    return json_pack("{s:s, s:b, s:o?, s:o}", "name", expectation->name, "passed",
                     expectation_holds(expectation), "value",
                     word ? json_string(word) : json_real(value), "text",
                     explain(expectation, rate));
}
