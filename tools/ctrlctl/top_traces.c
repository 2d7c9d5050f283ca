/* The traces of `ctrlctl top`, in Braille patterns: two dots across a cell and four down. */
#include <curses.h>
#include <math.h>
#include <string.h>

#include "lib/math/scalar.h"
#include "tools/ctrlctl/top_screen.h"

#define LEAST_HEIGHT 3 /* rows of a trace */
#define MOST_HEIGHT 12
#define SCALE_WIDTH 10
#define BRAILLE 0x2800

struct canvas {
    const struct view *view;
    int name_width;
    int left;  /* the first cell of the traces */
    int width; /* cells */
    double bins_per_dot;
    int64_t first_dot; /* counted from tick 0, so that a trace keeps its shape as it moves */
};

/* Over `count` columns of dots. Each bin belongs to at least one. */
static struct extent extent_at(const struct canvas *canvas, int signal, int dot, int count)
{
    int64_t first = (int64_t)floor((canvas->first_dot + dot) * canvas->bins_per_dot);
    int64_t end = (int64_t)floor((canvas->first_dot + dot + count) * canvas->bins_per_dot);
    return history_extent(canvas->view->history, signal, first, end > first ? end : first + 1);
}

static bool is_set(const struct canvas *canvas, int signal, int cell)
{
    return extent_at(canvas, signal, 2 * cell, 2).high > 0;
}

/* Sets the dots of one column, in a cell for each row. */
static void set_dots(unsigned char *cells, int height, int side, struct extent extent,
                     struct extent scale)
{
    static const unsigned char bits[2][4] = {{1, 2, 4, 64}, {8, 16, 32, 128}};
    if (extent.low > extent.high)
        return;
    double span = scale.high - scale.low;
    double last = 4 * height - 1;
    double top = span > 0 ? (scale.high - extent.high) / span : 0.5;
    double bottom = span > 0 ? (scale.high - extent.low) / span : 0.5;
    int end = (int)round(fmin(fmax(bottom, 0), 1) * last);
    for (int dot = (int)round(fmin(fmax(top, 0), 1) * last); dot <= end; dot++)
        cells[dot / 4] |= bits[side][dot % 4];
}

static void put_dots(const struct canvas *canvas, int row, int cell, unsigned dots, enum ink ink)
{
    int plain = ink == INK_SETPOINT ? '.' : !(dots & 0xf6) ? '\'' : !(dots & 0x3f) ? '_' : '*';
    screen_put(row, canvas->left + cell, 1, ink, "%lc",
               (wint_t)(canvas->view->unicode ? BRAILLE + (int)dots : plain));
}

static void draw_curve(const struct canvas *canvas, const struct history_trace *trace, int top,
                       int height, struct extent scale)
{
    struct extent before = {INFINITY, -INFINITY};
    for (int cell = 0; cell < canvas->width; cell++) {
        unsigned char curve[MOST_HEIGHT] = {0};
        unsigned char setpoint[MOST_HEIGHT] = {0};
        for (int side = 0; side < 2; side++) {
            struct extent now = extent_at(canvas, trace->signal, 2 * cell + side, 1);
            struct extent joined = {fmin(now.low, before.high), fmax(now.high, before.low)};
            bool both = now.low <= now.high && before.low <= before.high;
            set_dots(curve, height, side, both ? joined : now, scale);
            before = now;
        }
        set_dots(setpoint, height, 0, extent_at(canvas, trace->setpoint, 2 * cell, 2), scale);
        bool overridden = trace->is_input && is_set(canvas, SIGNAL_OVERRIDDEN, cell);
        for (int row = 0; row < height; row++) {
            if (curve[row])
                put_dots(canvas, top + row, cell, curve[row], overridden ? INK_CAUTION : INK_TRACE);
            else if (setpoint[row])
                put_dots(canvas, top + row, cell, setpoint[row], INK_SETPOINT);
        }
    }
}

