/* A legend of one row, packed: gnuplot's gives each entry the room of the longest. For lib/plot
 * alone. All [setup]. */
#pragma once

#include "lib/plot/script.h"

#define LEGEND_HEIGHT 22
#define LEGEND_MAX_ENTRIES 16

/* It goes with the next plot. */
struct legend {
    struct script *script;
    struct point next; /* the left end of the next entry, at half its height */
    int count;
    const char *labels[LEGEND_MAX_ENTRIES];
};

/* Each adds an entry, unless the label is NULL or is there already. `style` is gnuplot's. */
void legend_line(struct legend *legend, const char *label, const char *style);
void legend_patch(struct legend *legend, const char *label, const char *colour);
