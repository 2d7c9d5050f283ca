/* A controller plugin, loaded into this process. The daemon, a worker and `ctrlctl sim` all host
 * controllers through this. */
#pragma once

#include "lib/chain/call.h"
#include "lib/plugin/host.h"
#include "lib/plugin/loader.h"

#define CONTROLLER_MAX_MEMORY (1 << 20)

enum isolation {
    ISOLATION_WORKER,
    ISOLATION_INLINE,
};

struct controller {
    struct plugin plugin; /* plugin.entry->name is its name */
    struct host host;     /* host.report is what it derived */
    void *instance;
    bool created;
    size_t memory_size;
    struct controller_timing timing;
};

/* [setup] Reads `isolation` from a controller's block. */
int controller_isolation(const struct node *block, enum isolation *isolation, struct error *error);

/* [setup] Loads `file` and creates an instance from `block`, which it copies. */
int controller_new(const struct rig *rig, const struct node *block, const struct plugin_file *file,
                   struct controller **result, struct error *error);

/* [setup] The same, for the rig's own `controller:` block and the file that it names. */
int controller_of_rig(const struct rig *rig, struct controller **controller, struct error *error);

void controller_free(struct controller *controller);
DEFINE_CLEANUP(struct controller *, controller_free)

/* [setup] Zeroed memory for controller_run(), which the caller frees. */
void *controller_memory(const struct controller *controller);

/* [rt] One step. `memory` has `memory_size` bytes, aligned to 64. */
void controller_run(const struct controller *controller, void *memory,
                    const struct controller_call *call, struct controller_result *result);

/* [setup] Runs a few steps with no authority from `situation`, which spoils `memory`.
 * Fails if one returns an error or an input that is not finite. */
int controller_rehearse(const struct controller *controller, void *memory,
                        const struct controller_call *situation, struct error *error);
