/* Symbolic differentiation of the expression graph. */
#include "lib/model/graph.h"

#define SUM(a, b) graph_binary(graph, OP_ADD, a, b)
#define DIFFERENCE(a, b) graph_binary(graph, OP_SUBTRACT, a, b)
#define PRODUCT(a, b) graph_binary(graph, OP_MULTIPLY, a, b)
#define QUOTIENT(a, b) graph_binary(graph, OP_DIVIDE, a, b)
#define APPLY(name, a) graph_unary(graph, OP_##name, a)

/* The derivative of y = operation(a, b), given those of its operands, da and db. */
static int chain_rule(struct graph *graph, int y, int da, int db)
{
    const struct term term = graph->terms[y];
    int a = term.a;
    int b = term.b;
    switch (term.operation) {
    case OP_NEGATE:
        return APPLY(NEGATE, da);
    case OP_SQUARE:
        return PRODUCT(SUM(a, a), da);
    case OP_SQRT:
        return QUOTIENT(da, SUM(y, y));
    case OP_ABS:
        return PRODUCT(APPLY(SIGN, a), da);
    case OP_WRAP:
        return da;
    case OP_SIN:
        return PRODUCT(APPLY(COS, a), da);
    case OP_COS:
        return APPLY(NEGATE, PRODUCT(APPLY(SIN, a), da));
    case OP_TAN:
        return PRODUCT(SUM(TERM_ONE, APPLY(SQUARE, y)), da);
    case OP_EXP:
        return PRODUCT(y, da);
    case OP_LOG:
        return QUOTIENT(da, a);
    case OP_TANH:
        return PRODUCT(DIFFERENCE(TERM_ONE, APPLY(SQUARE, y)), da);
    case OP_ADD:
        return SUM(da, db);
    case OP_SUBTRACT:
        return DIFFERENCE(da, db);
    case OP_MULTIPLY: {
        int first = PRODUCT(da, b);
        return SUM(first, PRODUCT(a, db));
    }
    case OP_DIVIDE:
        return QUOTIENT(DIFFERENCE(da, PRODUCT(y, db)), b);
    case OP_POWER: {
        int by_base = PRODUCT(b, graph_binary(graph, OP_POWER, a, DIFFERENCE(b, TERM_ONE)));
        int first = PRODUCT(by_base, da);
        return SUM(first, PRODUCT(PRODUCT(y, APPLY(LOG, a)), db));
    }
    case OP_ATAN2:
        return QUOTIENT(DIFFERENCE(PRODUCT(b, da), PRODUCT(a, db)),
                        SUM(APPLY(SQUARE, a), APPLY(SQUARE, b)));
    case OP_MIN:
        return SUM(db, PRODUCT(APPLY(STEP, DIFFERENCE(b, a)), DIFFERENCE(da, db)));
    case OP_MAX:
        return SUM(db, PRODUCT(APPLY(STEP, DIFFERENCE(a, b)), DIFFERENCE(da, db)));
    default:
        return TERM_ZERO;
    }
}

void graph_differentiate(struct graph *graph, const int *roots, int root_count, int first_variable,
                         int variable_count, int *jacobian)
{
    int count = graph->count;
    CLEANUP(free_at_exit) bool *reached = graph_reach(graph, roots, root_count);
    CLEANUP(free_at_exit) int *derivatives = calloc(count, sizeof *derivatives);
    if (!reached || !derivatives) {
        graph->full = true;
        return;
    }
    for (int column = 0; column < variable_count && !graph->full; column++) {
        for (int i = 0; i < count; i++) {
            const struct term term = graph->terms[i];
            derivatives[i] = TERM_ZERO;
            if (term.operation == OP_VARIABLE && term.a == first_variable + column)
                derivatives[i] = TERM_ONE;
            else if (reached[i] && term.operation < OP_CONSTANT &&
                     (derivatives[term.a] != TERM_ZERO || derivatives[term.b] != TERM_ZERO))
                derivatives[i] = chain_rule(graph, i, derivatives[term.a], derivatives[term.b]);
        }
        for (int row = 0; row < root_count; row++)
            jacobian[row * variable_count + column] = derivatives[roots[row]];
    }
}
