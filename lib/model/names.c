#include "lib/model/names.h"

#include "lib/config/fields.h"

#define BEING_DEFINED (-1)

static const char *const kind_names[KIND_COUNT] = {
    "state", "input", "disturbance", "setpoint", "time", "parameter", "sensor",
};

static int define(struct names *names, const struct node *definition, int *term,
                  struct error *error)
{
    json_t *terms = names->model->terms;
    if (json_object_set_new(terms, definition->key, json_integer(BEING_DEFINED)) < 0)
        return FAIL_MEMORY(error);
    TRY(names_parse(names, definition, ~0U & ~AS_INEQUALITY, term, error));
    json_integer_set(json_object_get(terms, definition->key), *term);
    return 0;
}

static int lookup(struct scope *scope, const char *name, int *term, struct error *error)
{
    struct names *names = (struct names *)scope;
    const json_t *known = json_object_get(names->model->terms, name);
    if (known && json_integer_value(known) == BEING_DEFINED)
        return FAIL_WITH(error, -EINVAL, "break the circle",
                         "circular definition: '%s' depends on itself", name);
    if (known) {
        *term = (int)json_integer_value(known);
        return 0;
    }
    const struct node *definition = node_find(names->definitions, name);
    if (definition)
        return define(names, definition, term, error);

    struct suggestion suggestion = {.typed = name};
    const char *other;
    json_object_foreach(names->model->terms, other, known)
    {
        if (!strchr(other, '.') || strchr(name, '.'))
            suggestion_offer_words(&suggestion, other);
    }
    for (int i = 0; names->definitions && i < names->definitions->count; i++)
        if (!json_object_get(names->model->terms, names->definitions->items[i]->key))
            suggestion_offer_words(&suggestion, names->definitions->items[i]->key);
    suggestion_offer_words(&suggestion, "pi");
    error_cause(error, "unknown name '%s'", name);
    suggestion_remedy(&suggestion, error);
    if (strcmp(name, "e") == 0)
        error_remedy(error, "declare it, or for a power of Euler's number write exp(x)");
    return -EINVAL;
}

struct names names_of(const struct model *model, struct graph *graph)
{
    return (struct names){.scope = {graph, lookup, 0}, .model = model};
}

/* A variable of a kind outside `allowed` that the term depends on. */
static int find_forbidden(const struct graph *graph, int term, unsigned allowed)
{
    while (graph->terms[term].operation != OP_VARIABLE) {
        const struct term *inner = &graph->terms[term];
        term = graph->terms[inner->a].uses & ~allowed ? inner->a : inner->b;
    }
    return term;
}

int names_parse(struct names *names, const struct node *expression, unsigned allowed, int *term,
                struct error *error)
{
    TRY(field_expect(expression, NODE_TEXT, error));
    int result = allowed & AS_INEQUALITY
                     ? expression_parse_inequality(&names->scope, expression->text, term, error)
                     : expression_parse(&names->scope, expression->text, term, error);
    if (result < 0)
        return node_blame(expression, error);

    const struct graph *graph = names->scope.graph;
    allowed |= USES_PARAMETERS;
    if (!(graph->terms[*term].uses & ~allowed))
        return 0;
    const struct term *variable = &graph->terms[find_forbidden(graph, *term, allowed)];
    error_cause(error, "'%.80s' depends on the %s '%s', which it may not", expression->text,
                kind_names[__builtin_ctz(variable->uses)], names->model->signals[variable->a].name);
    char kinds[128] = "";
    for (int kind = 0; kind <= KIND_PARAMETER; kind++)
        if (allowed & (1U << kind))
            snprintf(kinds + strlen(kinds), sizeof kinds - strlen(kinds), "%s%s%s",
                     kinds[0] ? ", " : "", kind_names[kind], kind == KIND_TIME ? "" : "s");
    error_remedy(error, "here an expression may use: %s", kinds);
    return node_blame(expression, error);
}

int names_tape(const struct names *names, const int *roots, int count, struct tape **tape,
               struct error *error)
{
    return tape_new(names->scope.graph, roots, count, names->model->first[KIND_SENSOR],
                    USES_PARAMETERS, tape, error);
}

int model_compile(const struct model *model, const struct node *const *expressions, int count,
                  unsigned allowed, struct tape **tape, struct error *error)
{
    CLEANUP(graph_free_at_exit) struct graph *graph = graph_copy(model->graph);
    CLEANUP(free_at_exit) int *roots = calloc(count + 1, sizeof *roots);
    if (!graph || !roots)
        return FAIL_MEMORY(error);
    struct names names = names_of(model, graph);
    for (int i = 0; i < count; i++)
        if (expressions[i])
            TRY(names_parse(&names, expressions[i], allowed, &roots[i], error));
    return names_tape(&names, roots, count, tape, error);
}

double *model_slots(const struct model *model, const struct tape *tape, const double *parameters)
{
    double *slots = calloc(tape->slot_count, sizeof *slots);
    if (!slots)
        return NULL;
    for (int i = 0; i < model->parameter_count; i++)
        slots[model->first[KIND_PARAMETER] + i] =
            parameters ? parameters[i] : model->parameters[i].value;
    tape_run(tape, tape->prologue, slots);
    return slots;
}

int model_find(const struct model *model, enum kind kind, const char *name, struct error *error)
{
    const struct signal *signals = &model->signals[model->first[kind]];
    for (int i = 0; i < model_count(model, kind); i++)
        if (strcmp(signals[i].name, name) == 0)
            return i;
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < model_count(model, kind); i++)
        suggestion_offer_words(&suggestion, signals[i].name);
    error_cause(error, "the model has no %s '%s'", kind_names[kind], name);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

int model_index(const struct model *model, enum kind kind, const struct node *map,
                const struct node **items, struct error *error)
{
    for (int i = 0; i < model_count(model, kind); i++)
        items[i] = NULL;
    if (!map)
        return 0;
    if (map->kind != NODE_MAP) {
        error_cause(error, "'%s' must map %s names to values", field_name(map), kind_names[kind]);
        error_remedy(error, "write {%s: VALUE, ...}",
                     model_count(model, kind) ? model->signals[model->first[kind]].name : "NAME");
        return node_blame(map, error);
    }
    for (int i = 0; i < map->count; i++) {
        int index = model_find(model, kind, map->items[i]->key, error);
        if (index < 0)
            return field_blame_key(map->items[i], error);
        items[index] = map->items[i];
    }
    return 0;
}

int model_values(const struct model *model, enum kind kind, const struct node *map, double min,
                 double max, double *values, struct error *error)
{
    const struct node *items[MAX_PARAMETERS];
    TRY(model_index(model, kind, map, items, error));
    for (int i = 0; i < model_count(model, kind); i++)
        TRY(field_number(model, items[i], min, max, &values[i], error));
    return 0;
}

int model_target(const struct model *model, const struct node *map, double *state, uint64_t *named,
                 struct error *error)
{
    zero_values(state, model->state_count);
    TRY(model_values(model, KIND_STATE, map, ANY_NUMBER, state, error));
    *named = 0;
    for (int i = 0; i < model->state_count; i++)
        *named |= (uint64_t)(node_find(map, model->states[i].name) != NULL) << i;
    return 0;
}

json_t *model_describe(const struct model *model, enum kind kind, const double *values)
{
    json_t *object = json_object();
    for (int i = 0; i < model_count(model, kind); i++)
        json_object_set_new(object, model->signals[model->first[kind] + i].name,
                            isfinite(values[i]) ? json_real(values[i] + 0.0) : json_null());
    return object;
}
