#include "lib/model/graph.h"

#include <stdint.h>

static int *table_entry(const struct graph *graph, const struct term *term)
{
    uint64_t hash;
    memcpy(&hash, &term->value, sizeof hash);
    hash = (hash ^ (hash >> 32) ^ term->operation) * 0x9e3779b97f4a7c15;
    hash = (hash + term->a) * 0x9e3779b97f4a7c15;
    hash = (hash + term->b) * 0x9e3779b97f4a7c15;
    for (hash >>= 32;; hash++) {
        int *entry = &graph->table[hash & (2 * graph->capacity - 1)];
        if (!*entry)
            return entry;
        const struct term *other = &graph->terms[*entry - 1];
        if (other->operation == term->operation && other->a == term->a && other->b == term->b &&
            other->value == term->value)
            return entry;
    }
}

/* `capacity` is a power of two. */
static bool reserve(struct graph *graph, int capacity)
{
    struct term *terms = reallocarray(graph->terms, capacity, sizeof *terms);
    if (terms)
        graph->terms = terms;
    int *table = terms ? calloc(2 * capacity, sizeof *table) : NULL;
    if (!table)
        return false;
    free(graph->table);
    graph->table = table;
    graph->capacity = capacity;
    for (int i = 0; i < graph->count; i++)
        *table_entry(graph, &terms[i]) = i + 1;
    return true;
}

static int intern(struct graph *graph, struct term term)
{
    if (graph->count >= GRAPH_MAX_TERMS ||
        (graph->count == graph->capacity && !reserve(graph, 2 * graph->capacity))) {
        graph->full = true;
        return TERM_ZERO;
    }
    int *entry = table_entry(graph, &term);
    if (!*entry) {
        graph->terms[graph->count++] = term;
        *entry = graph->count;
    }
    return *entry - 1;
}

struct graph *graph_new(void)
{
    CLEANUP(graph_free_at_exit) struct graph *graph = calloc(1, sizeof *graph);
    if (!graph || !reserve(graph, 32))
        return NULL;
    graph_constant(graph, 0);
    graph_constant(graph, 1);
    return TAKE(graph);
}

struct graph *graph_copy(const struct graph *graph)
{
    CLEANUP(graph_free_at_exit) struct graph *copy = calloc(1, sizeof *copy);
    if (!copy || !reserve(copy, graph->capacity))
        return NULL;
    memcpy(copy->terms, graph->terms, graph->count * sizeof *graph->terms);
    memcpy(copy->table, graph->table, 2 * graph->capacity * sizeof *graph->table);
    copy->count = graph->count;
    return TAKE(copy);
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    free(graph->terms);
    free(graph->table);
    free(graph);
}

int graph_constant(struct graph *graph, double value)
{
    return intern(graph, (struct term){.operation = OP_CONSTANT, .value = value == 0 ? 0 : value});
}

int graph_variable(struct graph *graph, int index, unsigned kind)
{
    return intern(graph, (struct term){.operation = OP_VARIABLE, .a = index, .uses = kind});
}

/* Only exact simplifications are made, so that intervals enclose the equations as written. */

int graph_unary(struct graph *graph, enum operation operation, int a)
{
    const struct term operand = graph->terms[a];
    if (operation == OP_NEGATE && operand.operation == OP_CONSTANT)
        return graph_constant(graph, -operand.value);
    if (operation == OP_NEGATE && operand.operation == OP_NEGATE)
        return operand.a;
    return intern(graph, (struct term){operation, a, a, operand.uses, 0});
}

static int whole_power(struct graph *graph, int base, int exponent)
{
    if (exponent < 0)
        return graph_binary(graph, OP_DIVIDE, TERM_ONE, whole_power(graph, base, -exponent));
    if (exponent <= 1)
        return exponent == 1 ? base : TERM_ONE;
    int even = graph_unary(graph, OP_SQUARE, whole_power(graph, base, exponent / 2));
    return exponent % 2 ? graph_binary(graph, OP_MULTIPLY, even, base) : even;
}

/* A simpler term for the operation, or -1. Commuting operands are in ascending order. */
static int simplify(struct graph *graph, enum operation operation, int a, int b)
{
    const struct term second = graph->terms[b];
    switch (operation) {
    case OP_ADD:
        return a == TERM_ZERO ? b : -1;
    case OP_SUBTRACT:
        return b == TERM_ZERO ? a : a == TERM_ZERO ? graph_unary(graph, OP_NEGATE, b) : -1;
    case OP_MULTIPLY:
        if (a == TERM_ZERO || a == TERM_ONE)
            return a == TERM_ZERO ? a : b;
        return a == b ? graph_unary(graph, OP_SQUARE, a) : -1;
    case OP_DIVIDE:
        return b == TERM_ONE || (a == TERM_ZERO && b != TERM_ZERO) ? a : -1;
    case OP_POWER:
        if (second.operation != OP_CONSTANT)
            return -1;
        if (second.value == rint(second.value) && fabs(second.value) <= 1024)
            return whole_power(graph, a, (int)second.value);
        return second.value == 0.5 ? graph_unary(graph, OP_SQRT, a) : -1;
    default:
        return -1;
    }
}

int graph_binary(struct graph *graph, enum operation operation, int a, int b)
{
    if ((operation == OP_ADD || operation == OP_MULTIPLY) && a > b)
        return graph_binary(graph, operation, b, a);
    int simpler = simplify(graph, operation, a, b);
    if (simpler >= 0)
        return simpler;
    unsigned uses = graph->terms[a].uses | graph->terms[b].uses;
    return intern(graph, (struct term){operation, a, b, uses, 0});
}

bool *graph_reach(const struct graph *graph, const int *roots, int root_count)
{
    bool *reached = calloc(graph->count, sizeof *reached);
    if (!reached)
        return NULL;
    for (int i = 0; i < root_count; i++)
        reached[roots[i]] = true;
    for (int i = graph->count - 1; i >= 0; i--) {
        const struct term *term = &graph->terms[i];
        if (reached[i] && term->operation < OP_CONSTANT)
            reached[term->a] = reached[term->b] = true;
    }
    return reached;
}

void graph_rewrite(struct graph *graph, int *roots, int root_count, graph_rule *rule, void *context)
{
    CLEANUP(free_at_exit) bool *reached = graph_reach(graph, roots, root_count);
    CLEANUP(free_at_exit) int *image = calloc(graph->count, sizeof *image);
    if (!reached || !image) {
        graph->full = true;
        return;
    }
    for (int i = 0, count = graph->count; i < count; i++) {
        const struct term term = graph->terms[i];
        image[i] = i;
        if (!reached[i] || term.operation >= OP_CONSTANT)
            continue;
        int a = image[term.a];
        int b = image[term.b];
        image[i] = rule(graph, i, a, b, context);
        if (image[i] < 0)
            image[i] = operation_is_binary(term.operation)
                           ? graph_binary(graph, term.operation, a, b)
                           : graph_unary(graph, term.operation, a);
    }
    for (int i = 0; i < root_count; i++)
        roots[i] = image[roots[i]];
}
