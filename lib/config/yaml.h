/* The one reader of YAML: files, and KEY=VALUE arguments. */
#pragma once

#include <stddef.h>

#include "lib/config/node.h"

#define YAML_MAX_BYTES (4 << 20) /* of a file, and of its text with every alias expanded */
#define YAML_MAX_DEPTH 32
#define YAML_MAX_NODES 100000 /* with every alias expanded */
#define YAML_MAX_KEYS 4096    /* in one mapping */

/* [setup] `origin->line` is that of the text's first line, or 0 for an argument. */
int yaml_read_text(const char *text, size_t size, const struct origin *origin, struct node **root,
                   struct error *error);

/* [setup] */
int yaml_read_file(const char *path, struct node **root, struct error *error);

/* [setup] Replaces the node at a dotted path below a mapping with a copy of `value`. */
int yaml_replace(struct node *root, const char *path, const struct node *value,
                 struct error *error);

/* [setup] Applies "dotted.key=VALUE" to a mapping, replacing that node and making the mappings
 * that lead to it. Errors in the value will name "`label` dotted.key", and its relative paths start
 * from `directory`. On failure the tree may have gained empty mappings. */
int yaml_assign(struct node *root, const char *assignment, const char *label, const char *directory,
                struct error *error);
