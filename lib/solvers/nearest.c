/* The iteration. Values, bounds and multipliers here are those of the scaled rows. */
#include "lib/solvers/nearest.h"

#include "lib/base/macros.h"
#include "lib/solvers/active_set.h"

/* A row may miss its bound by this much of the bound, and by the rounding, which is this much of
 * the sum of the multipliers' sizes. */
#define TOLERANCE 1e-10
#define ROUNDING 2e-15

/* A row that nothing can move, alone or given the active rows, may miss by so many times more, and
 * by this much in its own units: a bound of zero says nothing of the rounding that went into it. */
#define WAIVER 1e3
#define WAIVER_FLOOR 1e-12

/* An answer is inaccurate if it is off by this much of the active rows' offsets and bounds. */
#define ACCURACY 1e-7

#define MAX_REFINEMENTS 3

/* A row that was all but dependent leaves its rounding in the factor when it goes. So often may a
 * solve start again from its active set, with a new factor. */
#define MAX_RESTARTS 2

/* After one scan, up to so many rows are tried, the worst first. One joins if this much is left of
 * its violation once those before it have joined. */
#define TRIES_PER_SCAN 8
#define STILL_VIOLATED 0.5

SIMD_KERNEL void nearest_prepare(struct nearest *solver)
{
    for (int row = 0; row < solver->rows; row++)
        gram_row(solver, row);
}

SIMD_INLINE double tolerance(const struct nearest *solver, double bound)
{
    return solver->rounding + TOLERANCE * fabs(bound);
}

SIMD_INLINE double waiver(const struct nearest *solver, int row)
{
    return WAIVER * tolerance(solver, solver->values[row]) + WAIVER_FLOOR * solver->scale[row];
}

SIMD_INLINE double side_of(const struct nearest *solver, int row)
{
    return solver->values[row] > solver->high[row] ? 1 : -1;
}

/* Takes the offsets as the values, and returns whether all are within their bounds. */
SIMD_INLINE bool start_at_origin(struct nearest *solver, const double *offset)
{
    const double *scale = solver->scale;
    const double *low = solver->low;
    const double *high = solver->high;
    double *scaled = solver->offset;
    quad_bits inside = ~(quad_bits){0};
    for (int i = 0, width = solver->width; i < width; i += QUAD) {
        quad value = QUAD_AT(offset + i) * QUAD_AT(scale + i);
        QUAD_AT(scaled + i) = value;
        inside &= (value <= QUAD_AT(high + i)) & (value >= QUAD_AT(low + i));
    }
    return inside[0] & inside[1] & inside[2] & inside[3];
}

SIMD_INLINE bool offsets_are_sane(const struct nearest *solver)
{
    quad_bits sane = ~(quad_bits){0};
    for (int i = 0; i < solver->width; i += QUAD)
        sane &= QUAD_ABS(QUAD_AT(solver->offset + i)) < NEAREST_HUGE;
    return sane[0] & sane[1] & sane[2] & sane[3];
}

SIMD_KERNEL static void update_values(struct nearest *solver)
{
    int count = solver->factor.count;
    subtract_rows(solver->values, solver->offset, solver->active_gram, solver->multipliers, count,
                  solver->width);
    quad sum = {0};
    for (int i = 0; i < count; i += QUAD)
        sum += QUAD_ABS(QUAD_AT(solver->multipliers + i));
    solver->rounding = ROUNDING * QUAD_SUM(sum);
}

/* Lists the rows that are not active and are beyond their bounds, and returns how many. */
SIMD_INLINE int find_violations(struct nearest *solver)
{
    const double *values = solver->values;
    const double *low = solver->low;
    const double *high = solver->high;
    double rounding = solver->rounding;
    int count = 0;
    for (int i = 0, width = solver->width; i < width; i += QUAD) {
        quad above = QUAD_AT(values + i) - QUAD_AT(high + i);
        quad below = QUAD_AT(low + i) - QUAD_AT(values + i);
        quad_bits beyond = (above > rounding) | (below > rounding);
        beyond |= __builtin_shufflevector(beyond, beyond, 2, 3, 0, 1);
        if (!(beyond[0] | beyond[1]))
            continue;
        for (int row = i; row < i + QUAD; row++) {
            double violation = greater(values[row] - high[row], low[row] - values[row]);
            double allowed = solver->status[row] == ROW_WAIVED ? waiver(solver, row)
                                                               : tolerance(solver, values[row]);
            solver->candidates[count] = row;
            solver->violations[count] = violation;
            count += (violation > allowed) & (solver->status[row] != ROW_ACTIVE);
        }
    }
    return count;
}

