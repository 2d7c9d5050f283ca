/* The columns of a recording: the loop's signals, then how the loop itself was doing. */
#pragma once

#include "lib/recording/journal.h"

/* After the signals. The last two, and a shadow's signals after them, are only in a live run. */
enum loop_column {
    COLUMN_TICK,
    COLUMN_MODE,
    COLUMN_GUARANTEE,
    COLUMN_MARGIN,
    COLUMN_MISSED,
    COLUMN_LATENCY,
    COLUMN_COMPUTE,
    LOOP_COLUMNS,
};

#define COLUMNS_MAX (SIGNALS_MAX + LOOP_COLUMNS + SIGNALS_SHADOW_MAX)

static inline int columns_count(const struct model *model, bool timed)
{
    return signals_count(model) +
           (timed ? LOOP_COLUMNS + signals_shadow_count(model) : COLUMN_LATENCY);
}

/* [setup] [{"name", "unit"}...]. A loop's column whose name the rig uses is called loop.NAME. */
json_t *columns_describe(const struct model *model, bool timed);

/* [rt] Fills all of them. */
void columns_fill(const struct model *model, const struct journal_entry *entry, double *values);
