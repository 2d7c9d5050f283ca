/* All that it takes to make a controller again: its block, and the private copy of its plugin. The
 * requests that swap controllers differ only in how they come by one. All [setup]. */
#pragma once

#include "lib/plugin/controller.h"

struct recipe {
    struct node *block;
    struct plugin_file file; /* `fd` is -1 until the plugin has been copied */
    enum isolation isolation;
    bool from_rig;   /* it is the rig's own controller, perhaps tuned */
    json_t *summary; /* {DOTTED_KEY: text}, cut short if the block is large; NULL at first */
};

/* From the rig's own `controller:`. */
int recipe_of_rig(const struct rig *rig, struct recipe **recipe, struct error *error);

/* From a `load` request. `isolation` applies unless the request gives one. `fence`, here and below,
 * is for the values that the request brings; see struct node. */
int recipe_of_load(const json_t *request, const char *fence, enum isolation isolation,
                   struct recipe **recipe, struct error *error);

/* `base` with the changes of a `tune` request; NULL if none is the controller's. `*bandwidth` is
 * set if the request gives dob.bandwidth. */
int recipe_of_tune(const json_t *request, const char *fence, const struct rig *rig,
                   const struct recipe *base, struct recipe **result, double *bandwidth,
                   struct error *error);

int recipe_copy(const struct recipe *base, struct recipe **result, struct error *error);

/* The part that may be slow: copies the plugin if there is no copy yet, and makes the summary. */
int recipe_complete(struct recipe *recipe, struct error *error);

void recipe_free(struct recipe *recipe);
DEFINE_CLEANUP(struct recipe *, recipe_free)

static inline const char *isolation_name(enum isolation isolation)
{
    return isolation == ISOLATION_INLINE ? "inline" : "worker";
}
