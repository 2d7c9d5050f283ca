/* One quantity against another, as marked points on a line. */
#pragma once

#include <stdbool.h>

#include "lib/plot/figure.h"

/* [setup] Sorts the points by x. The line breaks at one whose y is NaN or infinite. */
int curve_draw(struct point *points, int count, bool logarithmic_x, const struct figure *figure,
               struct error *error);
