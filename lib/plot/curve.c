#include "lib/plot/curve.h"

#include <math.h>

#include "lib/plot/script.h"

#define WIDTH 720
#define HEIGHT 440
#define MOST_MARKS 100

static int compare_x(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    return (a->x > b->x) - (a->x < b->x);
}

int curve_draw(struct point *points, int count, bool logarithmic_x, const struct figure *figure,
               struct error *error)
{
    bool any = false;
    for (int i = 0; i < count; i++)
        any |= isfinite(points[i].y) != 0;
    if (!any)
        return FAIL(error, -ENODATA, "there is no finite value to draw in %s", figure->path);
    qsort(points, count, sizeof *points, compare_x);

    CLEANUP(script_close) struct script script = {0};
    TRY(script_open(&script, figure, WIDTH, HEIGHT, error));
    script_frame(&script, (struct frame){100, WIDTH - 30, title_height(figure) + 4, HEIGHT - 56});
    if (logarithmic_x)
        SAY(&script, "set logscale x\n");
    if (points[0].x < points[count - 1].x)
        SAY(&script, "set xrange [%.17g:%.17g]\n", points[0].x, points[count - 1].x);
    SAY(&script, "plot '-' notitle with %s linewidth 1.5 linecolor '" BLUE "'\n",
        count <= MOST_MARKS ? "linespoints pointtype 7 pointsize 0.6" : "lines");
    for (int i = 0; i < count; i++)
        if (isfinite(points[i].y))
            SAY(&script, "%.17g %.17g\n", points[i].x, points[i].y);
        else
            SAY(&script, "\n");
    SAY(&script, "e\n");
    return script_run(&script, error);
}
