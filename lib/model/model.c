/* Reads a model's equations and compiles its tapes. */
#include "lib/model/model.h"

#include "lib/config/fields.h"
#include "lib/model/hash.h"
#include "lib/model/names.h"
#include "lib/model/signals.h"

#define DEFAULT_STEP 0.01 /* s; the rig shortens it for fast dynamics */

static int read_definitions(struct names *names, const struct node *map, struct error *error)
{
    TRY(field_expect(map, NODE_MAP, error));
    names->definitions = map;
    for (int i = 0; map && i < map->count; i++)
        TRY(signals_check_name(names->model, map->items[i], error));
    for (int i = 0; map && i < map->count; i++) {
        int term;
        TRY(names->scope.lookup(&names->scope, map->items[i]->key, &term, error));
    }
    return 0;
}

/* The tape of the derivatives of `roots` by the variables of the kinds `first` to `last`. */
static int compile_jacobian(const struct names *names, const int *roots, int count, enum kind first,
                            enum kind last, struct tape **tape, struct error *error)
{
    const int *starts = names->model->first;
    int columns = starts[last + 1] - starts[first];
    CLEANUP(free_at_exit) int *terms = calloc(count * columns + 1, sizeof *terms);
    if (!terms)
        return FAIL_MEMORY(error);
    graph_differentiate(names->scope.graph, roots, count, starts[first], columns, terms);
    return names_tape(names, terms, count * columns, tape, error);
}

/* Refuses equations that fail wherever the state is. */
static int check_constants(const struct model *model, const struct node *map, struct error *error)
{
    const struct tape *tape = model->dynamics;
    CLEANUP(free_at_exit) double *slots = model_slots(model, tape, NULL);
    if (!slots)
        return FAIL_MEMORY(error);
    if (!all_finite(slots, tape->body_length > 0 ? tape->body->result : tape->slot_count))
        return REFUSE(error, map, "look for a division by zero, or a root or log of a negative",
                      "with these parameters the dynamics are NaN or infinite");
    return 0;
}

/* A product takes a quarter of the time of a quotient, and the prologue finds the reciprocal. */
static int invert_fixed_divisor(struct graph *graph, int index, int a, int b, void *unused)
{
    (void)unused;
    const struct term *terms = graph->terms;
    if (terms[index].operation != OP_DIVIDE || terms[b].uses & ~USES_PARAMETERS ||
        !(terms[a].uses & ~USES_PARAMETERS))
        return -1;
    return graph_binary(graph, OP_MULTIPLY, a, graph_binary(graph, OP_DIVIDE, TERM_ONE, b));
}

static int read_dynamics(struct model *model, struct names *names, const struct node *node,
                         struct error *error)
{
    const struct node *map;
    const struct node *equations[MAX_STATES];
    int *roots = model->equations;
    int count = model->state_count;
    TRY(field_require(node, "dynamics", "{x: v, v: force/mass}", &map, error));
    TRY(model_index(model, KIND_STATE, map, equations, error));
    for (int i = 0; i < count; i++) {
        if (!equations[i])
            return REFUSE(error, map, "give the time derivative of every state",
                          "'dynamics' has no equation for '%s'", model->states[i].name);
        TRY(names_parse(names, equations[i], USES_STATES | USES_INPUTS | USES_DISTURBANCES,
                        &roots[i], error));
    }
    CLEANUP(tape_free_at_exit) struct tape *as_written = NULL;
    if (names_tape(names, roots, count, &as_written, error) < 0)
        return node_blame(map, error);
    TRY(model_compute_hash(model, as_written, error));

    graph_rewrite(model->graph, roots, count, invert_fixed_divisor, NULL);
    if (names_tape(names, roots, count, &model->dynamics, error) < 0 ||
        compile_jacobian(names, roots, count, KIND_STATE, KIND_DISTURBANCE, &model->jacobian,
                         error) < 0 ||
        compile_jacobian(names, roots, count, KIND_INPUT, KIND_INPUT, &model->input_jacobian,
                         error) < 0)
        return node_blame(map, error);

    return check_constants(model, map, error);
}

static int read_measurements(struct model *model, struct names *names, struct error *error)
{
    int roots[MAX_SENSORS];
    for (int i = 0; i < model->sensor_count; i++) {
        struct signal *sensor = &model->sensors[i];
        const struct node *measures = node_get(sensor->node, "measures");
        const json_t *namesake = json_object_get(model->terms, sensor->name);
        roots[i] = (int)json_integer_value(namesake);
        if (!measures && model->graph->terms[roots[i]].uses != USES_STATES)
            TRY(field_require(sensor->node, "measures", model->states[0].name, &measures, error));
        if (measures)
            TRY(names_parse(names, measures, USES_STATES, &roots[i], error));

        const struct term *term = &model->graph->terms[roots[i]];
        sensor->state = term->operation == OP_VARIABLE && term->uses == USES_STATES ? term->a : -1;
    }
    TRY(names_tape(names, roots, model->sensor_count, &model->measurements, error));
    return compile_jacobian(names, roots, model->sensor_count, KIND_STATE, KIND_STATE,
                            &model->sensor_jacobian, error);
}

static int read_integrator(struct model *model, const struct node *node, struct error *error)
{
    const struct node *integrator = node_get(node, "integrator");
    int method = INTEGRATOR_RK4;
    model->step = DEFAULT_STEP;
    TRY(field_keys(integrator, "method step", error));
    TRY(field_choice(node_get(integrator, "method"), "rk4 euler", &method, error));
    TRY(field_number(model, node_get(integrator, "step"), POSITIVE, &model->step, error));
    model->integrator = method;
    return 0;
}

int model_read(const struct node *node, struct model **result, struct error *error)
{
    TRY(field_expect(node, NODE_MAP, error));
    TRY(field_keys(node,
                   "parameters states inputs disturbances sensors define dynamics delay integrator "
                   "fitted sampled",
                   error));
    CLEANUP(model_free_at_exit) struct model *model = calloc(1, sizeof *model);
    if (!model || !(model->graph = graph_new()) || !(model->terms = json_object()))
        return FAIL_MEMORY(error);
    TRY(signals_read(model, node, error));
    TRY(field_flag(node_get(node, "sampled"), &model->sampled, error));

    struct names names = names_of(model, model->graph);
    TRY(read_definitions(&names, node_get(node, "define"), error));
    TRY(read_dynamics(model, &names, node, error));
    TRY(read_measurements(model, &names, error));
    TRY(read_integrator(model, node, error));
    *result = TAKE(model);
    return 0;
}

int model_sensitivity(const struct model *model, struct tape **tape, struct error *error)
{
    CLEANUP(graph_free_at_exit) struct graph *graph = graph_copy(model->graph);
    if (!graph)
        return FAIL_MEMORY(error);
    struct names names = names_of(model, graph);
    return compile_jacobian(&names, model->equations, model->state_count, KIND_PARAMETER,
                            KIND_PARAMETER, tape, error);
}

void model_free(struct model *model)
{
    if (!model)
        return;
    tape_free(model->dynamics);
    tape_free(model->jacobian);
    tape_free(model->input_jacobian);
    tape_free(model->measurements);
    tape_free(model->sensor_jacobian);
    json_decref(model->terms);
    graph_free(model->graph);
    free(model->signals);
    free(model);
}
