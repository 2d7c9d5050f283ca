/* A heat map: a value over a grid of two others. All [setup]. */
#pragma once

#include "lib/base/macros.h"
#include "lib/plot/figure.h"

#define HEAT_MAX_SIDE 512 /* distinct values of x, and of y */

struct heat;

/* NULL if memory is short. */
struct heat *heat_new(void);
void heat_free(struct heat *heat);
DEFINE_CLEANUP(struct heat *, heat_free)

/* Cells come in any order, and need not be evenly spaced. A cell that is given several values shows
 * their mean; one with none, or with NaN or infinity among them, is grey. */
int heat_add(struct heat *heat, double x, double y, double z, struct error *error);

int heat_draw(const struct heat *heat, const struct figure *figure, const char *z_label,
              struct error *error);
