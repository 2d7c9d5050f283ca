#include "lib/plot/path.h"

#include <string.h>

#include "lib/plot/axis.h"

#define MAX_STROKES 32768
#define TABLE_BITS 16
#define FINEST_GRID 4096 /* cells across the path, once it has to be rounded */
#define SHADE_STEPS 800
#define WIDTH 600
#define HEIGHT 560

struct stroke {
    struct point from;
    struct point to;
};

struct path {
    struct point start;
    struct point end;
    bool pen_is_down;
    struct range x;
    struct range y;
    struct point cell; /* powers of two, so that grids nest; zero before any rounding */
    int count;
    struct stroke strokes[MAX_STROKES];
    int table[1 << TABLE_BITS]; /* open addressing: a stroke's index plus one */
};

struct path *path_new(void)
{
    struct path *path = calloc(1, sizeof *path);
    if (path)
        path->x = path->y = RANGE_EMPTY;
    return path;
}

void path_free(struct path *path)
{
    free(path);
}

static bool same(struct point a, struct point b)
{
    return a.x == b.x && a.y == b.y;
}

/* To the middle of its cell. */
static double snap(double value, double cell)
{
    return cell > 0 ? (floor(value / cell) + 0.5) * cell : value;
}

static void keep(struct path *path, struct stroke exact)
{
    struct point cell = path->cell;
    struct stroke stroke = {{snap(exact.from.x, cell.x), snap(exact.from.y, cell.y)},
                            {snap(exact.to.x, cell.x), snap(exact.to.y, cell.y)}};
    if (same(stroke.from, stroke.to))
        return;
    uint64_t words[4];
    uint64_t hash = 0;
    memcpy(words, &stroke, sizeof words);
    for (int i = 0; i < LENGTH(words); i++)
        hash = (hash ^ hash >> 29 ^ words[i] ^ words[i] >> 32) * 0x9e3779b97f4a7c15;
    size_t slot = hash >> (64 - TABLE_BITS);
    for (; path->table[slot]; slot = (slot + 1) % LENGTH(path->table)) {
        const struct stroke *known = &path->strokes[path->table[slot] - 1];
        if (same(known->from, stroke.from) && same(known->to, stroke.to))
            return;
    }
    path->strokes[path->count++] = stroke;
    path->table[slot] = path->count;
}

static double finest_cell(struct range range)
{
    double span = fmax(range.high - range.low, fmax(1e-11 * fabs(range.low), 1e-290));
    return exp2(floor(log2(span / FINEST_GRID)));
}

/* Doubles the side on which the grid is the finer. */
static void coarsen(struct path *path)
{
    struct point *cell = &path->cell;
    struct point finest = {finest_cell(path->x), finest_cell(path->y)};
    if (cell->x < finest.x || cell->y < finest.y)
        *cell = (struct point){fmax(cell->x, finest.x), fmax(cell->y, finest.y)};
    else if (cell->x / finest.x < cell->y / finest.y)
        cell->x *= 2;
    else
        cell->y *= 2;
    int count = path->count;
    path->count = 0;
    memset(path->table, 0, sizeof path->table);
    for (int i = 0; i < count; i++)
        keep(path, path->strokes[i]);
}

void path_add(struct path *path, struct point point)
{
    bool was_down = path->pen_is_down;
    path->pen_is_down = isfinite(point.x) && isfinite(point.y);
    if (!path->pen_is_down)
        return;
    point = (struct point){axis_limit(point.x), axis_limit(point.y)};
    if (path->x.low > path->x.high)
        path->start = point;
    path->x = range_with(path->x, point.x);
    path->y = range_with(path->y, point.y);
    if (was_down)
        keep(path, (struct stroke){path->end, point});
    path->end = point;
    while (path->count == MAX_STROKES)
        coarsen(path);
}

static double along(struct range range, double step)
{
    return range.low + (range.high - range.low) * step / SHADE_STEPS;
}

/* As strips, each a little taller than its row so that no seam shows. Returns whether any. */
static bool write_shade(struct script *script, const struct path_style *style, struct range x,
                        struct range y)
{
    bool any = false;
    SAY(script, "$shade << END\n");
    for (int row = 0; style->is_forbidden && row < SHADE_STEPS; row++) {
        for (int column = 0, first = 0; column <= SHADE_STEPS; column++) {
            struct point middle = {along(x, column + 0.5), along(y, row + 0.5)};
            if (column < SHADE_STEPS && style->is_forbidden(style->context, middle))
                continue;
            if (column > first)
                SAY(script, "%.17g %.17g %.17g %.17g\n", along(x, first), along(x, column),
                    along(y, fmax(0, row - 1)), along(y, fmin(SHADE_STEPS, row + 2)));
            any |= column > first;
            first = column + 1;
        }
    }
    SAY(script, "END\n");
    return any;
}

static void write_strokes(struct script *script, const struct path *path)
{
    SAY(script, "$path << END\n%.17g %.17g\n", path->start.x, path->start.y);
    for (int i = 0; i < path->count; i++) {
        const struct stroke *stroke = &path->strokes[i];
        if (i == 0 || !same(stroke->from, stroke[-1].to))
            SAY(script, "\n%.17g %.17g\n", stroke->from.x, stroke->from.y);
        SAY(script, "%.17g %.17g\n", stroke->to.x, stroke->to.y);
    }
    SAY(script, "END\n$ends << END\n%.17g %.17g\n%.17g %.17g\nEND\n", path->start.x, path->start.y,
        path->end.x, path->end.y);
}

static struct range widened(struct range range, double span)
{
    double more = fmax(0, span - (range.high - range.low)) / 2;
    return (struct range){range.low - more, range.high + more};
}

int path_draw(const struct path *path, const struct figure *figure, const struct path_style *style,
              struct error *error)
{
    if (path->x.low > path->x.high)
        return FAIL(error, -EINVAL, "there is nothing to plot");
    struct frame frame = {84, WIDTH - 24, title_height(figure) + 26, HEIGHT - 50};
    double aspect = (frame.right - frame.left) / (frame.bottom - frame.top);
    struct range x_data = path->x;
    struct range y_data = path->y;
    if (style->same_scale) {
        x_data = widened(path->x, (path->y.high - path->y.low) * aspect);
        y_data = widened(path->y, (path->x.high - path->x.low) / aspect);
    }
    struct axis x = axis_fit(x_data, 0.08, 8);
    struct axis y = axis_fit(y_data, 0.08, 8);

    CLEANUP(script_close) struct script script = {0};
    TRY(script_open(&script, figure, WIDTH, HEIGHT, error));
    script_frame(&script, frame);
    script_legend(&script, frame.left - 8, title_height(figure));
    axis_write(&script, 'x', &x, true);
    axis_write(&script, 'y', &y, true);
    write_strokes(&script, path);
    bool shaded = write_shade(&script, style, x.range, y.range);
    SAY(&script, "set border front\nplot ");
    if (shaded)
        SAY(&script, "$shade using 1:3:1:2:3:4 title 'forbidden' with boxxyerror "
                     "fillcolor '#F5D7C0' fillstyle solid noborder, ");
    SAY(&script, "$path notitle with lines linecolor '" BLUE "' linewidth 1.3, "
                 "$ends every ::0::0 title 'start' with points pointtype 7 linecolor '" GREEN "', "
                 "$ends every ::1::1 title 'end' with points pointtype 5 linecolor '" INK "'\n");
    return script_run(&script, error);
}
