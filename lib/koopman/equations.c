#include "lib/koopman/equations.h"

#include <strings.h>

#include "lib/config/fields.h"
#include "lib/koopman/koopman.h"
#include "lib/math/matrix.h"

#define QUADRATURE_REACH 60 /* points on each side of the middle */
#define QUADRATURE_STEP 0.5
#define TOLERANCE 1e-6

/* Gives a mapping a key that it lacks. */
static int supply(struct node *map, const char *key, const char *text, struct error *error)
{
    if (node_get(map, key) || !text[0])
        return 0;
    return node_put(map, key, node_new(NODE_TEXT, &map->origin, text), error);
}

static int supply_number(struct node *map, const char *key, double value, struct error *error)
{
    char text[32];
    snprintf(text, sizeof text, "%.17g", value);
    return supply(map, key, text, error);
}

/* An input stays within what the logs tried, and can always go to zero. */
static int declare(struct node *item, const struct koopman_signal *signal, bool is_input,
                   struct error *error)
{
    const struct node *unit = node_get(item, "unit");
    if (unit && unit->text && signal->unit[0] && strcmp(unit->text, signal->unit) != 0)
        return REFUSE(error, unit, "nothing is converted", "'%s' was fitted in '%s'", signal->name,
                      signal->unit);
    TRY(supply(item, "unit", signal->unit, error));
    if (!is_input)
        return supply(item, "periodic",
                      signal->periodic && !node_get(item, "saturate") ? "true" : "", error);
    TRY(supply_number(item, "min", lesser(signal->low, 0), error));
    return supply_number(item, "max", greater(signal->high, 0), error);
}

/* The model's signals in its own order, each with what the rig says of it. */
static int declare_all(struct node *block, const struct koopman *model, bool inputs,
                       struct error *error)
{
    const char *key = inputs ? "inputs" : "states";
    const struct node *given = node_get(block, key);
    const struct koopman_signal *signals =
        model->signals.all + (inputs ? model->signals.state_count : 0);
    CLEANUP(node_free_at_exit) struct node *map = node_new(NODE_MAP, &block->origin, NULL);
    if (!map)
        return FAIL_MEMORY(error);
    TRY(field_expect(given, NODE_MAP, error));
    for (int i = 0; i < (inputs ? model->signals.input_count : model->signals.state_count); i++) {
        const struct node *own = node_find(given, signals[i].name);
        if (own && own->kind == NODE_EMPTY)
            own = NULL;
        TRY(field_expect(own, NODE_MAP, error));
        TRY(node_put(map, signals[i].name,
                     own ? node_copy(own) : node_new(NODE_MAP, &block->origin, NULL), error));
        TRY(declare(node_find(map, signals[i].name), &signals[i], inputs, error));
    }
    for (int i = 0; given && i < given->count; i++)
        if (!node_find(map, given->items[i]->key))
            return REFUSE(error, given->items[i], "use the names that it was fitted with",
                          "'%.64s' is not among the fitted model's %s", given->items[i]->key, key);
    return node_put(block, given ? given->key : key, TAKE(map), error);
}

/* For a step x+ = F(x, u) with the Jacobian A at the middle of the data, the matrix M with which
 *     x' = M (F(x, u) - x)
 * takes the same step, exactly if F is linear: M T = log(A) / (A - I), which is the integral of
 * ((1 - s) I + s A)^-1 over s from 0 to 1. False if a mode alternates, as no flow's does. */
static bool find_flow(struct koopman *model, double *flow, struct arena arena)
{
    int n = model->signals.state_count;
    int m = model->signals.input_count;
    double *a = arena_take(&arena, n * n);
    double *b = arena_take(&arena, n * m);
    double *blend = arena_take(&arena, n * n);
    double *other = arena_take(&arena, n * n);
    double state[MAX_STATES];
    double input[MAX_INPUTS];
    koopman_middle(model, state, input);
    koopman_linearise(model, state, input, a, b, other);
    zero_values(flow, n * n);
    for (int k = -QUADRATURE_REACH; k <= QUADRATURE_REACH; k++) {
        double s = 1 / (1 + exp(-k * QUADRATURE_STEP));
        double rest = 1 / (1 + exp(k * QUADRATURE_STEP));
        matrix_identity(other, n);
        for (int i = 0; i < n * n; i++)
            blend[i] = rest * other[i] + s * a[i];
        if (!matrix_solve(blend, other, n, n))
            return false;
        for (int i = 0; i < n * n; i++)
            flow[i] += QUADRATURE_STEP * s * rest * other[i] / model->signals.period;
    }

    matrix_multiply(blend, flow, a, n, n, n);
    for (int i = 0; i < n * n; i++)
        blend[i] -= flow[i];
    matrix_discretise(other, arena_take(&arena, n * m), blend, b, n, m, model->signals.period,
                      arena);
    for (int i = 0; i < n * n; i++)
        other[i] -= a[i];
    return matrix_largest(other, n * n) <= TOLERANCE * matrix_largest(a, n * n);
}

