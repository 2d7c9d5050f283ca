/* The one plugin loader. It runs a private, sealed copy of each file, so that rebuilding a plugin
 * cannot disturb a running loop and loading it again always gives the new code. */
#pragma once

#include <ctrld/plugin.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/config/node.h"

#define PLUGIN_MAX_BYTES (256 << 20)

struct plugin_file {
    int fd; /* the copy, a memfd; -1 if there is none */
    char path[PATH_MAX];
    char hash[HASH_TEXT_SIZE]; /* of the original's contents */
};

struct plugin {
    void *library;
    const struct ctrld_plugin *entry;
    char hash[HASH_TEXT_SIZE]; /* its file's */
};

/* [setup] Copies the plugin that a block's `plugin:` names: one that comes with ctrld, or a path
 * (anything with a '/' or ending in .so). Runs none of its code. */
int plugin_file_open(const struct node *block, struct plugin_file *file, struct error *error);

/* [setup] Accepts a file whose `fd` is -1. */
void plugin_file_close(struct plugin_file *file);

/* [setup] Loads the copy and checks its ABI. The file may be closed afterwards. */
int plugin_load(const struct plugin_file *file, struct plugin *result, struct error *error);

/* [setup] Accepts a zeroed plugin. */
void plugin_unload(struct plugin *plugin);