/* The place of the multiplier that first comes to zero as `side` x `direction` is taken from them,
 * if that is before `*step`, which it then shortens; or -1. */
SIMD_INLINE int find_blocking(const struct nearest *solver, double side, double *step)
{
    int blocking = -1;
    double shortest = *step;
    for (int i = 0; i < solver->factor.count; i++) {
        double rate = side * solver->sides[i] * solver->direction[i];
        double room = fabs(solver->multipliers[i]);
        if (room < shortest * rate) {
            shortest = room / rate;
            blocking = i;
        }
    }
    *step = shortest;
    return blocking;
}

/* After project(), when no active row blocks: whether the row is that mix of the active ones, and
 * their bounds hold it beyond its own. This rests on the rows alone, not on the factor. */
SIMD_INLINE bool proves_infeasible(const struct nearest *solver, int row, double side, double pivot)
{
    double gap = solver->offset[row] - bound_at(solver, row, side);
    for (int i = 0; i < solver->factor.count; i++) {
        int other = solver->active[i];
        gap -= solver->direction[i] *
               (solver->offset[other] - bound_at(solver, other, solver->sides[i]));
    }
    return pivot <= DEPENDENT && side * gap > 0;
}

/* After gather(): brings a row to its bound, dropping the rows that get in the way. */
SIMD_INLINE enum qp_outcome enforce(struct nearest *solver, int row, double side, double violation)
{
    double multiplier = 0;
    for (;;) {
        if (solver->iterations >= solver->iteration_limit)
            return QP_ITERATION_LIMIT;
        double pivot = project(solver, row);
        bool dependent = !can_join(solver, pivot);
        if (dependent && multiplier == 0 && solver->status[row] == ROW_FREE &&
            violation <= waiver(solver, row)) {
            solver->status[row] = ROW_WAIVED;
            return QP_SOLVED;
        }
        /* A step that is longer than this owes its end to rounding in `direction`. */
        double step = violation / (dependent ? DEPENDENT : pivot);
        int blocking = find_blocking(solver, side, &step);
        if (dependent && blocking < 0)
            return proves_infeasible(solver, row, side, pivot) ? QP_INFEASIBLE : QP_INACCURATE;
        subtract_row(solver->multipliers, side * step, solver->direction,
                     round_up(solver->factor.count, QUAD));
        multiplier += side * step;
        if (blocking < 0) {
            activate(solver, row, side, multiplier, pivot);
            solver->iterations++;
            return QP_SOLVED;
        }
        violation = greater(violation - step * pivot, 0);
        deactivate(solver, blocking);
        gather(solver, row);
    }
}

/* Enforces the worst of the listed rows, and those of the next worst that are not mended by it. */
SIMD_KERNEL static enum qp_outcome enforce_worst(struct nearest *solver, int count)
{
    for (int tries = 0; tries < TRIES_PER_SCAN && count > 0; tries++) {
        int worst = 0;
        double listed = 0;
        for (int i = 0; i < count; i++) {
            worst = solver->violations[i] > listed ? i : worst;
            listed = greater(solver->violations[i], listed);
        }
        int row = solver->candidates[worst];
        count--;
        solver->candidates[worst] = solver->candidates[count];
        solver->violations[worst] = solver->violations[count];

        double side = side_of(solver, row);
        double violation = side * (gather(solver, row) - bound_at(solver, row, side));
        if (tries > 0 && !(violation > STILL_VIOLATED * listed))
            continue;
        enum qp_outcome outcome = enforce(solver, row, side, tries > 0 ? violation : listed);
        if (outcome != QP_SOLVED)
            return outcome;
    }
    return QP_SOLVED;
}

/* Whether rounding in the factor has let an active row stray from its bound. */
SIMD_INLINE bool has_strayed(const struct nearest *solver)
{
    bool strayed = false;
    for (int i = 0; i < solver->factor.count; i++) {
        int row = solver->active[i];
        double bound = bound_at(solver, row, solver->sides[i]);
        strayed |= !(fabs(solver->values[row] - bound) <= tolerance(solver, bound));
    }
    return strayed;
}

