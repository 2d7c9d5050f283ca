/* Writes a tree of settings as YAML that reads back as the same tree. */
#pragma once

#include "lib/config/node.h"

/* [setup] The caller frees the text. NULL if memory runs out. */
char *emit_yaml(const struct node *node);
