/* Interval arithmetic with outward rounding. Each result holds every exact result of its operands.
 *
 * An interval is either finite or unknown (both ends NaN), and any operation on an unknown one is
 * unknown; so write checks that NaN fails. The rounding mode is never changed: each end is computed
 * to nearest and then moved out by more than its error. All [rt]. */
#pragma once

#include "lib/math/scalar.h"

struct interval {
    double low;
    double high;
};

#define INTERVAL_UNKNOWN ((struct interval){NAN, NAN})
#define INTERVAL_HUGE 1e150
/* Covers underflow, and its square is still a normal number: subnormal ones are slow. */
#define INTERVAL_TINY 1e-150

static inline struct interval interval_point(double value)
{
    return (struct interval){value, value};
}

/* Moves each end out by `share` of its size, and by `margin`. */
static inline struct interval interval_outward(double low, double high, double share, double margin)
{
    double low_size = fabs(low);
    double high_size = fabs(high);
    if (__builtin_expect(!(low_size + high_size < INTERVAL_HUGE), 0))
        return INTERVAL_UNKNOWN;
    return (struct interval){low - (low_size * share + margin),
                             high + (high_size * share + margin)};
}

/* For ends that are correctly rounded. */
static inline struct interval interval_rounded(double low, double high)
{
    return interval_outward(low, high, 0x1p-51, INTERVAL_TINY);
}

static inline struct interval interval_around(double centre, double radius)
{
    return interval_outward(centre - radius, centre + radius, 0x1p-51, 0);
}

static inline double interval_middle(struct interval a)
{
    return 0.5 * (a.low + a.high);
}

/* The greatest distance of a point of `a` from `centre`, rounded up. */
static inline double interval_reach(struct interval a, double centre)
{
    return greater(a.high - centre, centre - a.low) * (1 + 0x1p-51);
}

static inline double interval_magnitude(struct interval a)
{
    return greater(a.high, -a.low);
}

static inline bool interval_within(struct interval inner, struct interval outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

static inline bool interval_meets(struct interval a, struct interval b)
{
    return a.low <= b.high && b.low <= a.high;
}

static inline struct interval interval_hull(struct interval a, struct interval b)
{
    if (isnan(a.low))
        return a;
    return (struct interval){lesser(a.low, b.low), greater(a.high, b.high)};
}

/* The common part of two enclosures of one quantity; `b` if `a` is unknown. */
static inline struct interval interval_common(struct interval a, struct interval b)
{
    return (struct interval){greater(a.low, b.low), lesser(a.high, b.high)};
}

static inline struct interval interval_negate(struct interval a)
{
    return (struct interval){-a.high, -a.low};
}

/* A sum cannot underflow. */
static inline struct interval interval_add(struct interval a, struct interval b)
{
    return interval_outward(a.low + b.low, a.high + b.high, 0x1p-51, 0);
}

static inline struct interval interval_subtract(struct interval a, struct interval b)
{
    return interval_add(a, interval_negate(b));
}

static inline struct interval interval_of_four(double a, double b, double c, double d)
{
    return interval_rounded(lesser(lesser(a, b), lesser(c, d)),
                            greater(greater(a, b), greater(c, d)));
}

static inline struct interval interval_multiply(struct interval a, struct interval b)
{
    return interval_of_four(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
}

static inline struct interval interval_scale(struct interval a, double factor)
{
    return interval_multiply(a, interval_point(factor));
}

static inline struct interval interval_divide(struct interval a, struct interval b)
{
    if (!(b.low > 0 || b.high < 0))
        return INTERVAL_UNKNOWN;
    return interval_of_four(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
}

static inline struct interval interval_abs(struct interval a)
{
    return (struct interval){greater(0, greater(a.low, -a.high)), interval_magnitude(a)};
}

static inline struct interval interval_square(struct interval a)
{
    struct interval size = interval_abs(a);
    struct interval square = interval_rounded(size.low * size.low, size.high * size.high);
    return (struct interval){greater(0, square.low), square.high};
}

struct interval interval_sqrt(struct interval a);
struct interval interval_exp(struct interval a);
struct interval interval_log(struct interval a);
struct interval interval_tanh(struct interval a);
struct interval interval_tan(struct interval a);
struct interval interval_sign(struct interval a);
struct interval interval_wrap(struct interval a);
struct interval interval_min(struct interval a, struct interval b);
struct interval interval_max(struct interval a, struct interval b);
struct interval interval_power(struct interval base, struct interval exponent);
struct interval interval_atan2(struct interval y, struct interval x);
void interval_sincos(struct interval a, struct interval *sine, struct interval *cosine);