SIMD_KERNEL static void refine(struct nearest *solver)
{
    correct_multipliers(solver, solver->values);
    drop_pulling_rows(solver);
}

/* Leaves the values up to date, whatever the outcome. With `final`, rows that still stray after
 * refinement are left for measure() to judge. */
SIMD_INLINE enum qp_outcome iterate(struct nearest *solver, bool final)
{
    int refinements = 0;
    for (;;) {
        update_values(solver);
        int count = find_violations(solver);
        if (count > 0) {
            enum qp_outcome outcome = enforce_worst(solver, count);
            if (outcome != QP_SOLVED) {
                update_values(solver);
                return outcome;
            }
        } else if (!has_strayed(solver)) {
            return QP_SOLVED;
        } else if (refinements++ < MAX_REFINEMENTS) {
            refine(solver);
        } else {
            return final ? QP_SOLVED : QP_INACCURATE;
        }
    }
}

/* Adds the residuals to a result, and withdraws a claim that they do not bear out. */
SIMD_INLINE void measure(const struct nearest *solver, struct qp_result *result)
{
    double size = 0;
    double error = solver->rounding;
    double residual = 0;
    double softened = 0;
    for (int i = 0; i < solver->held; i++) {
        int row = solver->active[i];
        double bound = bound_at(solver, row, solver->sides[i]);
        double miss = fabs(solver->values[row] - bound);
        double slack = fabs(solver->multipliers[i]) * solver->softness[row];
        size = greater(size, fabs(bound) + fabs(solver->offset[row]));
        error = greater(error, miss);
        residual = greater(residual, miss * solver->unit[row]);
        softened = greater(softened, slack * solver->unit[row]);
    }
    /* A solve that was cut short may have left its active rows off their bounds. */
    error = result->outcome == QP_SOLVED ? error : solver->rounding;
    if (result->outcome != QP_INFEASIBLE &&
        !(error <= ACCURACY * size && isfinite(solver->rounding)))
        result->outcome = QP_INACCURATE;

#pragma omp simd reduction(max : residual)
    for (int row = 0; row < solver->width; row++) {
        double value = solver->values[row];
        double beyond = greater(value - solver->high[row], solver->low[row] - value);
        residual = greater(residual, solver->softness[row] == 0 ? beyond * solver->unit[row] : 0);
    }
    result->residual = residual;
    result->softened = softened;
}

/* In the order of the rows, so that the next solve is likely to start with the same ones. */
SIMD_INLINE void save_active_set(const struct nearest *solver, struct qp_warm *warm)
{
    for (int i = 0; i < solver->held; i++) {
        int number = solver->active[i] + 1;
        int place = i;
        for (; place > 0 && abs(warm->rows[place - 1]) > number; place--)
            warm->rows[place] = warm->rows[place - 1];
        warm->rows[place] = (int16_t)(solver->sides[i] > 0 ? number : -number);
    }
    warm->count = solver->held;
}

SIMD_KERNEL struct qp_result nearest_solve(struct nearest *solver, const double *offset,
                                           struct qp_warm *warm)
{
    solver->held = 0;
    if (start_at_origin(solver, offset)) {
        copy_values(solver->values, solver->offset, solver->width);
        warm->count = 0;
        return (struct qp_result){.outcome = QP_SOLVED};
    }
    if (!offsets_are_sane(solver)) {
        warm->count = 0;
        return (struct qp_result){.outcome = QP_INVALID, .residual = NAN};
    }

    solver->iterations = 0;
    struct qp_result result = {.outcome = QP_INACCURATE};
    for (int restarts = 0; restarts <= MAX_RESTARTS && result.outcome == QP_INACCURATE;
         restarts++) {
        start_from(solver, warm);
        result.outcome = iterate(solver, restarts == MAX_RESTARTS);
        result.active = solver->held = solver->factor.count;
        save_active_set(solver, warm);
    }
    result.iterations = solver->iterations;
    measure(solver, &result);
    if (result.outcome != QP_SOLVED && result.outcome != QP_ITERATION_LIMIT)
        warm->count = 0;
    return result;
}
