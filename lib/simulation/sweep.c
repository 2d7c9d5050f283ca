#include "lib/simulation/sweep.h"

#include <ctype.h>
#include <strings.h>

#define FORMS "write KEY=LO:HI:N, KEY=LO:HI:N:log or KEY=A,B,..."
#define TICKS_BETWEEN_SIGNS 256

static int refuse_size(struct error *error)
{
    return FAIL_WITH(error, -EINVAL, "use fewer values or seeds", "a sweep has at most %d runs",
                     SWEEP_MAX_RUNS);
}

/* Fourteen digits, so that the middle of 0.1:0.3:3 is 0.2 and of -0.1:0.2:4, 0. */
static json_t *range_value(double low, double high, double share, bool logarithmic)
{
    double value = logarithmic ? low * pow(high / low, share) : low * (1 - share) + high * share;
    bool noise = !logarithmic && share > 0 && share < 1 &&
                 fabs(value) < 1e-14 * greater(fabs(low), fabs(high));
    return json_sprintf("%.14g", noise ? 0 : value);
}

static int read_range(struct axis *axis, const char *text, struct error *error)
{
    double numbers[3] = {0};
    char *end = (char *)text;
    for (int i = 0; i < LENGTH(numbers); i++) {
        const char *start = end + (i > 0);
        numbers[i] = strtod(start, &end);
        if (end == start || !isfinite(numbers[i]) || (i < 2 && *end != ':'))
            return FAIL_WITH(error, -EINVAL, FORMS, "'%.80s' is not a range", text);
    }
    double count = numbers[2];
    axis->logarithmic = strcasecmp(end, ":log") == 0;
    if ((*end && !axis->logarithmic) || count < 1 || count != rint(count))
        return FAIL_WITH(error, -EINVAL, FORMS, "'%.80s' does not end in a count of values", text);
    if (count > SWEEP_MAX_RUNS)
        return refuse_size(error);
    if (axis->logarithmic && !isnormal(greater(0, numbers[1] / numbers[0])))
        return FAIL(error, -EINVAL, "the logarithmic range '%.80s' reaches zero", text);
    for (int i = 0; i < (int)count; i++)
        if (json_array_append_new(axis->values,
                                  range_value(numbers[0], numbers[1], i / greater(1, count - 1),
                                              axis->logarithmic)) < 0)
            return FAIL_MEMORY(error);
    return 0;
}

/* Up to a comma that is outside brackets and quotes. */
static size_t item_length(const char *text, const char *end)
{
    int depth = 0;
    char quote = 0;
    const char *c = text;
    for (; c < end && (*c != ',' || depth > 0 || quote); c++) {
        if (quote ? *c == quote : *c == '"' || *c == '\'')
            quote = (char)(quote ? 0 : *c);
        else if (!quote)
            depth += (strchr("([{", *c) != NULL) - (strchr(")]}", *c) != NULL);
    }
    return c - text;
}

static int read_list(struct axis *axis, const char *text, struct error *error)
{
    const char *end = text + strlen(text);
    if (text[0] == '[' && end[-1] == ']' && text + item_length(text, end) == end) {
        text++;
        end--;
    }
    for (; text <= end; text++) {
        while (text < end && isspace((unsigned char)*text))
            text++;
        size_t length = item_length(text, end);
        if (length == 0)
            return FAIL_WITH(error, -EINVAL, FORMS, "a value of '%s' is empty", axis->key);
        if (json_array_append_new(axis->values, json_stringn(text, length)) < 0)
            return FAIL(error, -EINVAL, "a value of '%s' is not UTF-8", axis->key);
        text += length;
    }
    return 0;
}

static bool lies_under(const char *key, const char *parent, bool any_case)
{
    size_t length = strlen(parent);
    return (any_case ? strncasecmp : strncmp)(key, parent, length) == 0 &&
           (!key[length] || key[length] == '.');
}

/* The chain reads nothing of these blocks, but for plant.stale_ticks. */
static bool shapes_chain(const char *key)
{
    if (lies_under(key, "plant", true))
        return !strchr(key, '.') || lies_under(key, "plant.stale_ticks", true);
    return !lies_under(key, "controller", true) && !lies_under(key, "scenario", true);
}

int sweep_add(struct sweep *sweep, const char *text, struct error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return FAIL_WITH(error, -EINVAL, FORMS, "'%.80s' has no '='", text);
    if (sweep->axis_count == SWEEP_MAX_KEYS)
        return FAIL(error, -EINVAL, "a sweep varies at most %d keys", SWEEP_MAX_KEYS);
    struct axis *axis = &sweep->axes[sweep->axis_count++];
    *axis = (struct axis){.key = strndup(text, equals - text), .values = json_array()};
    if (!axis->key || !axis->values)
        return FAIL_MEMORY(error);
    for (const struct axis *earlier = sweep->axes; earlier < axis; earlier++)
        if (lies_under(earlier->key, axis->key, false))
            return FAIL_WITH(error, -EINVAL, "vary each key once, and a block before its keys",
                             "'%.80s' would replace '%.80s'", axis->key, earlier->key);
    const char *values = equals + 1;
    bool range = strchr(values, ':') && !strpbrk(values, "{[\"'");
    TRY((range ? read_range : read_list)(axis, values, error));
    axis->count = (int)json_array_size(axis->values);
    axis->shapes_chain = shapes_chain(axis->key);
    if ((int64_t)sweep->run_count * axis->count > SWEEP_MAX_RUNS)
        return refuse_size(error);
    sweep->run_count *= axis->count;
    return 0;
}

