#include "lib/plot/legend.h"

#include <string.h>

#define SAMPLE_WIDTH 22
#define LETTER_WIDTH 6.7 /* on average, in lower case */

/* Writes the label and the start of the sample's command; false if there is to be no entry. */
static bool begin(struct legend *legend, const char *label, const char *shape, double half_height)
{
    for (int i = 0; label && i < legend->count; i++)
        if (strcmp(legend->labels[i], label) == 0)
            return false;
    if (!label || legend->count == LEGEND_MAX_ENTRIES)
        return false;
    legend->labels[legend->count++] = label;

    struct script *script = legend->script;
    struct point at = legend->next;
    script_label(script, label, at.x + SAMPLE_WIDTH + 5, at.y, "left");
    SAY(script, "set %s from screen %f,%f to screen %f,%f ", shape, at.x / script->width,
        1 - (at.y + half_height) / script->height, (at.x + SAMPLE_WIDTH) / script->width,
        1 - (at.y - half_height) / script->height);
    legend->next.x += SAMPLE_WIDTH + 14 + strlen(label) * LETTER_WIDTH;
    return true;
}

void legend_line(struct legend *legend, const char *label, const char *style)
{
    if (begin(legend, label, "arrow", 0))
        SAY(legend->script, "nohead %s\n", style);
}

void legend_patch(struct legend *legend, const char *label, const char *colour)
{
    if (begin(legend, label, "object rectangle", 6))
        SAY(legend->script, "noclip fillcolor '%s' fillstyle solid noborder\n", colour);
}
