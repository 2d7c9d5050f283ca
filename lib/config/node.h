/* A tree of settings in which every value remembers where it was written. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/base/macros.h"

enum node_kind {
    NODE_EMPTY, /* a key with nothing after it, or null */
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
};

struct origin {
    char *name;      /* a file, or the argument that gave the value */
    char *directory; /* what relative paths start from */
    int line;        /* 0 for an argument */
};

struct node {
    enum node_kind kind;
    struct origin origin;
    char *key;  /* in a map */
    char *text; /* NODE_TEXT */
    int count;
    struct node **items;
    /* NULL if the value may name any file. Else a line that says what to do about a refusal, and
     * then a line for each directory whose files it may name: a real path that ends in '/'. */
    char *fence;
};

/* All [setup]. Those that return a node return NULL when memory runs out. */

struct node *node_new(enum node_kind kind, const struct origin *origin, const char *text);
struct node *node_copy(const struct node *node);
void node_free(struct node *node);
DEFINE_CLEANUP(struct node *, node_free)

/* Appends `item` as it is (`key` NULL), or puts it in a map in place of any with the same key.
 * Takes `item`, which may be NULL for want of memory, in every case. */
int node_put(struct node *parent, const char *key, struct node *item, struct error *error);

/* The item with exactly this key, or NULL. `map` may be NULL or of another kind. */
struct node *node_find(const struct node *map, const char *key);

/* The same in any letter case, for ctrld's own keys. An empty value counts as absent. */
struct node *node_get(const struct node *map, const char *key);

/* The tree with its origins, for another process, and back. */
json_t *node_pack(const struct node *node);
struct node *node_unpack(const json_t *packed);

/* Each value as {"key": DOTTED, "value": TEXT, "origin": "FILE:LINE"}, in an array. */
json_t *node_list_values(const struct node *node);

/* Places the error at the node, unless it has a place. Returns -EINVAL. */
static inline int node_blame(const struct node *node, struct error *error)
{
    error_place(error, node->origin.name, node->origin.line);
    return -EINVAL;
}

/* Bad input at a node: `return REFUSE(error, node, "remedy", "cause %s", ...)`. */
#define REFUSE(error, node, remedy, ...)                                                           \
    (error_cause(error, __VA_ARGS__), error_remedy(error, "%s", remedy), node_blame(node, error))
