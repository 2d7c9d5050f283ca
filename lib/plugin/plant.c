#include "lib/plugin/plant.h"

int plant_new(const struct rig *rig, uint64_t seed, struct plant **result, struct error *error)
{
    const struct node *block = rig_block(rig, "plant");
    CLEANUP(plugin_file_close) struct plugin_file file = {.fd = -1};
    TRY(plugin_file_open(block, &file, error));
    CLEANUP(plant_free_at_exit) struct plant *plant = calloc(1, sizeof *plant);
    if (!plant)
        return FAIL_MEMORY(error);
    if (plugin_load(&file, &plant->plugin, error) < 0)
        return node_blame(block, error);
    const char *name = plant->plugin.entry->name;
    plant->calls = plant->plugin.entry->plant;
    if (!plant->calls)
        return REFUSE(error, block, "name it under 'controller:'",
                      "'%s' is a controller, not a plant", name);

    TRY(host_open(&plant->host, rig, block, "plugin stale_ticks", 1, seed, error));
    int created = plant->calls->create(&plant->host.public, &plant->instance);
    plant->created = created == 0;
    TRY(host_conclude(&plant->host, name, created, error));
    *result = TAKE(plant);
    return 0;
}

int plant_open(struct plant *plant, struct error *error)
{
    int result = plant->calls->open ? plant->calls->open(plant->instance) : 0;
    plant->opened = result == 0;
    /* The settings have passed, so a failure here is the device's and not bad input. */
    return host_conclude(&plant->host, plant->plugin.entry->name, result, error) < 0 ? -EIO : 0;
}

void plant_free(struct plant *plant)
{
    if (!plant)
        return;
    if (plant->opened && plant->calls->safe)
        plant->calls->safe(plant->instance);
    if (plant->created && plant->calls->destroy)
        plant->calls->destroy(plant->instance);
    host_close(&plant->host);
    plugin_unload(&plant->plugin);
    free(plant);
}
