/* A path in a plane, of any length. Its points are rounded to a grid, which coarsens as the path
 * grows, and a stroke that has been drawn is not kept again. No excursion is lost. All [setup]. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"
#include "lib/plot/figure.h"

struct path;

struct path_style {
    bool same_scale; /* on both axes */
    /* Shades where it is true. May be NULL. */
    bool (*is_forbidden)(void *context, struct point point);
    void *context;
};

/* NULL if memory is short. */
struct path *path_new(void);
void path_free(struct path *path);
DEFINE_CLEANUP(struct path *, path_free)

/* A point that is not finite leaves a gap. */
void path_add(struct path *path, struct point point);

int path_draw(const struct path *path, const struct figure *figure, const struct path_style *style,
              struct error *error);
