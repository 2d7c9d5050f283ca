#include "lib/plot/heat.h"

#include <math.h>
#include <string.h>

#include "lib/plot/script.h"

#define WIDTH 640
#define HEIGHT 480
#define MOST_TICKS 8

struct side {
    int count;
    double values[HEAT_MAX_SIDE]; /* rising */
    int slots[HEAT_MAX_SIDE];     /* where each one's cells are */
};

struct cell {
    double sum;
    double count;
};

struct heat {
    struct side x;
    struct side y;
    struct cell cells[HEAT_MAX_SIDE][HEAT_MAX_SIDE];
};

struct heat *heat_new(void)
{
    return calloc(1, sizeof(struct heat));
}

void heat_free(struct heat *heat)
{
    free(heat);
}

static int find_slot(struct side *side, double value, struct error *error)
{
    if (!isfinite(value))
        return FAIL(error, -EINVAL, "a heat map cannot have %g on an axis", value);
    int place = 0;
    while (place < side->count && side->values[place] < value)
        place++;
    if (place < side->count && side->values[place] == value)
        return side->slots[place];
    if (side->count == HEAT_MAX_SIDE)
        return FAIL_WITH(error, -EINVAL, "its axes must be what a sweep varied",
                         "a heat map has at most %d different values on an axis", HEAT_MAX_SIDE);
    for (int i = side->count; i > place; i--) {
        side->values[i] = side->values[i - 1];
        side->slots[i] = side->slots[i - 1];
    }
    side->values[place] = value;
    side->slots[place] = side->count;
    return side->count++;
}

int heat_add(struct heat *heat, double x, double y, double z, struct error *error)
{
    int column = find_slot(&heat->x, x, error);
    TRY(column);
    int row = find_slot(&heat->y, y, error);
    TRY(row);
    heat->cells[row][column].sum += z;
    heat->cells[row][column].count++;
    return 0;
}

/* The fewest digits, from three, that tell each value from the next. */
static int digits_needed(const struct side *side)
{
    int digits = 3;
    for (int i = 1; i < side->count; i++) {
        double size = fmax(fabs(side->values[i - 1]), fabs(side->values[i]));
        double needed = ceil(log10(size / (side->values[i] - side->values[i - 1]))) + 1;
        digits = (int)fmin(17, fmax(digits, size < 1e6 ? fmax(needed, log10(size) + 1) : needed));
    }
    return digits;
}

/* Cells are all of one size, so that a geometric series looks as it would on a logarithmic axis. */
static void write_axis(struct script *script, char name, const struct side *side)
{
    int stride = (side->count + MOST_TICKS - 1) / MOST_TICKS;
    int digits = digits_needed(side);
    SAY(script, "set %crange [-0.5:%d.5]\nset %ctics (", name, side->count - 1, name);
    for (int i = 0; i < side->count; i += stride)
        SAY(script, "%s'%.*g' %d", i ? "," : "", digits, side->values[i], i);
    SAY(script, ")\n");
}

static void write_cells(struct script *script, const struct heat *heat)
{
    double low = INFINITY;
    double high = -INFINITY;
    SAY(script, "$cells << END\n-9 -9 NaN\n");
    for (int row = 0; row < heat->y.count; row++) {
        for (int column = 0; column < heat->x.count; column++) {
            struct cell cell = heat->cells[heat->y.slots[row]][heat->x.slots[column]];
            double mean = cell.sum / cell.count;
            if (!isfinite(mean))
                continue;
            SAY(script, "%d %d %.17g\n", column, row, mean);
            low = fmin(low, mean);
            high = fmax(high, mean);
        }
    }
    SAY(script, "END\n");
    if (!(high - low > 1e-9 * fabs(high))) {
        low = isfinite(low) ? low : 0;
        high = low + fmax(1, fabs(low));
    }
    /* Without this, a few unstable corners would leave the rest in one colour. */
    if (low > 0 && high > 1000 * low)
        SAY(script, "set logscale cb\n");
    SAY(script, "set cbrange [%.17g:%.17g]\nset format cb '%%g'\n", low, high);
}

int heat_draw(const struct heat *heat, const struct figure *figure, const char *z_label,
              struct error *error)
{
    if (heat->y.count == 0)
        return FAIL(error, -EINVAL, "there is nothing to plot");
    CLEANUP(script_close) struct script script = {0};
    TRY(script_open(&script, figure, WIDTH, HEIGHT, error));
    script_frame(&script, (struct frame){88, WIDTH - 120, title_height(figure) + 6, HEIGHT - 52});
    write_axis(&script, 'x', &heat->x);
    write_axis(&script, 'y', &heat->y);
    write_cells(&script, heat);
    script_label(&script, z_label, WIDTH - LINE_HEIGHT, (HEIGHT - LINE_HEIGHT) / 2,
                 "center rotate");
    SAY(&script, "unset grid\nset border 15 front\n"
                 "set object rectangle from graph 0,0 to graph 1,1 behind "
                 "fillcolor '#d0d0d0' fillstyle solid noborder\n"
                 "set palette defined (0 '#440154', 1 '#3b528b', 2 '#21918c', 3 '#5ec962', "
                 "4 '#fde725')\n"
                 "plot $cells using 1:2:(0.5):(0.5):3 with boxxyerror linewidth 0.7 "
                 "linecolor palette fillstyle solid border\n");
    return script_run(&script, error);
}
