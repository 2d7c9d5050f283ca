/* Small functions of doubles. All [rt]. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Unlike fmin() and fmax(), these are one instruction. They return `b` if either is NaN. */
static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double greater(double a, double b)
{
    return a > b ? a : b;
}

/* NaN stays NaN: check before trusting the result. */
static inline double clamp(double value, double low, double high)
{
    return lesser(high, greater(low, value));
}

/* Into [-pi, pi]. */
static inline double wrap_angle(double angle)
{
    return angle - 2 * M_PI * rint(angle * (0.5 * M_1_PI));
}

/* The index of the first value that is NaN or infinite, or -1. */
static inline int first_not_finite(const double *values, int count)
{
    for (int i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return i;
    return -1;
}

static inline bool all_finite(const double *values, int count)
{
    return first_not_finite(values, count) < 0;
}

static inline void copy_values(double *to, const double *from, int count)
{
    memcpy(to, from, count * sizeof *to);
}

static inline void zero_values(double *values, int count)
{
    memset(values, 0, count * sizeof *values);
}
