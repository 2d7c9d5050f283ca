/* The inputs of the recent ticks, as they were applied. */
#pragma once

#include <stdint.h>

#include "lib/base/limits.h"
#include "lib/math/scalar.h"

#define HISTORY_TICKS 256 /* a power of two, above MAX_DELAY_TICKS */

/* Observers bridge a gap between samples of up to this many ticks, and start afresh after more. */
#define HISTORY_MAX_GAP (HISTORY_TICKS - MAX_DELAY_TICKS - 1)

struct history {
    double inputs[HISTORY_TICKS * MAX_INPUTS]; /* rows of the rig's input count, by tick */
};

/* [rt] Where the input of one of the last HISTORY_TICKS ticks starts. The tick may be negative. */
static inline int history_row(int64_t tick, int input_count)
{
    return (int)(tick & (HISTORY_TICKS - 1)) * input_count;
}

/* [rt] The mean input of `count` ticks from `first` on. */
static inline void history_mean(const struct history *history, int input_count, int64_t first,
                                int count, double *mean)
{
    for (int i = 0; i < input_count; i++) {
        double sum = 0;
        for (int k = 0; k < count; k++)
            sum += history->inputs[history_row(first + k, input_count) + i];
        mean[i] = count == 1 ? sum : sum / count;
    }
}
