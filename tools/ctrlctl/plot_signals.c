/* ctrlctl plot: a panel for each signal, with what belongs beside it. */
#include <ctrld/client.h>
#include <string.h>

#include "lib/plot/panels.h"
#include "tools/ctrlctl/plot.h"

#define REACH                                                                                      \
    1.5 /* spans of the data within which a bound is drawn; further off, it would flatten it */
#define SEARCH_STEPS 2000

enum {
    BLUE,
    ORANGE,
    GREEN
};

/* Columns named SIGNAL.SUFFIX that go in the signal's own panel. */
enum {
    REQUESTED,
    SETPOINT,
    SHADOW,
    COMPANION_COUNT
};
static const struct line companions[COMPANION_COUNT] = {
    [REQUESTED] = {.label = "requested", .colour = ORANGE},
    [SETPOINT] = {.label = "setpoint", .colour = GREEN, .dashed = true},
    [SHADOW] = {.label = "shadow", .colour = GREEN},
};

struct chart {
    struct plot *plot;
    bool by_default;
    int count;
    int columns[MAX_PANELS];
    struct panel panels[MAX_PANELS];
    char units[MAX_PANELS][LABEL_SIZE];
    struct trace *traces[TABLE_MAX_COLUMNS]; /* by column; NULL where it is not wanted */
    struct trace unarmed;
    struct marks marks;
};

static void chart_free(struct chart *chart)
{
    for (int i = 0; chart && i < LENGTH(chart->traces); i++)
        free(chart->traces[i]);
    free(chart);
}
DEFINE_CLEANUP(struct chart *, chart_free)

static const char *name_of(const struct plot *plot, int column)
{
    return plot->table->columns[column].name;
}

static int companion(const struct plot *plot, int column, int kind)
{
    char name[2 * LABEL_SIZE];
    snprintf(name, sizeof name, "%s.%s", name_of(plot, column), companions[kind].label);
    return plot_column(plot, name);
}

static bool has_suffix(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot + 1, suffix) == 0;
}

/* A column about the loop itself, unless the rig has a signal of that name. */
static int loop_column(const struct plot *plot, const char *name)
{
    int column = plot_column(plot, name);
    bool is_signal = column >= 0 && (companion(plot, column, SETPOINT) >= 0 ||
                                     companion(plot, column, REQUESTED) >= 0);
    return is_signal ? -1 : column;
}

static bool is_shown_by_default(const struct plot *plot, int column)
{
    static const char *const hidden[] = {"override", "tick",       "mode",      "guarantee",
                                         "missed",   "latency_ns", "compute_ns"};
    const char *name = name_of(plot, column);
    for (int i = 0; i < LENGTH(hidden); i++)
        if (strcmp(name, hidden[i]) == 0)
            return loop_column(plot, name) < 0;
    for (int kind = 0; kind < COMPANION_COUNT; kind++)
        for (int other = 0; has_suffix(name, companions[kind].label) && other < column; other++)
            if (companion(plot, other, kind) == column)
                return false;
    return column != plot->table->time_column && !has_suffix(name, "unmatched") &&
           !has_suffix(name, "divergence") && !has_suffix(name, "compute_ns");
}

static int want(struct chart *chart, int column, struct error *error)
{
    if (column >= 0 && !chart->traces[column] &&
        !(chart->traces[column] = calloc(1, sizeof(struct trace))))
        return FAIL_MEMORY(error);
    return 0;
}

static int add_column(struct chart *chart, int column, struct error *error)
{
    TRY(column);
    if (chart->count == MAX_PANELS)
        return FAIL_WITH(error, -EINVAL, "name the signals to draw",
                         "a figure has at most %d panels", MAX_PANELS);
    chart->columns[chart->count++] = column;
    for (int kind = 0; kind < COMPANION_COUNT; kind++)
        TRY(want(chart, companion(chart->plot, column, kind), error));
    return want(chart, column, error);
}

static int choose_columns(struct chart *chart, struct error *error)
{
    const struct plot *plot = chart->plot;
    chart->by_default = plot->arguments->operand_count == 1;
    for (int i = 1; i < plot->arguments->operand_count; i++)
        TRY(add_column(chart, table_find(plot->table, plot->arguments->operands[i], error), error));
    for (int i = 0; chart->by_default && i < plot->table->column_count; i++)
        if (is_shown_by_default(plot, i))
            TRY(add_column(chart, i, error));
    return want(chart, loop_column(plot, "override"), error);
}

static void note_event(struct marks *marks, const struct table *table)
{
    static const struct {
        const char *kind;
        const char *label; /* NULL for the event's own text */
        bool is_grave;
    } kinds[] = {
        {"swap", NULL, false},          {"tune", "tune", false},
        {"fault", "fault", true},       {"failure", "controller failed", true},
        {"alarm", "alarm", true},       {"expiry", "setpoint expired", true},
        {"lost", "samples lost", true},
    };
    for (int i = 0; i < LENGTH(kinds); i++)
        if (strcmp(table->event.kind, kinds[i].kind) == 0)
            marks_add(marks, table->time, kinds[i].is_grave,
                      kinds[i].label ? kinds[i].label : table->event.text);
}