/* One row of M (F - x) as text, or zero if there is no M. */
static char *write_rate(const struct koopman *model, const double *row)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    fputs("0", stream);
    for (int j = 0; row && j < model->width; j++) {
        char room[KOOPMAN_LABEL_SIZE];
        double weight = 0;
        for (int i = 0; i < model->signals.state_count; i++)
            weight += row[i] * (model->weights[i * model->width + j] - (i == j));
        if (weight != 0)
            fprintf(stream, " + %.17g*(%s)", weight, koopman_label(model, j, room));
    }
    fclose(stream);
    return text;
}

static int write_dynamics(struct node *block, struct koopman *model, struct error *error)
{
    int n = model->signals.state_count;
    bool sampled = false;
    TRY(field_flag(node_get(block, "sampled"), &sampled, error));
    CLEANUP(arena_close) struct arena arena = arena_new(n + model->signals.input_count);
    if (!arena.next)
        return FAIL_MEMORY(error);
    struct arena scratch = arena;
    double *flow = arena_take(&scratch, n * n);
    sampled = sampled || model->delays > 1 || !find_flow(model, flow, scratch);
    const struct node *given = node_get(block, "sampled");
    TRY(node_put(block, given ? given->key : "sampled",
                 node_new(NODE_TEXT, &block->origin, sampled ? "true" : "false"), error));
    TRY(node_put(block, "dynamics", node_new(NODE_MAP, &block->origin, NULL), error));
    for (int i = 0; i < n; i++) {
        CLEANUP(free_at_exit) char *text = write_rate(model, sampled ? NULL : flow + i * n);
        if (!text)
            return FAIL_MEMORY(error);
        TRY(supply(node_get(block, "dynamics"), model->signals.all[i].name, text, error));
    }
    return 0;
}

static int expand(struct node *block, const struct node *file, struct error *error)
{
    CLEANUP(free_at_exit) char *path = NULL;
    CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
    TRY(field_keys(block, "fitted sampled states inputs parameters define sensors", error));
    TRY(field_path(file, &path, error));
    if (koopman_load(path, &model, error) < 0)
        return node_blame(file, error);
    if (model->signals.under_dob)
        return REFUSE(error, file, "fit it on the applied inputs",
                      "%s describes a plant under a disturbance observer, not the plant itself",
                      path);
    TRY(declare_all(block, model, false, error));
    TRY(declare_all(block, model, true, error));
    return write_dynamics(block, model, error);
}

static int check_parts(const struct node *document, const struct node *block, struct error *error)
{
    bool sampled = false;
    TRY(field_flag(node_get(block, "sampled"), &sampled, error));
    const struct node *safety = node_get(document, "safety");
    const struct node *kind = node_get(safety, "filter");
    bool filtered = !field_is_off(safety) && (!kind || !field_is_off(kind));
    if (filtered && (!kind || !kind->text || strcasecmp(kind->text, "robust") == 0))
        return REFUSE(
            error, safety, "write the equations, or add 'filter: off' to count violations",
            "the robust filter needs a bound on the model's error, and a fitted model has "
            "none");
    const struct node *parts[] = {filtered ? safety : NULL, node_get(document, "dob"),
                                  node_get(document, "train"), node_get(block, "sensors")};
    for (int i = 0; sampled && i < LENGTH(parts); i++)
        if (parts[i] && !field_is_off(parts[i]))
            return REFUSE(error, parts[i], SAMPLED_REMEDY, "'%s' " SAMPLED_CAUSE, parts[i]->key);
    return 0;
}

int equations_from_fitted(struct node *document, struct error *error)
{
    struct node *block = node_get(document, "model");
    const struct node *file = node_get(block, "fitted");
    if (!file)
        return node_get(block, "sampled") ? REFUSE(error, node_get(block, "sampled"), "remove it",
                                                   "only a fitted model can be 'sampled'")
                                          : 0;
    /* A running or recorded rig has been through this before. */
    if (!node_get(block, "dynamics") || !node_get(block, "sampled"))
        TRY(expand(block, file, error));
    return check_parts(document, block, error);
}
