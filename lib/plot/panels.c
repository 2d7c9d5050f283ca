#include "lib/plot/panels.h"

#include <string.h>

#include "lib/plot/axis.h"
#include "lib/plot/legend.h"

#define STYLE_SIZE 80
#define GAP 14      /* between a panel and the next below */
#define FOOT 44     /* under the last */
#define MARK_ROWS 2 /* of labels */

static const char *const band_colours[MAX_BANDS] = {"#FCF3C8", "#E6E6E6"};
static const char *const level_names[2] = {"constraint", "limit"};
static const char *const level_styles[2] = {
    "linecolor '" VERMILION "' linewidth 1.1 dashtype (6,4,1,4)",
    "linecolor '#777777' linewidth 1 dashtype (1,4)",
};

struct layout {
    const struct panels *panels;
    int rows;
    int columns;
    double column_width;
    double margin; /* left of each panel */
    double panel_height;
    double legend_top;
    double top;
    struct axis x;
};

void marks_add(struct marks *marks, double x, bool is_grave, const char *label)
{
    if (marks->count == MAX_MARKS) {
        double gap = fabs(x - marks->items[0].x) / (MAX_MARKS / 4.0);
        double last[2] = {-INFINITY, -INFINITY};
        marks->count = 0;
        for (int i = 0; i < MAX_MARKS && marks->count < MAX_MARKS - 1; i++) {
            struct mark mark = marks->items[i];
            if (mark.x - last[mark.is_grave] > gap) {
                last[mark.is_grave] = mark.x;
                marks->items[marks->count++] = mark;
            }
        }
    }
    struct mark *mark = &marks->items[marks->count++];
    *mark = (struct mark){.x = x, .is_grave = is_grave};
    snprintf(mark->label, sizeof mark->label, "%s", label);
}

struct range panel_range(const struct panel *panel)
{
    struct range range = RANGE_EMPTY;
    for (int i = 0; i < panel->line_count; i++)
        range = range_join(range, trace_y_range(panel->lines[i].trace));
    return range;
}

static struct axis y_axis(const struct layout *layout, const struct panel *panel)
{
    struct range range = panel_range(panel);
    for (int i = 0; i < panel->level_count; i++)
        range = range_with(range, panel->levels[i].value);
    return axis_fit(range, 0.07, fmax(5, layout->panel_height / 36));
}

static struct frame frame_of(const struct layout *layout, int index)
{
    int column = index / layout->rows;
    double left = column * layout->column_width;
    double top = layout->top + index % layout->rows * (layout->panel_height + GAP);
    return (struct frame){left + layout->margin, left + layout->column_width - 18, top,
                          top + layout->panel_height};
}

/* The length of a pixel on the horizontal axis. */
static double pixel(const struct layout *layout)
{
    struct frame frame = frame_of(layout, 0);
    return (layout->x.range.high - layout->x.range.low) / (frame.right - frame.left);
}

static struct layout lay_out(const struct panels *panels, const struct figure *figure)
{
    int count = panels->count;
    struct layout layout = {panels, .columns = count <= 8    ? 1
                                               : count <= 18 ? 2
                                               : count <= 39 ? 3
                                                             : 4};
    layout.rows = (count + layout.columns - 1) / layout.columns;
    layout.column_width = layout.columns == 1 ? 800 : layout.columns == 2 ? 520 : 420;
    layout.panel_height = fmax(92, 300.0 / layout.rows);
    layout.legend_top = title_height(figure);
    layout.top = layout.legend_top + LEGEND_HEIGHT + 4;
    if (panels->marks && panels->marks->count > 0)
        layout.top += MARK_ROWS * LINE_HEIGHT - 4;

