/* The terminal set at run time. invariant.c proves a set, and terminal_search.c looks for the best.
 */
#include "lib/safety/terminal.h"

void terminal_free(struct terminal *terminal)
{
    if (!terminal)
        return;
    free(terminal->rows);
    free(terminal);
}

void terminal_box(const struct filter *filter, const double *centre, const double *reach,
                  struct interval *states, struct interval *inputs)
{
    int n = filter->states;
    for (int i = 0; i < n; i++)
        states[i] = interval_around(centre[i], reach[i]);
    for (int i = 0; i < filter->inputs; i++) {
        const struct signal *input = &filter->model->inputs[i];
        inputs[i] = interval_common(interval_around(centre[n + i], reach[n + i]),
                                    (struct interval){input->min, input->max});
    }
}

/* How much of a row's bound the tube's centre leaves for its generators. */
static double slack_of(const double *row, const double *offset, int size)
{
    return row[size] - fabs(dot(row, offset, size));
}

/* The tube's box often settles a row; failing that, its generators do. */
static bool row_holds(const double *row, const struct tube *tube, const double *offset)
{
    double slack = slack_of(row, offset, tube->rows);
    return slack >= 0 && (dot_bound(row, tube->radius, tube->rows) <= slack ||
                          tube_support(tube, row, tube->rows) <= slack);
}

bool terminal_holds(const struct terminal *terminal, const struct tube *tube, const double *centre,
                    int *hint)
{
    int size = tube->rows;
    double offset[MAX_POINT];
    for (int i = 0; i < size; i++) {
        offset[i] = tube->centre[i] - centre[i];
        if (!(fabs(offset[i]) + tube->radius[i] <= terminal->reach[i]))
            return false;
    }
    if (!row_holds(terminal->rows + *hint * (size + 1), tube, offset))
        return false;

    /* The row with the least slack is the one that will fail for longest. */
    double least = INFINITY;
    for (int k = 0; k < terminal->row_count; k++) {
        const double *row = terminal->rows + k * (size + 1);
        double slack = slack_of(row, offset, size) / row[size];
        if (slack < least) {
            least = slack;
            *hint = k;
        }
    }
    if (!row_holds(terminal->rows + *hint * (size + 1), tube, offset))
        return false;
    for (int k = 0; k < terminal->row_count; k++)
        if (!row_holds(terminal->rows + k * (size + 1), tube, offset)) {
            *hint = k;
            return false;
        }
    return true;
}
