#include "tools/ctrlctl/sweep_plot.h"

#include "lib/base/suggest.h"
#include "lib/plot/curve.h"
#include "lib/plot/heat.h"
#include "tools/ctrlctl/sweep_table.h"

static int find_column(const struct sweep *sweep, const char *wanted, struct error *error)
{
    struct suggestion suggestion = {.typed = wanted};
    for (int i = 0; i < sweep_result_count(sweep); i++) {
        char name[RESULT_NAME_SIZE];
        sweep_result_name(sweep, i, name);
        if (strcmp(name, wanted) == 0)
            return i;
        suggestion_offer(&suggestion, name, (int)strlen(name));
    }
    error_cause(error, "the sweep has no result '%.64s' to show", wanted);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

/* NaN if the value is not a number. */
static double number_at(const struct axis *axis, int position)
{
    char *end;
    double value = strtod(json_string_value(json_array_get(axis->values, position)), &end);
    return *end ? NAN : value;
}

int sweep_plot_check(const struct sweep *sweep, const char *column, const char *path,
                     struct error *error)
{
    TRY(find_column(sweep, column, error));
    if (sweep->axis_count == 0)
        return FAIL_WITH(error, -EINVAL, "add --vary", "a plot needs a key for its axis");
    for (int i = 0; i < sweep->axis_count && i < 2; i++) {
        const struct axis *axis = &sweep->axes[i];
        if (sweep->axis_count > 1 && axis->count > HEAT_MAX_SIDE)
            return FAIL(error, -EINVAL, "a heat map takes at most %d values of '%s'", HEAT_MAX_SIDE,
                        axis->key);
        for (int j = 0; j < axis->count; j++)
            if (!isfinite(number_at(axis, j)))
                return FAIL_WITH(error, -EINVAL, "vary keys with numbers first",
                                 "'%s' cannot be an axis of the plot", axis->key);
    }
    return figure_check(path, error);
}

static int draw_curve(const struct pool *pool, int column, const char *label, struct figure figure,
                      struct error *error)
{
    const struct sweep *sweep = pool->sweep;
    const struct axis *axis = &sweep->axes[0];
    CLEANUP(free_at_exit) struct point *points = calloc(axis->count, sizeof *points);
    if (!points)
        return FAIL_MEMORY(error);
    int count = 0;
    for (int run = pool->first, end = run + pool->count; run < end; count++) {
        int position = sweep_position(sweep, run, 0);
        int start = run;
        double sum = 0;
        for (; run < end && sweep_position(sweep, run, 0) == position; run++)
            sum += sweep_result(pool_row(pool, run), column);
        points[count] = (struct point){number_at(axis, position), sum / (run - start)};
    }
    figure.x_label = axis->key;
    figure.y_label = label;
    return curve_draw(points, count, axis->logarithmic && number_at(axis, 0) > 0, &figure, error);
}

static int draw_heat(const struct pool *pool, int column, const char *label, struct figure figure,
                     struct error *error)
{
    const struct sweep *sweep = pool->sweep;
    CLEANUP(heat_free_at_exit) struct heat *heat = heat_new();
    if (!heat)
        return FAIL_MEMORY(error);
    for (int run = pool->first; run < pool->first + pool->count; run++) {
        double place[2];
        for (int i = 0; i < 2; i++) {
            double value = number_at(&sweep->axes[i], sweep_position(sweep, run, i));
            place[i] = sweep->axes[i].logarithmic ? log10(fabs(value)) : value;
        }
        TRY(heat_add(heat, place[0], place[1], sweep_result(pool_row(pool, run), column), error));
    }
    char labels[2][LABEL_SIZE];
    for (int i = 0; i < 2; i++)
        snprintf(labels[i], LABEL_SIZE, sweep->axes[i].logarithmic ? "log10 |%s|" : "%s",
                 sweep->axes[i].key);
    figure.x_label = labels[0];
    figure.y_label = labels[1];
    return heat_draw(heat, &figure, label, error);
}

int sweep_plot(const struct pool *pool, const char *column, const char *path, struct error *error)
{
    const struct sweep *sweep = pool->sweep;
    int index = find_column(sweep, column, error);
    TRY(index);
    int cells = sweep->axes[0].count * (sweep->axis_count > 1 ? sweep->axes[1].count : 1);
    char label[LABEL_SIZE];
    if (sweep->run_count > cells)
        snprintf(label, sizeof label, "%s, mean of %d runs", column, sweep->run_count / cells);
    else
        snprintf(label, sizeof label, "%s", column);
    struct figure figure = {.path = path, .title = sweep->rig->name};
    return (sweep->axis_count > 1 ? draw_heat : draw_curve)(pool, index, label, figure, error);
}
