/* A linear axis with round ticks. They are chosen here, so that the room for their labels is known.
 * For lib/plot alone. All [setup]. */
#pragma once

#include "lib/plot/script.h"
#include "lib/plot/trace.h"

struct axis {
    struct range range;
    double step;
};

/* Covers the data and `padding` times its span on each side, with at most `ticks` intervals. Any
 * range will do: an empty one, or a single value. */
struct axis axis_fit(struct range data, double padding, double ticks);

/* The width of its widest tick label. */
double axis_label_width(const struct axis *axis);

/* Sets the range and the ticks of 'x' or 'y'. */
void axis_write(struct script *script, char name, const struct axis *axis, bool labelled);

/* The value, or the nearest that the arithmetic of an axis can bear. NaN stays. */
static inline double axis_limit(double value)
{
    return fabs(value) > 1e300 ? copysign(1e300, value) : value;
}
