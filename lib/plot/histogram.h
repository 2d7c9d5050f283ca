/* Histograms of positive values, such as durations, on logarithmic axes so that one value in a
 * million shows. All [setup]. */
#pragma once

#include <stdint.h>

#include "lib/plot/figure.h"

#define HISTOGRAM_LEAST 1e-3 /* a smaller value counts in the first bin, a huge one in the last */
#define HISTOGRAM_DECADES 12
#define HISTOGRAM_BINS_A_DECADE 20
#define HISTOGRAM_BINS (HISTOGRAM_DECADES * HISTOGRAM_BINS_A_DECADE)

/* All zero but the label is empty. */
struct histogram {
    const char *label;
    int64_t total;
    double greatest;
    int64_t counts[HISTOGRAM_BINS];
};

/* Passes over a value that is not finite. */
void histogram_add(struct histogram *histogram, double value);

/* Draws them over one another. The legend has each one's median, 99.9th percentile (both rounded up
 * to a bin's edge) and greatest value. */
int histograms_draw(const struct histogram *histograms, int count, const struct figure *figure,
                    struct error *error);
