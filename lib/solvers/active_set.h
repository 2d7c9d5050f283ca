/* Rows joining and leaving the active set of nearest.h. For use inside a SIMD_KERNEL. All [rt]. */
#pragma once

#include "lib/math/scalar.h"
#include "lib/solvers/nearest.h"

/* A row whose squared distance from the span of the active rows is less than this lies in it. */
#define DEPENDENT 1e-13

/* Below this, that distance has lost too many digits to cancellation, and is measured directly. */
#define CANCELLED 1e-8

enum row_status {
    ROW_FREE,
    ROW_ACTIVE,
    ROW_WAIVED, /* the active rows fix its value, which misses its bound only by rounding */
};

SIMD_INLINE double bound_at(const struct nearest *solver, int row, double side)
{
    return side > 0 ? solver->high[row] : solver->low[row];
}

SIMD_INLINE const double *gram_row(struct nearest *solver, int row)
{
    double *gram = solver->gram + row * solver->width;
    if (__builtin_expect(solver->gram_known[row], true))
        return gram;
    int stride = solver->stride;
    for (int i = 0; i < solver->width; i += QUAD)
        four_products(&QUAD_AT(gram + i), solver->matrix + i * stride, stride,
                      solver->matrix + row * stride, stride);
    gram[row] += solver->softness[row];
    solver->gram_known[row] = true;
    return gram;
}

/* Puts the products of a row with the active rows in `column`, and returns the row's value. */
SIMD_INLINE double gather(struct nearest *solver, int row)
{
    const double *gram = gram_row(solver, row);
    const int *active = solver->active;
    double *column = solver->column;
    const double *multipliers = solver->multipliers;
    quad sum = {0};
    for (int i = 0, count = solver->factor.count; i < count; i += QUAD) {
        quad part = {gram[active[i]], gram[active[i + 1]], gram[active[i + 2]],
                     gram[active[i + 3]]};
        QUAD_AT(column + i) = part;
        sum += part * QUAD_AT(multipliers + i);
    }
    return solver->offset[row] - QUAD_SUM(sum);
}

/* After gather(): puts in `direction` the mix of active rows that is nearest to the row, and
 * returns the squared distance between them. */
SIMD_INLINE double project(struct nearest *solver, int row)
{
    int count = solver->factor.count;
    double pivot = solver->gram[row * solver->width + row] -
                   factor_solve(&solver->factor, solver->column, solver->direction);
    if (__builtin_expect(pivot > CANCELLED, true))
        return pivot;

    int stride = solver->stride;
    copy_values(solver->remainder, solver->matrix + row * stride, stride);
    pivot = solver->softness[row];
    for (int i = 0; i < count; i++) {
        double share = solver->direction[i];
        subtract_row(solver->remainder, share, solver->matrix + solver->active[i] * stride, stride);
        pivot += share * share * solver->softness[solver->active[i]];
    }
    for (int j = 0; j < stride; j++)
        pivot += solver->remainder[j] * solver->remainder[j];
    return pivot;
}

SIMD_INLINE bool can_join(const struct nearest *solver, double pivot)
{
    return pivot > DEPENDENT && solver->factor.count < solver->capacity;
}

/* After project(). */
SIMD_INLINE void activate(struct nearest *solver, int row, double side, double multiplier,
                          double pivot)
{
    int place = solver->factor.count;
    solver->active[place] = row;
    solver->active_gram[place] = solver->gram + row * solver->width;
    solver->sides[place] = side;
    solver->multipliers[place] = multiplier;
    solver->status[row] = ROW_ACTIVE;
    factor_append(&solver->factor, solver->direction, pivot);
}

SIMD_INLINE void deactivate(struct nearest *solver, int place)
{
    int last = solver->factor.count - 1;
    solver->status[solver->active[place]] = ROW_FREE;
    solver->active[place] = solver->active[last];
    solver->active_gram[place] = solver->active_gram[last];
    solver->sides[place] = solver->sides[last];
    solver->multipliers[place] = solver->multipliers[last];
    solver->multipliers[last] = 0;
    factor_remove(&solver->factor, place, solver->direction);
    solver->iterations++;
}

/* Corrects the multipliers so that the active rows, now at `values`, come to their bounds. */
SIMD_INLINE void correct_multipliers(struct nearest *solver, const double *values)
{
    int count = solver->factor.count;
    for (int i = 0; i < count; i++) {
        int row = solver->active[i];
        solver->column[i] = values[row] - bound_at(solver, row, solver->sides[i]);
    }
    factor_solve(&solver->factor, solver->column, solver->direction);
    subtract_row(solver->multipliers, -1, solver->direction, round_up(count, QUAD));
}

SIMD_INLINE void clear_multipliers(struct nearest *solver)
{
    zero_values(solver->multipliers, round_up(solver->factor.count, QUAD));
}

/* Drops rows until every multiplier pushes away from its bound, as the method requires. */
SIMD_INLINE void drop_pulling_rows(struct nearest *solver)
{
    for (;;) {
        int worst = -1;
        double least = 0;
        for (int i = 0; i < solver->factor.count; i++)
            if (solver->sides[i] * solver->multipliers[i] < least) {
                least = solver->sides[i] * solver->multipliers[i];
                worst = i;
            }
        if (worst < 0)
            return;
        deactivate(solver, worst);
        clear_multipliers(solver);
        correct_multipliers(solver, solver->offset);
    }
}

/* Whether an entry of a warm start names a bound that exists. */
SIMD_INLINE bool names_a_bound(const struct nearest *solver, int entry)
{
    int row = abs(entry) - 1;
    return row >= 0 && row < solver->rows && fabs(bound_at(solver, row, entry)) < NEAREST_HUGE;
}

/* Makes active as much of a warm start as is independent and pushes. */
SIMD_INLINE void start_from(struct nearest *solver, const struct qp_warm *warm)
{
    int count = warm->count <= solver->rows ? warm->count : 0;
    clear_multipliers(solver);
    memset(solver->status, ROW_FREE, solver->rows);

    int kept = 0;
    for (; kept < count && kept < solver->factor.pristine; kept++) {
        int entry = warm->rows[kept];
        if (abs(entry) - 1 != solver->active[kept] || !names_a_bound(solver, entry))
            break;
        solver->sides[kept] = entry > 0 ? 1 : -1;
        solver->status[solver->active[kept]] = ROW_ACTIVE;
    }
    factor_truncate(&solver->factor, kept);

    for (int i = kept; i < count; i++) {
        int entry = warm->rows[i];
        int row = abs(entry) - 1;
        if (!names_a_bound(solver, entry) || solver->status[row] == ROW_ACTIVE)
            continue;
        gather(solver, row);
        double pivot = project(solver, row);
        if (can_join(solver, pivot))
            activate(solver, row, entry > 0 ? 1 : -1, 0, pivot);
    }
    correct_multipliers(solver, solver->offset);
    drop_pulling_rows(solver);
}
