/* ctrlctl plot: figures from recordings and CSV files. */
#include "tools/ctrlctl/plot.h"

#include <string.h>

#include "lib/chain/signals.h"
#include "lib/plot/heat.h"
#include "lib/plot/histogram.h"
#include "lib/plot/path.h"
#include "tools/ctrlctl/commands.h"

int plot_next(struct plot *plot, struct error *error)
{
    const struct table *table = plot->table;
    int item;
    while ((item = table_next(plot->table, error)) > 0) {
        if (item != TABLE_SNAPSHOT && !(table->time < plot->from || table->time > plot->to)) {
            plot->rows += item == TABLE_ROW;
            return item;
        }
        if (item == TABLE_ROW && table->time > plot->to)
            break;
    }
    TRY(item);
    if (plot->rows == 0)
        return FAIL(error, -EINVAL, "%s has no rows%s", table->path,
                    isfinite(plot->from) || isfinite(plot->to) ? " in that span of time" : "");
    return TABLE_END;
}

int plot_column(const struct plot *plot, const char *name)
{
    for (int i = 0; i < plot->table->column_count; i++)
        if (strcmp(plot->table->columns[i].name, name) == 0)
            return i;
    return -1;
}

const char *plot_unit(const struct plot *plot, int column, char unit[LABEL_SIZE])
{
    const struct table_column *known = &plot->table->columns[column];
    for (int i = 0; !*known->unit && plot->rig && i < signals_count(plot->rig->model); i++) {
        char name[SIGNAL_NAME_SIZE];
        signals_label(plot->rig->model, i, name, unit);
        if (strcmp(name, known->name) == 0)
            return unit;
    }
    snprintf(unit, LABEL_SIZE, "%s", known->unit);
    return unit;
}

int plot_variable(const struct plot *plot, int column)
{
    for (int i = 0; plot->rig && i < plot->rig->model->first[KIND_DISTURBANCE]; i++)
        if (strcmp(plot->rig->model->signals[i].name, plot->table->columns[column].name) == 0)
            return i;
    return -1;
}

static int compile(const struct model *model, const struct node *const *nodes, int count,
                   struct formula *formula, struct error *error)
{
    return formula_compile(formula, model, nodes, count, USES_STATES | USES_INPUTS | AS_INEQUALITY,
                           error);
}

int plot_constraints(const struct plot *plot, int first, int second, struct constraints *part,
                     struct error *error)
{
    const struct node *chosen[MAX_CONSTRAINTS];
    for (int i = 0; i < plot->constraints.count; i++) {
        const struct model *model = plot->rig->model;
        const struct node *node = plot->constraints.node->items[i];
        CLEANUP(formula_close) struct formula alone = {0};
        TRY(compile(model, &node, 1, &alone, error));
        bool fits = true;
        for (int other = 0; fits && other < model->first[KIND_DISTURBANCE]; other++)
            fits = other == first || other == second || !tape_uses(alone.tape, other);
        if (fits)
            chosen[part->count++] = node;
    }
    return part->count ? compile(plot->rig->model, chosen, part->count, &part->excess, error) : 0;
}

bool plot_forbids(const struct constraints *part, int first, int second, struct point values)
{
    double variables[MAX_STATES + MAX_INPUTS];
    if (part->count == 0)
        return false;
    const struct model *model = part->excess.model;
    for (int i = 0; i < model->first[KIND_DISTURBANCE]; i++)
        variables[i] = i == first ? values.x : i == second ? values.y : 0;
    return constraints_margin(part, variables, variables + model->state_count, NULL) < 0;
}

/* The columns that an option lists, which also label the figure's axes. */
struct choice {
    int columns[3];
    char units[3][LABEL_SIZE];
    char labels[3][LABEL_SIZE];
};

static int choose(struct plot *plot, const char *option, int count, struct choice *choice,
                  struct error *error)
{
    CLEANUP(free_at_exit) char *names = strdup(option_text(plot->arguments, option));
    if (!names)
        return FAIL_MEMORY(error);
    char *rest = names;
    for (int i = 0; i < count; i++) {
        const char *name = strsep(&rest, ",");
        if (!name || (i == count - 1) != !rest)
            return FAIL(error, -EINVAL, "--%s takes %d names, with commas between", option, count);
        TRY(choice->columns[i] = table_find(plot->table, name, error));
        figure_label(name, plot_unit(plot, choice->columns[i], choice->units[i]),
                     choice->labels[i]);
    }
    return 0;
}

static struct figure labelled(const struct plot *plot, const char *x_label, const char *y_label)
{
    return (struct figure){plot->figure.path, plot->figure.title, x_label, y_label};
}

struct plane {
    struct constraints part;
    int x;
    int y;
};

static bool is_forbidden(void *context, struct point point)
{
    const struct plane *plane = context;
    return plot_forbids(&plane->part, plane->x, plane->y, point);
}

static int plot_path(struct plot *plot, struct error *error)
{
    struct choice choice;
    TRY(choose(plot, "path", 2, &choice, error));
    CLEANUP(path_free_at_exit) struct path *path = path_new();
    if (!path)
        return FAIL_MEMORY(error);
    int item;
    while ((item = plot_next(plot, error)) > 0)
        if (item == TABLE_ROW)
            path_add(path, (struct point){plot->table->row[choice.columns[0]],
                                          plot->table->row[choice.columns[1]]});
    TRY(item);

    struct plane plane = {.x = plot_variable(plot, choice.columns[0]),
                          .y = plot_variable(plot, choice.columns[1])};
    struct path_style style = {*choice.units[0] && strcmp(choice.units[0], choice.units[1]) == 0,
                               is_forbidden, &plane};
    struct figure figure = labelled(plot, choice.labels[0], choice.labels[1]);
    int result = plot_constraints(plot, plane.x, plane.y, &plane.part, error);
    if (result == 0)
        result = path_draw(path, &figure, &style, error);
    constraints_close(&plane.part);
    return result;
}

