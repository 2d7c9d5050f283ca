/* A rig's plant plugin, loaded into this process. */
#pragma once

#include "lib/plugin/host.h"
#include "lib/plugin/loader.h"

struct plant {
    struct plugin plugin;
    struct host host;
    const struct ctrld_plant *calls; /* read() and write() are called directly, on `instance` */
    void *instance;
    bool created;
    bool opened;
};

/* [setup] Creates it from the rig's `plant:` block, touching no device. */
int plant_new(const struct rig *rig, uint64_t seed, struct plant **result, struct error *error);

/* [setup] Opens the device. */
int plant_open(struct plant *plant, struct error *error);

/* [setup] Leaves an open plant safe, then releases it. */
void plant_free(struct plant *plant);
DEFINE_CLEANUP(struct plant *, plant_free)