void sweep_close(struct sweep *sweep)
{
    for (int i = 0; i < sweep->axis_count; i++) {
        free(sweep->axes[i].key);
        json_decref(sweep->axes[i].values);
    }
}

int sweep_position(const struct sweep *sweep, int run, int axis)
{
    run /= sweep->seeds;
    for (int i = sweep->axis_count - 1; i > axis; i--)
        run /= sweep->axes[i].count;
    return run % sweep->axes[axis].count;
}

int sweep_design(const struct sweep *sweep, int run)
{
    int design = 0;
    for (int i = 0; i < sweep->axis_count; i++)
        if (sweep->axes[i].shapes_chain)
            design = design * sweep->axes[i].count + sweep_position(sweep, run, i);
    return design;
}

static int derive_rig(const struct sweep *sweep, int run, bool for_chain, struct rig **rig,
                      struct error *error)
{
    char *sets[SWEEP_MAX_KEYS];
    int count = 0;
    int result = 0;
    for (int i = 0; i < sweep->axis_count && result >= 0; i++) {
        if (for_chain && !sweep->axes[i].shapes_chain)
            continue;
        result = asprintf(&sets[count], "%s=%s", sweep->axes[i].key, sweep_value(sweep, run, i));
        count += result >= 0;
    }
    result = result < 0
                 ? FAIL_MEMORY(error)
                 : rig_vary(sweep->rig, (const char *const *)sets, count, "--vary", rig, error);
    for (int i = 0; i < count; i++)
        free(sets[i]);
    return result;
}

int sweep_chain_rig(const struct sweep *sweep, int run, struct rig **rig, struct error *error)
{
    return derive_rig(sweep, run, true, rig, error);
}

static bool has_same_columns(const struct scenario *a, const struct scenario *b)
{
    const struct model *model = a->rig->model;
    bool same = a->expectation_count == b->expectation_count &&
                model->state_count == b->rig->model->state_count;
    for (int i = 0; same && i < a->expectation_count; i++)
        same = strcmp(a->expectations[i].name, b->expectations[i].name) == 0 &&
               a->expectations[i].measure == b->expectations[i].measure;
    for (int i = 0; same && i < model->state_count; i++)
        same = strcmp(model->states[i].name, b->rig->model->states[i].name) == 0;
    return same;
}

/* A run that the fallback finished says nothing of the values that were to be tried. */
static const char *find_mishap(const struct scenario *scenario, const struct simulation *simulation)
{
    const char *mishap = scenario_mishap(scenario, simulation);
    for (int i = 0; i < scenario->event_count; i++)
        if (scenario->events[i].action == ACTION_CONTROLLER)
            return mishap;
    return !mishap && simulation->state->handover.reason ? "the controller failed" : mishap;
}

static void fill_row(const struct scenario *scenario, const struct simulation *simulation,
                     struct sweep_row *row)
{
    const char *mishap = find_mishap(scenario, simulation);
    snprintf(row->note, sizeof row->note, "%s", mishap ? mishap : "");
    row->guarantee = simulation->weakest;
    row->violations = simulation->violations;
    row->override_share = simulation_override_share(simulation);
    row->cost = expectation_value(&scenario->cost);
    for (int i = 0; i < scenario->expectation_count; i++) {
        const struct expectation *expectation = &scenario->expectations[i];
        size_t used = strlen(row->note);
        row->values[i] = expectation_value(expectation);
        if (!expectation_holds(expectation) &&
            used + strlen(expectation->name) + 10 < sizeof row->note)
            stpcpy(stpcpy(row->note + used, used ? "; unmet: " : "unmet: "), expectation->name);
    }
    copy_values(row->values + scenario->expectation_count, simulation->truth,
                scenario->rig->model->state_count);
    row->outcome =
        !mishap && scenario_passed(scenario, simulation) ? OUTCOME_PASSED : OUTCOME_FAILED;
}

int sweep_run(const struct sweep *sweep, int run, const struct chain *chain, bool trial,
              void (*alive)(void), struct sweep_row *row, struct error *error)
{
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(scenario_free_at_exit) struct scenario *scenario = NULL;
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = NULL;
    alive();
    TRY(derive_rig(sweep, run, false, &rig, error));
    TRY(scenario_read(rig, &scenario, error));
    if (!has_same_columns(scenario, sweep->scenario))
        return FAIL_WITH(error, -EINVAL, "sweep each on its own",
                         "this run has other states or expectations than the rig");
    TRY(simulation_new(rig, chain, sweep_seed(sweep, run), &simulation, error));
    TRY(scenario_prepare(scenario, error));
    if (trial)
        return 0;
    int64_t ticks =
        simulation_ticks(rig, sweep->duration > 0 ? sweep->duration : scenario->duration);
    for (int64_t tick = 1; tick <= ticks; tick++) {
        TRY(scenario_step(scenario, simulation, error));
        if (tick % TICKS_BETWEEN_SIGNS == 0)
            alive();
    }
    fill_row(scenario, simulation, row);
    return 0;
}
