#include "lib/learning/grid.h"

#define EDGE_TOLERANCE 1e-9 /* of an axis: rounding does not put a state off the grid */

static int cell_count(const struct axis *axis)
{
    return axis->kind == AXIS_CIRCLE ? axis->nodes : axis->nodes - 1;
}

void grid_finish(struct grid *grid)
{
    grid->node_count = 1;
    for (int i = grid->axis_count - 1; i >= 0; i--) {
        struct axis *axis = &grid->axes[i];
        axis->density = cell_count(axis) / (axis->high - axis->low);
        axis->stride = grid->node_count;
        grid->node_count *= axis->nodes;
    }
}

void grid_node(const struct grid *grid, int node, double *state)
{
    for (int i = 0; i < grid->axis_count; i++) {
        const struct axis *axis = &grid->axes[i];
        int index = node / axis->stride % axis->nodes;
        state[i] = lesser(axis->low + index / axis->density, axis->high);
    }
}

void grid_draw(const struct grid *grid, struct random *random, double *state)
{
    for (int i = 0; i < grid->axis_count; i++)
        state[i] = random_uniform(random, grid->axes[i].low, grid->axes[i].high);
}

bool grid_confine(const struct grid *grid, double *state)
{
    bool off = false;
    for (int i = 0; i < grid->axis_count; i++) {
        const struct axis *axis = &grid->axes[i];
        double value = state[i];
        if (value >= axis->low && value <= axis->high)
            continue;
        double middle = (axis->low + axis->high) / 2;
        if (axis->kind != AXIS_LINE)
            value = middle + wrap_angle(value - middle);
        state[i] = lesser(greater(value, axis->low), axis->high);
        off |= !(fabs(value - state[i]) <= EDGE_TOLERANCE * (axis->high - axis->low));
    }
    return off;
}

struct cell grid_locate(const struct grid *grid, const double *state)
{
    struct cell cell = {0};
    int corner = 0;
    unsigned wraps = 0;
    for (int i = 0; i < grid->axis_count; i++) {
        const struct axis *axis = &grid->axes[i];
        double position = (state[i] - axis->low) * axis->density;
        int below = (int)lesser(position, cell_count(axis) - 1);
        corner += below * axis->stride;
        wraps |= (below == axis->nodes - 1) << i;
        cell.fraction[i] = (float)(position - below);
    }
    cell.corner = corner;
    cell.wraps = wraps;
    return cell;
}
