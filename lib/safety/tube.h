/* One slice of a tube: a zonotope, centre + sum(generator[k] * [-1, 1]), plus a small ellipsoid
 * for what reductions have left over.
 *
 * Its rows are the states, the inputs in force and, during a step of the plan, the inputs that they
 * are moving to. Each row lies whole in memory, so that every operation is a sum of rows. */
#pragma once

#include "lib/math/simd.h"
#include "lib/safety/filter.h"

#define MAX_ROWS (MAX_STATES + 2 * MAX_INPUTS)

/* Rows are worked through in blocks, and are zero from `count` to the end of its block. */
#define TUBE_BLOCK (4 * QUAD)

struct tube {
    int rows; /* in use */
    int count;
    int capacity;
    int axes; /* the ellipsoid is the unit ball under this many columns, which lie before the rows
               */
    double centre[MAX_ROWS];
    double radius[MAX_ROWS]; /* bounds the distance from the centre along each row */
    double *row[MAX_ROWS];
    double *spare[MAX_ROWS];
    double tolerance; /* of the last reduction */
    double *memory;
};

/* [setup] False if memory runs out. */
bool tube_open(struct tube *tube, int most_rows, int capacity);
void tube_close(struct tube *tube);

/* The rest are [rt]. */

/* Makes it the origin, in that many rows. */
void tube_reset(struct tube *tube, int rows);

/* Adds the generator size * direction, in which the rows from `length` on are zero. */
void tube_add(struct tube *tube, const double *direction, int length, double size);

/* Adds a generator along one row. */
void tube_add_axis(struct tube *tube, int row, double size);

/* The most that weights . (point - centre) can be, with a weight for each of the first `length`
 * rows. */
double tube_support(const struct tube *tube, const double *weights, int length);

/* The same for the difference of two rows. */
double tube_difference(const struct tube *tube, int first, int second);

/* Computes the radii afresh. */
void tube_measure(struct tube *tube);

/* Replaces the generators of `count` rows from `first` on by weighted sums of the first `length`
 * rows; `weights` is count x length. They may be new rows. The centre is the caller's to set. */
void tube_map(struct tube *tube, int first, int count, const double *weights, int length);

/* Moves the last `count` rows into the place of the `count` before them. */
void tube_shift(struct tube *tube, int count);

/* If more than `most` generators are in use, encloses the tube in one with about half as many. Only
 * between the steps of a plan. The arena is of the order of the rows. */
void tube_reduce(struct tube *tube, int most, struct arena arena);

static inline struct interval tube_range(const struct tube *tube, int row)
{
    return interval_around(tube->centre[row], tube->radius[row]);
}
