/* Reads typed values from nodes, with errors that give the place, the cause and the remedy.
 *
 * All [setup]. A NULL node is an absent one: the value keeps its default and the call succeeds. */
#pragma once

#include <float.h>

#include "lib/config/node.h"

struct model;

/* Bounds for field_number(). */
#define ANY_NUMBER -DBL_MAX, DBL_MAX /* NOLINT(bugprone-macro-parentheses) */
#define NOT_NEGATIVE 0, DBL_MAX
#define POSITIVE DBL_MIN, DBL_MAX

/* The node's key, for messages. */
const char *field_name(const struct node *node);

int field_expect(const struct node *node, enum node_kind kind, struct error *error);

/* Checks that the node is a mapping (or empty) with no key outside the space-separated `known`. */
int field_keys(const struct node *map, const char *known, struct error *error);

/* Places an error about an item's key, and says so if a space is missing after a colon. */
int field_blame_key(const struct node *item, struct error *error);

/* An item that must be there. `example` shows a value for it. */
int field_require(const struct node *map, const char *key, const char *example,
                  const struct node **item, struct error *error);

/* A finite number in [min, max]. It may be an expression such as pi/2 and, if `model` is not NULL,
 * use the nominal values of its parameters. */
int field_number(const struct model *model, const struct node *node, double min, double max,
                 double *value, struct error *error);

int field_whole(const struct node *node, int min, int max, int *value, struct error *error);

/* [LOW, HIGH], with LOW <= HIGH. */
int field_range(const struct model *model, const struct node *node, double *low, double *high,
                struct error *error);

/* One of the space-separated `words`, in any letter case: its position among them. */
int field_choice(const struct node *node, const char *words, int *choice, struct error *error);

int field_flag(const struct node *node, bool *flag, struct error *error);

/* Whether the node is absent or says off, false, no or none. */
bool field_is_off(const struct node *node);

/* A path, from the place where it was written, and within the node's fence. The caller frees it. */
int field_path(const struct node *node, char **path, struct error *error);

/* A rate in Hz, as the whole number of ticks of a loop at `loop_rate` in each of its periods. */
int field_divisor(const struct node *node, double loop_rate, int *divisor, struct error *error);