    struct range x = RANGE_EMPTY;
    for (const struct panel *panel = panels->items; panel < panels->items + count; panel++) {
        layout.panel_height = fmax(layout.panel_height, strnlen(panel->name, 64) * 6.6 - GAP / 2.0);
        for (int i = 0; i < panel->line_count; i++)
            x = range_join(x, trace_x_range(panel->lines[i].trace));
    }
    for (int i = 0; i < count; i++) {
        struct axis y = y_axis(&layout, &panels->items[i]);
        layout.margin = fmax(layout.margin, 2 * LINE_HEIGHT + 20 + axis_label_width(&y));
    }
    /* A little past the end, where a run of 10 s has its last tick just short of 10. */
    x.high += (x.high - x.low) / 500;
    layout.x = axis_fit(x, 0.001, layout.column_width / 66);
    if (axis_label_width(&layout.x) > 55)
        layout.x = axis_fit(x, 0.001, layout.column_width / 130);
    return layout;
}

/* No span is less than a pixel wide, so one tick shows. */
static void write_band(struct script *script, const struct layout *layout, int index)
{
    const struct trace *trace = layout->panels->bands[index].trace;
    struct range span = RANGE_EMPTY;
    bool inside = false;
    for (int run = 0; run <= trace->count; run++) {
        struct point points[4] = {{INFINITY, 1}}; /* past the last run, it ends the last span */
        int count = run < trace->count ? trace_points(trace, run, points) : 1;
        for (int i = 0; i < count; i++) {
            bool apart = !inside && points[i].x > span.high + pixel(layout);
            if (span.low <= span.high && (apart || run == trace->count)) {
                SAY(script,
                    "set object rectangle from %.17e, graph 0 to %.17e, graph 1 behind "
                    "fillcolor '%s' fillstyle solid noborder\n",
                    span.low, fmax(span.high, span.low + pixel(layout)), band_colours[index]);
                span = RANGE_EMPTY;
            }
            if (inside || points[i].y > 0)
                span = range_with(span, points[i].x);
            inside = points[i].y > 0;
        }
    }
}

static void write_mark_lines(struct script *script, const struct marks *marks)
{
    for (const struct mark *mark = marks->items; mark < marks->items + marks->count; mark++)
        SAY(script,
            "set arrow from %.17e, graph 0 to %.17e, graph 1 nohead back linecolor '%s' "
            "linewidth %g\n",
            mark->x, mark->x, mark->is_grave ? VERMILION : "#666666", mark->is_grave ? 1.2 : 0.7);
}

/* Each is centred over its line, in the first row that has room. */
static void write_mark_labels(struct script *script, const struct layout *layout,
                              struct frame frame)
{
    const struct marks *marks = layout->panels->marks;
    double taken[MARK_ROWS] = {-INFINITY, -INFINITY};
    for (const struct mark *mark = marks->items; mark < marks->items + marks->count; mark++) {
        double half = strlen(mark->label) * CHARACTER_WIDTH / 2;
        double x = frame.left + (mark->x - layout->x.range.low) / pixel(layout);
        x = fmin(x, frame.right + 16 - half);
        int row = 0;
        while (row < MARK_ROWS && x - half < taken[row])
            row++;
        if (row == MARK_ROWS)
            continue;
        taken[row] = x + half;
        script_label(script, mark->label, x, frame.top - 9 - row * (LINE_HEIGHT - 2),
                     mark->is_grave ? "center textcolor '" VERMILION "'"
                                    : "center textcolor '#555555'");
    }
}

static const char *line_style(const struct line *line, char style[STYLE_SIZE])
{
    snprintf(style, STYLE_SIZE, "linecolor '%s' linewidth 1.3 dashtype %s",
             nth_colour(line->colour), line->dashed ? "(4,4)" : "solid");
    return style;
}

/* A point between gaps would not show, so it is given a pixel's length. */
static void write_points(struct script *script, const struct trace *trace, double pixel)
{
    struct point last = {0, NAN};
    int joined = 0;
    for (int run = 0; run <= trace->count; run++) {
        struct point points[4] = {{0, NAN}};
        int count = run < trace->count ? trace_points(trace, run, points) : 1;
        for (int i = 0; i < count; i++) {
            if (!isnan(points[i].y)) {
                last = (struct point){axis_limit(points[i].x), axis_limit(points[i].y)};
                SAY(script, "%.17g %.17g\n", last.x, last.y);
                joined++;
            } else if (joined > 0) {
                SAY(script, "%.17g %.17g\n\n", last.x + (joined == 1) * pixel, last.y);
                joined = 0;
            }
        }
    }
    SAY(script, "0 NaN\ne\n");
}