static int gather(struct chart *chart, struct error *error)
{
    struct plot *plot = chart->plot;
    const struct table *table = plot->table;
    int mode = table->metadata ? loop_column(plot, "mode") : -1;
    int item;
    while ((item = plot_next(plot, error)) > 0) {
        double x = table->time_column < 0 ? (double)plot->rows : table->time;
        if (!isfinite(x))
            continue;
        if (item == TABLE_EVENT) {
            note_event(&chart->marks, table);
            continue;
        }
        for (int i = 0; i < table->column_count; i++)
            if (chart->traces[i])
                trace_add(chart->traces[i], x, table->row[i]);
        if (mode >= 0)
            trace_add(&chart->unarmed, x, table->row[mode] != CTRLD_MODE_ARMED);
    }
    return item;
}

static bool is_blank(const struct trace *trace)
{
    struct range range = trace_y_range(trace);
    return range.low >= 0 && range.high <= 0;
}

/* Every state has a setpoint, but one that is zero throughout matters only if the rig names it. */
static bool adds_something(const struct chart *chart, int column, int kind,
                           const struct trace *trace)
{
    const struct trace *own = chart->traces[column];
    if (kind == REQUESTED) {
        for (int i = 0; i < trace->count; i++)
            if (trace->runs[i].low.y != own->runs[i].low.y ||
                trace->runs[i].high.y != own->runs[i].high.y)
                return true;
        return false;
    }
    int variable = plot_variable(chart->plot, column);
    return !is_blank(trace) || (kind == SETPOINT && variable >= 0 && variable < MAX_STATES &&
                                chart->plot->rig->targets >> variable & 1);
}

static void add_lines(const struct chart *chart, int column, struct panel *panel)
{
    struct line own = {chart->traces[column], NULL, BLUE, false};
    for (int kind = 0; kind < COMPANION_COUNT; kind++) {
        int other = companion(chart->plot, column, kind);
        if (kind == SETPOINT)
            panel->lines[panel->line_count++] = own;
        if (other < 0 || !adds_something(chart, column, kind, chart->traces[other]))
            continue;
        own.label = "applied";
        panel->lines[panel->line_count] = companions[kind];
        panel->lines[panel->line_count++].trace = chart->traces[other];
    }
}

static void add_level(struct panel *panel, struct range near, double value, bool is_limit)
{
    if (value >= near.low && value <= near.high && panel->level_count < PANEL_MAX_LEVELS)
        panel->levels[panel->level_count++] = (struct level){value, is_limit};
}

/* Bounds are found where the constraints' verdict changes, so they may be written in any way. */
static int add_levels(const struct plot *plot, int variable, struct panel *panel,
                      struct error *error)
{
    struct range data = panel_range(panel);
    double reach = REACH * (data.high > data.low ? data.high - data.low : fabs(data.low));
    struct range near = {data.low - reach, data.high + reach};
    if (variable < 0 || !isfinite(near.high - near.low))
        return 0;
    add_level(panel, near, plot->rig->model->signals[variable].min, true);
    add_level(panel, near, plot->rig->model->signals[variable].max, true);

    CLEANUP(constraints_close) struct constraints part = {0};
    TRY(plot_constraints(plot, variable, -1, &part, error));
    double step = (near.high - near.low) / SEARCH_STEPS;
    bool before = false;
    for (int i = 0; i <= SEARCH_STEPS; i++) {
        struct range bracket = {near.low + (i - 1) * step, near.low + i * step};
        bool now = plot_forbids(&part, variable, -1, (struct point){bracket.high, 0});
        if (i > 0 && now != before) {
            for (int halving = 0; halving < 20; halving++) {
                struct point middle = {(bracket.low + bracket.high) / 2, 0};
                *(plot_forbids(&part, variable, -1, middle) == now ? &bracket.high : &bracket.low) =
                    middle.x;
            }
            add_level(panel, near, bracket.low, false);
        }
        before = now;
    }
    return 0;
}

/* By default there is no panel for text, nor for the estimate of an observer that is off. */
static int fill_panels(struct chart *chart, struct error *error)
{
    const struct plot *plot = chart->plot;
    int count = 0;
    for (int i = 0; i < chart->count; i++) {
        int column = chart->columns[i];
        const struct trace *trace = chart->traces[column];
        bool is_empty = isinf(trace_y_range(trace).low) ||
                        (has_suffix(name_of(plot, column), "disturbance") && is_blank(trace));
        if (chart->by_default && is_empty)
            continue;
        struct panel *panel = &chart->panels[count];
        panel->name = name_of(plot, column);
        panel->unit = plot_unit(plot, column, chart->units[count++]);
        add_lines(chart, column, panel);
        TRY(add_levels(plot, plot_variable(plot, column), panel, error));
    }
    return count ? count : FAIL(error, -EINVAL, "%s has no numbers to draw", plot->table->path);
}

int plot_signals(struct plot *plot, struct error *error)
{
    CLEANUP(chart_free_at_exit) struct chart *chart = calloc(1, sizeof *chart);
    if (!chart)
        return FAIL_MEMORY(error);
    chart->plot = plot;
    TRY(choose_columns(chart, error));
    TRY(gather(chart, error));
    int count = fill_panels(chart, error);
    TRY(count);
    int override = loop_column(plot, "override");
    struct panels panels = {
        count,
        chart->panels,
        {{override < 0 ? NULL : chart->traces[override], "override"},
         {&chart->unarmed, "fallback or stopped"}},
        &chart->marks,
    };
    plot->figure.x_label = plot->table->time_column < 0 ? "row" : "time (s)";
    return panels_draw(&panels, &plot->figure, error);
}
