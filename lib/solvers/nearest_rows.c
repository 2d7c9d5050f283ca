/* The solver's memory and its rows. */
#include <errno.h>

#include "lib/math/matrix.h"
#include "lib/solvers/nearest.h"

/* Hands out the next `count` doubles of a block, or only counts them if there is no block yet. */
static void *carve(double *block, int *used, int count)
{
    int start = *used;
    *used += round_up(count, CACHE_LINE / sizeof(double));
    return block ? block + start : NULL;
}

/* Returns the size of the block. No element is larger than a double. */
static int lay_out(struct nearest *solver, double *block)
{
    int used = 0;
    int width = solver->width;
    int places = solver->factor.stride;
    solver->scale = carve(block, &used, width);
    solver->unit = carve(block, &used, width);
    solver->softness = carve(block, &used, width);
    solver->low = carve(block, &used, width);
    solver->high = carve(block, &used, width);
    solver->gram_known = carve(block, &used, width);
    solver->offset = carve(block, &used, width);
    solver->values = carve(block, &used, width);
    solver->status = carve(block, &used, width);
    solver->candidates = carve(block, &used, width);
    solver->violations = carve(block, &used, width);
    solver->active = carve(block, &used, places);
    solver->active_gram = carve(block, &used, places);
    solver->sides = carve(block, &used, places);
    solver->multipliers = carve(block, &used, places);
    solver->column = carve(block, &used, places);
    solver->direction = carve(block, &used, places);
    solver->remainder = carve(block, &used, solver->stride);
    solver->factor.root = carve(block, &used, places * places);
    solver->matrix = carve(block, &used, width * solver->stride);
    solver->gram = carve(block, &used, width * width);
    return used;
}

int nearest_open(struct nearest *solver, int variables, int rows, int soft_rows,
                 int iteration_limit)
{
    int capacity = variables + soft_rows < rows ? variables + soft_rows : rows;
    *solver = (struct nearest){
        .variables = variables,
        .rows = rows,
        .stride = round_up(variables, QUAD),
        .width = round_up(rows, QUAD),
        .capacity = capacity,
        .iteration_limit = iteration_limit ? iteration_limit : 4 * rows + 20,
        /* An odd number of vectors, so that a column does not crowd into a few cache sets. */
        .factor.stride = round_up(capacity, QUAD) | QUAD,
    };
    double *block = aligned_values(lay_out(solver, NULL));
    if (!block)
        return -ENOMEM;
    lay_out(solver, block);
    return 0;
}

void nearest_close(struct nearest *solver)
{
    free(solver->scale);
}

bool nearest_set_row(struct nearest *solver, int row, const double *values, double softness)
{
    double length = sqrt(dot(values, values, solver->variables) + softness);
    bool finite = length < NEAREST_HUGE;
    bool usable = finite && length > 1 / NEAREST_HUGE;
    double scale = usable ? 1 / length : 1;
    for (int j = 0; j < solver->variables; j++)
        solver->matrix[row * solver->stride + j] = usable ? scale * values[j] : 0;
    solver->scale[row] = scale;
    solver->unit[row] = usable ? length : 1;
    solver->softness[row] = usable ? softness * scale * scale : 0;
    return finite;
}

void nearest_forget(struct nearest *solver)
{
    memset(solver->gram_known, 0, solver->rows * sizeof *solver->gram_known);
    solver->factor.pristine = 0;
}

void nearest_set_bounds(struct nearest *solver, int row, double low, double high)
{
    solver->low[row] = greater(low * solver->scale[row], -NEAREST_HUGE);
    solver->high[row] = lesser(high * solver->scale[row], NEAREST_HUGE);
}

void nearest_point(const struct nearest *solver, double *point)
{
    zero_values(point, solver->variables);
    for (int i = 0; i < solver->held; i++) {
        const double *row = solver->matrix + solver->active[i] * solver->stride;
        for (int j = 0; j < solver->variables; j++)
            point[j] -= solver->multipliers[i] * row[j];
    }
}

void nearest_multipliers(const struct nearest *solver, double *multipliers)
{
    zero_values(multipliers, solver->rows);
    for (int i = 0; i < solver->held; i++) {
        /* Rounding can leave one that should be zero just past it. */
        double side = solver->sides[i];
        int row = solver->active[i];
        multipliers[row] = side * greater(side * solver->multipliers[i], 0) * solver->scale[row];
    }
}