static void write_panel(struct script *script, const struct layout *layout, int index)
{
    const struct panel *panel = &layout->panels->items[index];
    struct frame frame = frame_of(layout, index);
    struct axis y = y_axis(layout, panel);
    bool is_foot = (index + 1) % layout->rows == 0 || index == layout->panels->count - 1;
    double middle = (frame.top + frame.bottom) / 2;
    char unit[LABEL_SIZE];
    char style[STYLE_SIZE];
    script_frame(script, frame);
    axis_write(script, 'x', &layout->x, is_foot);
    axis_write(script, 'y', &y, true);
    script_label(script, panel->name, frame.left - layout->margin + 13, middle, "center rotate");
    if (panel->unit && *panel->unit) {
        snprintf(unit, sizeof unit, "(%s)", panel->unit);
        script_label(script, unit, frame.left - layout->margin + 28, middle, "center rotate");
    }
    if (is_foot && script->figure->x_label)
        script_label(script, script->figure->x_label, (frame.left + frame.right) / 2,
                     frame.bottom + 32, "center");
    if (layout->panels->marks && index % layout->rows == 0)
        write_mark_labels(script, layout, frame);

    SAY(script, "plot NaN");
    for (const struct level *level = panel->levels; level < panel->levels + panel->level_count;
         level++)
        SAY(script, ", %.17e with lines %s", level->value, level_styles[level->is_limit]);
    for (int i = 0; i < panel->line_count; i++)
        SAY(script, ", '-' using 1:2 with lines %s", line_style(&panel->lines[i], style));
    SAY(script, "\n");
    for (int i = 0; i < panel->line_count; i++)
        write_points(script, panel->lines[i].trace, pixel(layout));
    SAY(script, "unset label\n");
}

static bool shows(const struct band *band)
{
    return band->trace && trace_y_range(band->trace).high > 0;
}

/* An empty plot carries it. */
static void write_legend(struct script *script, const struct layout *layout)
{
    const struct panels *panels = layout->panels;
    const struct panel *end = panels->items + panels->count;
    struct legend legend = {script, .next = {LINE_HEIGHT, layout->legend_top + LINE_HEIGHT / 2}};
    char style[STYLE_SIZE];
    SAY(script, "unset object\nunset arrow\nunset border\nunset tics\nunset grid\n");
    for (const struct panel *panel = panels->items; panel < end; panel++)
        for (int i = 0; i < panel->line_count; i++)
            legend_line(&legend, panel->lines[i].label, line_style(&panel->lines[i], style));
    for (const struct panel *panel = panels->items; panel < end; panel++)
        for (int i = 0; i < panel->level_count; i++)
            legend_line(&legend, level_names[panel->levels[i].is_limit],
                        level_styles[panel->levels[i].is_limit]);
    for (int i = 0; i < MAX_BANDS; i++)
        if (shows(&panels->bands[i]))
            legend_patch(&legend, panels->bands[i].label, band_colours[i]);
    SAY(script, "plot NaN\n");
}

int panels_draw(const struct panels *panels, const struct figure *figure, struct error *error)
{
    if (panels->count < 1 || panels->count > MAX_PANELS)
        return FAIL(error, -EINVAL, "a figure has 1 to %d panels, not %d", MAX_PANELS,
                    panels->count);
    struct layout layout = lay_out(panels, figure);
    CLEANUP(script_close) struct script script = {0};
    TRY(script_open(&script, figure, layout.columns * layout.column_width,
                    ceil(frame_of(&layout, layout.rows - 1).bottom + FOOT), error));
    SAY(&script, "unset xlabel\nset samples 2\nset multiplot\n");
    for (int i = 0; i < MAX_BANDS; i++)
        if (shows(&panels->bands[i]))
            write_band(&script, &layout, i);
    if (panels->marks)
        write_mark_lines(&script, panels->marks);
    for (int i = 0; i < panels->count; i++)
        write_panel(&script, &layout, i);
    write_legend(&script, &layout);
    SAY(&script, "unset multiplot\n");
    return script_run(&script, error);
}
