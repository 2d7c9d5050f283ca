#include "lib/plot/histogram.h"

#include "lib/plot/script.h"
#include "lib/plot/trace.h"

#define WIDTH 680
#define HEIGHT 420
#define FLOOR 0.5 /* of the axis of counts */

void histogram_add(struct histogram *histogram, double value)
{
    if (!isfinite(value))
        return;
    double bin = log10(fmax(1, value / HISTOGRAM_LEAST)) * HISTOGRAM_BINS_A_DECADE;
    histogram->counts[(int)fmin(bin, HISTOGRAM_BINS - 1)]++;
    histogram->total++;
    histogram->greatest = fmax(histogram->greatest, value);
}

/* The lower one. */
static double edge(int bin)
{
    return HISTOGRAM_LEAST * pow(10, (double)bin / HISTOGRAM_BINS_A_DECADE);
}

static double quantile(const struct histogram *histogram, double share)
{
    int bin = 0;
    for (int64_t below = 0; bin < HISTOGRAM_BINS && below < share * histogram->total; bin++)
        below += histogram->counts[bin];
    return bin == HISTOGRAM_BINS ? histogram->greatest : fmin(edge(bin), histogram->greatest);
}

static int decimals(double value)
{
    return value >= 10 ? 0 : value >= 1 ? 1 : 3;
}

static void write_series(struct script *script, const struct histogram *histogram, int index)
{
    char title[LABEL_SIZE];
    double median = quantile(histogram, 0.5);
    double tail = quantile(histogram, 0.999);
    snprintf(title, sizeof title, "%s: median %.*f, 99.9%% %.*f, worst %.*f", histogram->label,
             decimals(median), median, decimals(tail), tail, decimals(histogram->greatest),
             histogram->greatest);
    SAY(script, ", $bins%d with filledcurves y=%g linecolor '%s' linewidth 1.2", index, FLOOR,
        nth_colour(index));
    script_phrase(script, " fillstyle transparent solid 0.4 border title ", title, "");
    SAY(script, ", $bins%d notitle with lines linecolor '%s' linewidth 1", index,
        nth_colour(index));
}

int histograms_draw(const struct histogram *histograms, int count, const struct figure *figure,
                    struct error *error)
{
    CLEANUP(script_close) struct script script = {0};
    TRY(script_open(&script, figure, WIDTH, HEIGHT, error));
    struct range x = RANGE_EMPTY;
    double tallest = 0;
    for (int i = 0; i < count; i++) {
        SAY(&script, "$bins%d << END\n", i);
        for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
            double height = fmax(FLOOR, histograms[i].counts[bin]);
            SAY(&script, "%g %g\n%g %g\n", edge(bin), height, edge(bin + 1), height);
            if (height > FLOOR)
                x = range_with(x, edge(bin));
            tallest = fmax(tallest, height);
        }
        SAY(&script, "END\n");
    }
    if (x.low > x.high)
        return FAIL(error, -EINVAL, "there is nothing to plot");

    double top = title_height(figure);
    script_frame(&script,
                 (struct frame){88, WIDTH - 28, top + 12 + count * LINE_HEIGHT, HEIGHT - 52});
    script_legend(&script, 80, top);
    SAY(&script, "set key maxrows %d\nset logscale xy\nset format xy '%%.10g'\n", count);
    SAY(&script, "set xrange [%g:%g]\nset yrange [%g:%g]\nset border front\nplot NaN notitle",
        pow(10, floor(log10(x.low) + 1e-9)), pow(10, floor(log10(x.high) + 1e-9) + 1), FLOOR,
        fmax(10, 2 * tallest));
    for (int i = 0; i < count; i++)
        write_series(&script, &histograms[i], i);
    SAY(&script, "\n");
    return script_run(&script, error);
}
