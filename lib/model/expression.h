/* The parser of the equation language: text into terms of a graph. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/suggest.h"
#include "lib/model/graph.h"

#define EXPRESSION_MAX_DEPTH 200
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct scope {
    struct graph *graph;
    /* Gives the term for a name, or an error. NULL if there are no names. */
    int (*lookup)(struct scope *scope, const char *name, int *term, struct error *error);
    int depth; /* of nesting; it carries through a lookup that parses in its turn */
};

/* [setup] The error has no place: the caller knows it. */
int expression_parse(struct scope *scope, const char *text, int *term, struct error *error);

/* [setup] Parses `a <= b`, `a >= b` or `a <= b <= c` (also < and >) into a term that is at most
 * zero where the inequality holds. */
int expression_parse_inequality(struct scope *scope, const char *text, int *term,
                                struct error *error);

/* [setup] Whether the language keeps this name for itself. */
bool expression_reserves(const char *name);
