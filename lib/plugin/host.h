/* The host's side of struct ctrld_host: a plugin's view of the rig and of its own settings. */
#pragma once

#include <ctrld/plugin.h>

#include "lib/config/rig.h"

struct host {
    struct ctrld_host public;
    const struct rig *rig;
    struct node *block;   /* a copy of the plugin's block */
    const char *own_keys; /* those in it that are for ctrld, separated by spaces */
    struct error error;   /* why the load fails, if it has a cause */
    json_t *report;       /* an object of what the plugin derived, for `ctrlctl check` */
    int divisor;          /* ticks in each of the plugin's periods */
    json_t *asked;        /* the dotted keys that the plugin has read, with the paths it got */
    bool keys_checked;
    struct ctrld_signal *signals;
    /* [setup] A simulated plant may set both, for scenarios. It advances to `tick`, and then adds
     * {STATE: jump} to its state, or takes new parameters and disturbances. */
    int (*kick)(void *instance, int64_t tick, const struct node *jumps, struct error *error);
    int (*change)(void *instance, int64_t tick, const struct node *block, struct error *error);
};

/* [setup] The host must not move afterwards, and `rig` must outlive it. */
int host_open(struct host *host, const struct rig *rig, const struct node *block,
              const char *own_keys, int divisor, uint64_t seed, struct error *error);

/* [setup] Accepts a zeroed host. */
void host_close(struct host *host);

/* [setup] Judges what a plugin's create() or open() returned, and refuses keys it never read. */
int host_conclude(struct host *host, const char *plugin, int result, struct error *error);

/* [setup] For ctrld's own plugins, which read `block` with lib/ and report through `error`: the
 * host behind the public struct. */
static inline struct host *host_of(const struct ctrld_host *public)
{
    return public->internal;
}

/* [setup] For the same: checks that the block has no key beyond the space-separated `keys`. */
int host_check_keys(struct host *host, const char *keys);
