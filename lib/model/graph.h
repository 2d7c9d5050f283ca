/* The expression graph: every distinct subexpression once, operands before their users. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"
#include "lib/model/operation.h"

#define GRAPH_MAX_TERMS 1000000

/* Terms are known by their index. These two are in every graph. */
enum {
    TERM_ZERO,
    TERM_ONE,
};

struct term {
    enum operation operation;
    int a;         /* the first operand, or a variable's index */
    int b;         /* the second operand; the first again if there is none */
    unsigned uses; /* the kinds of all the variables below it, as given to graph_variable() */
    double value;  /* OP_CONSTANT */
};

struct graph {
    struct term *terms;
    int count;
    int capacity;
    int *table; /* open addressing: 2 * capacity entries, each a term plus one */
    bool full;  /* a term did not fit, and TERM_ZERO stands in for it: check before use */
};

/* All [setup]. */

struct graph *graph_new(void);
struct graph *graph_copy(const struct graph *graph);
void graph_free(struct graph *graph);
DEFINE_CLEANUP(struct graph *, graph_free)

int graph_constant(struct graph *graph, double value);
int graph_variable(struct graph *graph, int index, unsigned kind);
int graph_unary(struct graph *graph, enum operation operation, int a);
int graph_binary(struct graph *graph, enum operation operation, int a, int b);

/* Flags the terms that `roots` depend on, in an array that the caller frees. */
bool *graph_reach(const struct graph *graph, const int *roots, int root_count);

/* Gives the term that replaces term `index`, whose operands have become a and b; or -1 to keep its
 * operation. */
typedef int graph_rule(struct graph *graph, int index, int a, int b, void *context);

/* Replaces `roots` by what the rule makes of them, from the variables up. */
void graph_rewrite(struct graph *graph, int *roots, int root_count, graph_rule *rule,
                   void *context);

/* Fills the row-major `jacobian` (root_count x variable_count) with the derivatives of `roots` by
 * the variables from `first_variable` on. Jumps (sign, wrap) count as nothing. */
void graph_differentiate(struct graph *graph, const int *roots, int root_count, int first_variable,
                         int variable_count, int *jacobian);
