#include "lib/model/signals.h"

#include <ctype.h>
#include <strings.h>

#include "lib/config/fields.h"

static int check_spelling(const struct node *item, struct error *error)
{
    const char *name = item->key;
    if (!name[0] || name[strspn(name, NAME_LETTERS)] || isdigit((unsigned char)name[0]))
        return REFUSE(error, item, "use ASCII letters, digits and '_', starting with a letter",
                      "'%.64s' cannot be a name", name);
    if (strlen(name) >= MAX_NAME)
        return REFUSE(error, item, "shorten it", "a name has at most %d letters", MAX_NAME - 1);
    return 0;
}

int signals_check_name(const struct model *model, const struct node *item, struct error *error)
{
    const char *name = item->key;
    TRY(check_spelling(item, error));
    if (expression_reserves(name) || strcmp(name, "t") == 0 || strcmp(name, "override") == 0 ||
        strcasecmp(name, "nan") == 0 || strcasecmp(name, "inf") == 0)
        return REFUSE(error, item, "choose another", "the name '%s' is reserved", name);
    if (json_object_get(model->terms, name))
        return REFUSE(error, item, "rename one of them", "the name '%s' is declared twice", name);
    return 0;
}

static int read_parameter(const struct model *model, struct signal *signal, struct error *error)
{
    (void)model;
    const struct node *node = signal->node;
    const struct node *value = node;
    if (node->kind == NODE_MAP) {
        TRY(field_keys(node, "value range unit", error));
        TRY(field_require(node, "value", "1.0", &value, error));
    }
    if (field_number(NULL, value, ANY_NUMBER, &signal->value, error) < 0) {
        if (value->kind == NODE_TEXT && strpbrk(value->text, "*/+^(") &&
            strstr(error->cause, "is not a number"))
            error_remedy(error, "a value computed from other parameters goes under model.define");
        return -EINVAL;
    }
    signal->min = signal->max = signal->value;
    TRY(field_range(NULL, node_get(node, "range"), &signal->min, &signal->max, error));
    if (signal->value < signal->min || signal->value > signal->max)
        return REFUSE(error, node, "widen the range, or change the value",
                      "the value of '%s', %g, is outside its range", signal->name, signal->value);
    return 0;
}

static int read_state(const struct model *model, struct signal *signal, struct error *error)
{
    const struct node *node = signal->node;
    const struct node *saturate = node_get(node, "saturate");
    TRY(field_keys(node, "unit periodic saturate", error));
    TRY(field_flag(node_get(node, "periodic"), &signal->periodic, error));
    if (saturate && signal->periodic)
        return REFUSE(error, saturate, "a joint with end stops is not periodic",
                      "'%s' cannot both saturate and be periodic", signal->name);
    return field_range(model, saturate, &signal->min, &signal->max, error);
}

static int read_stop(const struct model *model, struct signal *signal, struct error *error)
{
    const struct node *stop = node_get(signal->node, "stop");
    signal->stop_value = clamp(0, signal->min, signal->max);
    int action = STOP_VALUE;
    if (field_choice(stop, "zero hold ramp", &action, error) < 0) {
        int result =
            field_number(model, stop, signal->min, signal->max, &signal->stop_value, error);
        if (result < 0)
            error_remedy(error, "'stop' is zero, hold, ramp or a number within the input's limits");
        return result;
    }
    signal->stop = action;
    if (signal->stop == STOP_RAMP && !isfinite(signal->slew))
        return REFUSE(error, stop, "give the input a 'slew'", "a ramp needs a rate");
    return 0;
}

static int read_input(const struct model *model, struct signal *signal, struct error *error)
{
    const struct node *node = signal->node;
    TRY(field_keys(node, "unit min max slew stop", error));
    TRY(field_number(model, node_get(node, "min"), ANY_NUMBER, &signal->min, error));
    TRY(field_number(model, node_get(node, "max"), ANY_NUMBER, &signal->max, error));
    TRY(field_number(model, node_get(node, "slew"), POSITIVE, &signal->slew, error));
    if (signal->min >= signal->max)
        return REFUSE(error, node, "make min the smaller", "'%s' has min %g %s max %g",
                      signal->name, signal->min, signal->min > signal->max ? "above" : "equal to",
                      signal->max);
    return read_stop(model, signal, error);
}

static int read_disturbance(const struct model *model, struct signal *signal, struct error *error)
{
    TRY(field_keys(signal->node, "unit bound", error));
    TRY(field_number(model, node_get(signal->node, "bound"), NOT_NEGATIVE, &signal->max, error));
    signal->min = -signal->max;
    return 0;
}

static int read_sensor(const struct model *model, struct signal *signal, struct error *error)
{
    const struct node *node = signal->node;
    TRY(field_keys(node, "measures unit resolution noise wrap", error));
    TRY(field_number(model, node_get(node, "resolution"), NOT_NEGATIVE, &signal->resolution,
                     error));
    TRY(field_number(model, node_get(node, "noise"), NOT_NEGATIVE, &signal->noise, error));
    return field_number(model, node_get(node, "wrap"), POSITIVE, &signal->wrap, error);
}

