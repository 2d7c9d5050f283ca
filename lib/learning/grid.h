/* A regular grid over a few states, and multilinear interpolation on it. Nodes are numbered
 * row-major. All [rt]. */
#pragma once

#include <stdint.h>

#include "lib/base/random.h"
#include "lib/math/scalar.h"

#define GRID_MAX_AXES 4
#define GRID_MAX_CORNERS (1 << GRID_MAX_AXES)
#define GRID_MIN_SPAN 1e-30 /* of an axis */
#define GRID_MAX_REACH 1e30 /* of its ends, from zero */

enum axis_kind {
    AXIS_LINE,
    AXIS_ARC,    /* part of an angle's turn */
    AXIS_CIRCLE, /* a whole turn: `high` is the first node again */
};

struct axis {
    enum axis_kind kind;
    int nodes; /* at least 2 */
    double low;
    double high;
    double density; /* cells in each unit of the state */
    int stride;
};

struct grid {
    int axis_count;
    int node_count; /* less than 2^28 */
    struct axis axes[GRID_MAX_AXES];
};

/* Where a state lies. Small, since a trainer keeps millions. */
struct cell {
    uint32_t corner : 28; /* the node below it on every axis */
    uint32_t wraps : 4;   /* bit i: the node above it on axis i is that axis's first */
    float fraction[GRID_MAX_AXES];
};

/* Fills in the densities, the strides and the number of nodes. */
void grid_finish(struct grid *grid);

void grid_node(const struct grid *grid, int node, double *state);

/* A state drawn uniformly. */
void grid_draw(const struct grid *grid, struct random *random, double *state);

/* Brings each angle to within half a turn of its axis's middle, and a state beyond an end to that
 * end (NaN to the lower). Returns whether the state was off the grid. */
bool grid_confine(const struct grid *grid, double *state);

/* The cell of a confined state. */
struct cell grid_locate(const struct grid *grid, const double *state);

/* The nodes of a cell and their weights; returns their number. `axis_count` is the grid's; a caller
 * that passes a constant gets straight-line code. */
static inline __attribute__((always_inline)) int grid_corners(const struct grid *grid,
                                                              int axis_count,
                                                              const struct cell *cell, int *nodes,
                                                              double *weights)
{
    int count = 1;
    nodes[0] = cell->corner;
    weights[0] = 1;
#pragma GCC unroll 4
    for (int i = 0; i < axis_count; i++) {
        const struct axis *axis = &grid->axes[i];
        int step = cell->wraps >> i & 1 ? (1 - axis->nodes) * axis->stride : axis->stride;
#pragma GCC unroll 8
        for (int k = 0; k < count; k++) {
            nodes[k + count] = nodes[k] + step;
            weights[k + count] = weights[k] * cell->fraction[i];
            weights[k] -= weights[k + count];
        }
        count *= 2;
    }
    return count;
}