static int plot_heat(struct plot *plot, struct error *error)
{
    struct choice choice;
    TRY(choose(plot, "heat", 3, &choice, error));
    CLEANUP(heat_free_at_exit) struct heat *heat = heat_new();
    if (!heat)
        return FAIL_MEMORY(error);
    int item;
    while ((item = plot_next(plot, error)) > 0) {
        const double *row = plot->table->row;
        if (item == TABLE_ROW)
            TRY(heat_add(heat, row[choice.columns[0]], row[choice.columns[1]],
                         row[choice.columns[2]], error));
    }
    TRY(item);
    struct figure figure = labelled(plot, choice.labels[0], choice.labels[1]);
    return heat_draw(heat, &figure, choice.labels[2], error);
}

static int plot_latency(struct plot *plot, struct error *error)
{
    const int columns[] = {plot_column(plot, "latency_ns"), plot_column(plot, "compute_ns")};
    struct histogram histograms[] = {{.label = "wake-up latency"}, {.label = "time in the tick"}};
    int count = columns[1] < 0 ? 1 : 2;
    if (columns[0] < 0)
        return FAIL_WITH(error, -EINVAL, "record a running daemon: a simulation has no timing",
                         "%s has no column latency_ns", plot->table->path);
    int item;
    while ((item = plot_next(plot, error)) > 0)
        for (int i = 0; item == TABLE_ROW && i < count; i++)
            histogram_add(&histograms[i], plot->table->row[columns[i]] / 1e3);
    TRY(item);
    struct figure figure = labelled(plot, "time (µs)", "ticks");
    return histograms_draw(histograms, count, &figure, error);
}

static int read_options(struct plot *plot, struct error *error)
{
    const struct arguments *arguments = plot->arguments;
    plot->figure = (struct figure){.path = option_text(arguments, "output"),
                                   .title = option_text(arguments, "title")};
    if (!plot->figure.path)
        return FAIL_WITH(error, -EINVAL, "add -o FILE.png, .svg or .pdf", "plot needs an output");
    int kinds = (arguments->operand_count > 1) + !!option_text(arguments, "path") +
                !!option_text(arguments, "heat") + !!option_text(arguments, "latency");
    if (kinds > 1)
        return FAIL(error, -EINVAL, "choose one of SIGNAL..., --path, --heat and --latency");
    TRY(option_real(arguments, "from", -1e18, 1e18, &plot->from, error));
    TRY(option_real(arguments, "to", -1e18, 1e18, &plot->to, error));
    if (plot->from >= plot->to)
        return FAIL(error, -EINVAL, "--from must be before --to");
    return figure_check(plot->figure.path, error);
}

static int open_run(struct plot *plot, struct error *error)
{
    const struct arguments *arguments = plot->arguments;
    const char *rig = option_text(arguments, "rig");
    TRY(table_open(arguments->operands[0], &plot->table, error));
    if (plot->table->time_column < 0 && (isfinite(plot->from) || isfinite(plot->to)))
        return FAIL(error, -EINVAL, "%s has no column of time for --from and --to",
                    plot->table->path);
    if (isfinite(plot->from))
        table_skip_before(plot->table, plot->from);
    if (rig)
        TRY(rig_load(rig, arguments->sets, arguments->set_count, &plot->rig, error));
    else if (plot->table->rig_text || arguments->set_count > 0)
        TRY(table_rig(plot->table, arguments->sets, arguments->set_count, &plot->rig, error));
    return plot->rig ? constraints_read(plot->rig, &plot->constraints, error) : 0;
}

static int draw(struct plot *plot, struct error *error)
{
    TRY(read_options(plot, error));
    TRY(open_run(plot, error));
    if (option_text(plot->arguments, "path"))
        return plot_path(plot, error);
    if (option_text(plot->arguments, "heat"))
        return plot_heat(plot, error);
    if (option_text(plot->arguments, "latency"))
        return plot_latency(plot, error);
    return plot_signals(plot, error);
}

static int run(const struct arguments *arguments)
{
    struct plot plot = {arguments, .from = -INFINITY, .to = INFINITY};
    struct error error;
    int result = draw(&plot, &error);
    if (result == 0 && plot.table->cut)
        fprintf(stderr, "ctrlctl: %s was cut short; this is what it holds\n", plot.table->path);
    if (result == 0 && arguments->json)
        report_json(json_pack("{s:o?, s:I}", "output", json_string(plot.figure.path), "rows",
                              (json_int_t)plot.rows));
    constraints_close(&plot.constraints);
    rig_free(plot.rig);
    table_free(plot.table);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command plot_command = {
    .name = "plot",
    .operands = "FILE [SIGNAL...]",
    .summary = "Draw a recording or a CSV file",
    .details =
        "By default, a panel for each state and input over time, with setpoints, constraints,\n"
        "overrides, swaps and faults. A spike of one tick shows, however long the file.\n"
        "It needs gnuplot.",
    .min_operands = 1,
    .max_operands = -1,
    .reads_rig = true,
    .options =
        {
            {"output", 'o', "FILE", "the figure: .png, .svg or .pdf"},
            {"from", 0, "S", "start at this time"},
            {"to", 0, "S", "end at this time"},
            {"rig", 0, "RIG", "take units and constraints from this rig, for a CSV file"},
            {"title", 0, "TEXT", "put this above the figure"},
            {"path", 0, "X,Y", "draw one signal against another"},
            {"latency", 0, NULL, "draw histograms of the loop's timing"},
            {"heat", 0, "X,Y,Z", "draw a heat map of Z, from a sweep's CSV"},
        },
    .run = run,
};