static const struct section {
    enum kind kind;
    int limit;
    const char *key;
    const char *example; /* NULL if it is optional */
    int (*read)(const struct model *model, struct signal *signal, struct error *error);
} sections[] = {
    {KIND_PARAMETER, MAX_PARAMETERS, "parameters", NULL, read_parameter},
    {KIND_STATE, MAX_STATES, "states", "{x: {unit: m}}", read_state},
    {KIND_INPUT, MAX_INPUTS, "inputs", "{force: {min: -1, max: 1}}", read_input},
    {KIND_DISTURBANCE, MAX_DISTURBANCES, "disturbances", NULL, read_disturbance},
    {KIND_SENSOR, MAX_SENSORS, "sensors", NULL, read_sensor},
};

static int lay_out(struct model *model, const struct node *node, struct error *error)
{
    int counts[KIND_COUNT] = {[KIND_TIME] = 1};
    for (const struct section *section = sections; section < sections + LENGTH(sections);
         section++) {
        const struct node *map = node_get(node, section->key);
        if (section->example)
            TRY(field_require(node, section->key, section->example, &map, error));
        TRY(field_expect(map, NODE_MAP, error));
        counts[section->kind] = map ? map->count : 0;
        if (map && (map->count > section->limit || (section->example && map->count == 0)))
            return REFUSE(error, map, map->count ? "that is the limit" : "declare one",
                          "a model has %d to %d %s, not %d", !!section->example, section->limit,
                          section->key, map->count);
    }
    model->has_sensors = counts[KIND_SENSOR] > 0;
    counts[KIND_SETPOINT] = counts[KIND_STATE];
    if (!model->has_sensors)
        counts[KIND_SENSOR] = counts[KIND_STATE];
    for (int kind = 0; kind < KIND_COUNT; kind++)
        model->first[kind + 1] = model->first[kind] + counts[kind];

    model->signals = calloc(model->first[KIND_COUNT], sizeof *model->signals);
    if (!model->signals)
        return FAIL_MEMORY(error);
    model->state_count = counts[KIND_STATE];
    model->input_count = counts[KIND_INPUT];
    model->disturbance_count = counts[KIND_DISTURBANCE];
    model->parameter_count = counts[KIND_PARAMETER];
    model->sensor_count = counts[KIND_SENSOR];
    model->states = model->signals + model->first[KIND_STATE];
    model->inputs = model->signals + model->first[KIND_INPUT];
    model->disturbances = model->signals + model->first[KIND_DISTURBANCE];
    model->parameters = model->signals + model->first[KIND_PARAMETER];
    model->sensors = model->signals + model->first[KIND_SENSOR];
    return 0;
}

static int add_variable(struct model *model, enum kind kind, int index, const char *name,
                        struct error *error)
{
    int variable = model->first[kind] + index;
    snprintf(model->signals[variable].name, MAX_NAME, "%.*s", MAX_NAME - 1, name);
    int term = graph_variable(model->graph, variable, 1U << kind);
    return json_object_set_new(model->terms, name, json_integer(term)) < 0 ? FAIL_MEMORY(error) : 0;
}

/* Elsewhere an empty value is an absent one. Here that would drop a limit without a word. */
static int check_filled(const struct node *declaration, struct error *error)
{
    for (int i = 0; declaration->kind == NODE_MAP && i < declaration->count; i++) {
        const struct node *item = declaration->items[i];
        if (item->kind == NODE_EMPTY && item->origin.line > 0)
            return REFUSE(error, item, "give it one, or remove the key", "'%s' has no value",
                          item->key);
    }
    return 0;
}

static int read_signal(struct model *model, const struct section *section, int index,
                       const struct node *item, struct error *error)
{
    struct signal *signal = &model->signals[model->first[section->kind] + index];
    *signal = (struct signal){.node = item, .min = -INFINITY, .max = INFINITY, .slew = INFINITY};
    if (section->kind == KIND_SENSOR) {
        TRY(check_spelling(item, error));
        snprintf(signal->name, sizeof signal->name, "%s", item->key);
    } else {
        TRY(signals_check_name(model, item, error));
        TRY(add_variable(model, section->kind, index, item->key, error));
    }
    const struct node *unit = node_get(item, "unit");
    TRY(field_expect(unit, NODE_TEXT, error));
    if (unit && snprintf(signal->unit, sizeof signal->unit, "%s", unit->text) >= MAX_NAME)
        return REFUSE(error, unit, "shorten it", "a unit has at most %d bytes", MAX_NAME - 1);
    TRY(section->read(model, signal, error));
    return check_filled(item, error);
}

int signals_read(struct model *model, const struct node *node, struct error *error)
{
    TRY(lay_out(model, node, error));
    for (const struct section *section = sections; section < sections + LENGTH(sections);
         section++) {
        const struct node *map = node_get(node, section->key);
        for (int i = 0; map && i < map->count; i++)
            TRY(read_signal(model, section, i, map->items[i], error));
    }
    for (int i = 0; i < model->state_count; i++) {
        char name[2 * MAX_NAME];
        snprintf(name, sizeof name, "%s.setpoint", model->states[i].name);
        TRY(add_variable(model, KIND_SETPOINT, i, name, error));
        if (!model->has_sensors) {
            memcpy(model->sensors[i].name, model->states[i].name, MAX_NAME);
            memcpy(model->sensors[i].unit, model->states[i].unit, MAX_NAME);
        }
    }
    return add_variable(model, KIND_TIME, 0, "t", error);
}
