#include "lib/plot/axis.h"

#define TICK_SIZE 32

struct axis axis_fit(struct range data, double padding, double ticks)
{
    double low = data.low <= data.high ? axis_limit(data.low) : 0;
    double high = data.low <= data.high ? axis_limit(data.high) : 0;
    double size = fmax(fabs(low), fabs(high));
    double margin = padding * (high - low);
    if (high - low <= 1e-11 * size || size < 1e-290)
        margin = size < 1e-290 ? 1 : size / 10;
    struct axis axis = {{low - margin, high + margin}, 0};
    double least = (axis.range.high - axis.range.low) / ticks;
    double decade = pow(10, floor(log10(least)));
    double ratio = least / decade;
    axis.step = decade * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    return axis;
}

/* Returns the length of the label, or 0 past the last tick. */
static int tick_at(const struct axis *axis, int index, double *value, char text[TICK_SIZE])
{
    *value = (ceil(axis->range.low / axis->step - 1e-9) + index) * axis->step;
    if (!(*value <= axis->range.high + 1e-9 * axis->step))
        return 0;
    double size = fmax(fabs(axis->range.low), fabs(axis->range.high));
    int digits = (int)fmax(6, ceil(log10(size / axis->step)) + 1);
    return snprintf(text, TICK_SIZE, "%.*g", digits, *value);
}

double axis_label_width(const struct axis *axis)
{
    char text[TICK_SIZE];
    double value;
    int widest = 0;
    for (int i = 0, length; (length = tick_at(axis, i, &value, text)) > 0; i++)
        widest = length > widest ? length : widest;
    return widest * CHARACTER_WIDTH;
}

void axis_write(struct script *script, char name, const struct axis *axis, bool labelled)
{
    char text[TICK_SIZE];
    double value;
    SAY(script, "set %crange [%.17e:%.17e]\n", name, axis->range.low, axis->range.high);
    SAY(script, "set %ctics offset %s (", name, name == 'x' ? "0,0.25" : "0.4,0");
    for (int i = 0; tick_at(axis, i, &value, text) > 0; i++)
        SAY(script, "%s'%s' %.17e", i ? "," : "", labelled ? text : " ", value);
    SAY(script, ")\n");
}
