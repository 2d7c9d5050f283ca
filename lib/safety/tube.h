/* One slice of a tube: a zonotope, centre + sum(generator[k] * [-1, 1]).
 *
 * Its rows are the states, the inputs in force and, during a step of the plan, the inputs that they
 * are moving to. Each row lies whole in memory, so that every operation is a sum of rows. */
#pragma once

#include "lib/safety/filter.h"

#define MAX_ROWS (MAX_STATES + 2 * MAX_INPUTS)

struct tube {
    int rows; /* in use */
    int count;
    int capacity;
    double centre[MAX_ROWS];
    double radius[MAX_ROWS]; /* bounds the sum of magnitudes in each row */
    double *row[MAX_ROWS];
    double *spare[MAX_ROWS];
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

/* Replaces the generators of `count` rows from `first` on by weighted sums of the first `length`
 * rows; `weights` is count x length. They may be new rows. The centre is the caller's to set. */
void tube_map(struct tube *tube, int first, int count, const double *weights, int length);

/* Moves the last `count` rows into the place of the `count` before them. */
void tube_shift(struct tube *tube, int count);

/* If more than `most` generators are in use, encloses the smaller half in as many as there are
 * rows. The arena is of the order of the rows. */
void tube_reduce(struct tube *tube, int most, struct arena arena);

static inline struct interval tube_range(const struct tube *tube, int row)
{
    return interval_around(tube->centre[row], tube->radius[row]);
}