/* With as many digits as tell the two ends apart, and fit. */
static void draw_scale(const struct canvas *canvas, int top, int height, struct extent scale)
{
    static const char *const marks[2][3] = {{"+", "|", "+"}, {"┐", "│", "┘"}};
    double size = fmax(fabs(scale.low), fabs(scale.high));
    int digits = 3;
    if (scale.high > scale.low)
        digits = (int)clamp(
            fmax(log10(size / (scale.high - scale.low)) + 2, size < 1e6 ? log10(size) + 1 : 0), 3,
            7);
    for (int row = 0; row < height; row++) {
        int place = row == 0 ? 0 : row < height - 1 ? 1 : 2;
        char text[32] = "";
        for (int fewer = digits; place != 1 && scale.low <= scale.high; fewer--)
            if (snprintf(text, sizeof text, "%.*g", fewer, place ? scale.low : scale.high) <
                SCALE_WIDTH)
                break;
        screen_put(top + row, canvas->left - SCALE_WIDTH, SCALE_WIDTH, INK_FAINT, "%*s%s",
                   SCALE_WIDTH - 1, text, marks[canvas->view->unicode][place]);
    }
}

static void draw_trace(const struct canvas *canvas, const struct history_trace *trace, int top,
                       int height)
{
    const double *values = canvas->view->history->values;
    struct extent scale = extent_at(canvas, trace->signal, 0, 2 * canvas->width);
    struct extent wanted = extent_at(canvas, trace->setpoint, 0, 2 * canvas->width);
    /* A state that nobody steers has a setpoint of zero, which must not flatten its trace. */
    double reach = scale.high - scale.low;
    bool unused = wanted.low == 0 && wanted.high == 0 && (scale.low > reach || scale.high < -reach);
    struct history_trace shown = *trace;
    if (unused)
        shown.setpoint = -1;
    else
        scale = (struct extent){fmin(scale.low, wanted.low), fmax(scale.high, wanted.high)};
    draw_scale(canvas, top, height, scale);
    draw_curve(canvas, &shown, top, height, scale);

    int room = canvas->name_width + SCALE_WIDTH - 2;
    attron(A_BOLD);
    screen_put(top, 1, canvas->name_width, INK_PLAIN, "%s", trace->name);
    attroff(A_BOLD);
    screen_put(top + 1, 2, room - 1, INK_TRACE, "%.5g %s", values[trace->signal], trace->unit);
    if (shown.setpoint >= 0)
        screen_put(top + 2, 2, canvas->name_width - 1, INK_SETPOINT, "to %.3g",
                   values[shown.setpoint]);
}

static void draw_time_axis(const struct canvas *canvas, int row)
{
    bool unicode = canvas->view->unicode;
    screen_put(row, canvas->left - SCALE_WIDTH, SCALE_WIDTH, INK_FAINT, "%6.3g s %s",
               -canvas->view->window, unicode ? "└" : "+");
    for (int cell = 0; cell < canvas->width; cell++) {
        if (is_set(canvas, SIGNAL_UNARMED, cell))
            screen_put(row, canvas->left + cell, 1, INK_BAD, "x");
        else if (is_set(canvas, SIGNAL_OVERRIDDEN, cell))
            screen_put(row, canvas->left + cell, 1, INK_CAUTION, "%s", unicode ? "▀" : "#");
        else
            screen_put(row, canvas->left + cell, 1, INK_FAINT, "%s", unicode ? "─" : "-");
    }
}

void screen_draw_traces(struct view *view, int top, int end)
{
    const struct history *history = view->history;
    int count = history->trace_count;
    int rows = end - top - 1;
    int height = (int)clamp(floor((double)rows / count), LEAST_HEIGHT, MOST_HEIGHT);
    view->page = (int)clamp(floor((double)rows / height), 0, count);
    view->scroll = (int)clamp(view->scroll, 0, count - view->page);
    view->window = clamp(view->window, 25 * history->bin_time, 15000 * history->bin_time);

    struct canvas canvas = {.view = view, .name_width = 10};
    for (int i = 0; i < count; i++)
        canvas.name_width =
            (int)clamp(strlen(history->traces[i].name), canvas.name_width, COLS / 4.0);
    canvas.left = 1 + canvas.name_width + SCALE_WIDTH;
    canvas.width = COLS - canvas.left - 1;
    canvas.bins_per_dot = view->window / history->bin_time / (2 * canvas.width);
    canvas.first_dot =
        (int64_t)ceil((history->last_bin + 1) / canvas.bins_per_dot) - 2 * canvas.width;
    for (int i = 0; i < view->page; i++)
        draw_trace(&canvas, &history->traces[view->scroll + i], top + i * height, height);
    draw_time_axis(&canvas, top + view->page * height);
}
