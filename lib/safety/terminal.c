/* The terminal set at run time. invariant.c proves a set, and terminal_search.c looks for the best.
 */
#include "lib/safety/terminal.h"

#include "lib/math/simd.h"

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

bool terminal_set_rows(struct terminal *terminal, const double *faces, int count, int size)
{
    terminal->row_count = count;
    terminal->rows = calloc((size_t)round_up(count, QUAD) * size, sizeof *terminal->rows);
    for (int k = 0; terminal->rows && k < count; k++)
        for (int j = 0; j < size; j++)
            terminal->rows[(k / QUAD * size + j) * QUAD + k % QUAD] =
                faces[k * (size + 1) + j] / faces[k * (size + 1) + size];
    return terminal->rows;
}

static bool row_holds(const struct terminal *terminal, int index, const struct tube *tube,
                      const double *offset)
{
    int size = tube->rows;
    double row[MAX_POINT];
    for (int j = 0; j < size; j++)
        row[j] = terminal->rows[(index / QUAD * size + j) * QUAD + index % QUAD];
    double slack = 1 - fabs(dot(row, offset, size));
    return slack >= 0 && tube_support(tube, row, size) <= slack;
}

/* The first row from `first` on that the tube's box does not settle; `row_count` if there is none.
 * Or, if `worst`, the one that it breaks the most. */
SIMD_KERNEL static int scan(const struct terminal *terminal, int first, const double *offset,
                            const double *radius, int size, bool worst)
{
    int found = terminal->row_count;
    double limit = 1;
    for (int k = first / QUAD * QUAD; k < terminal->row_count; k += QUAD) {
        quad along = {0};
        quad spread = {0};
        for (int j = 0; j < size; j++) {
            quad entries = QUAD_AT(terminal->rows + k * size + j * QUAD);
            along += entries * offset[j];
            spread += QUAD_ABS(entries) * radius[j];
        }
        quad reach = QUAD_ABS(along) + spread;
        quad_bits within = reach <= limit;
        if (within[0] & within[1] & within[2] & within[3])
            continue;
        for (int lane = 0; lane < QUAD; lane++) {
            if (reach[lane] <= limit || k + lane < first)
                continue;
            found = k + lane;
            limit = reach[lane];
            if (!worst)
                return found;
        }
    }
    return found;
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
    if (!row_holds(terminal, *hint, tube, offset))
        return false;

    /* The row that the box breaks the most is the likeliest to fail, now and at the next steps. */
    int row = scan(terminal, 0, offset, tube->radius, size, true);
    for (int next = 0; row < terminal->row_count; next = row + 1) {
        if (!row_holds(terminal, row, tube, offset)) {
            *hint = row;
            return false;
        }
        row = scan(terminal, next, offset, tube->radius, size, false);
    }
    return true;
}
