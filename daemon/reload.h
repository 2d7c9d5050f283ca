/* A reload: each loop rereads its rig in its turn among its swaps, and the outcomes are gathered.
 * All [setup], on the main thread. */
#pragma once

#include "daemon/client.h"

struct reload;

/* `only` is NULL for all loops. `client`, which may be NULL, is answered when all have finished. */
int reload_start(struct daemon *daemon, struct loop *only, struct client *client,
                 struct error *error);

/* Once from each loop: with the names of what it applied, or with a failure. */
void reload_report(struct reload *reload, const struct loop *loop, json_t *applied, int result,
                   const struct error *error);
