#include "lib/math/interval.h"

/* The glibc manual's table of known errors gives at most 2 ulp for the functions used here, on
 * x86-64 and arm64. This allows 8. */
static struct interval from_library(double low, double high)
{
    return interval_outward(low, high, 0x1p-49, INTERVAL_TINY);
}

/* The part of `a` that is not negative; unknown if it has another part, beyond the margin that
 * products of zero pick up. */
static struct interval not_negative(struct interval a)
{
    if (!(a.low >= -1e-100))
        return INTERVAL_UNKNOWN;
    return (struct interval){greater(0, a.low), greater(0, a.high)};
}

static struct interval keep_within(struct interval a, double low, double high)
{
    return (struct interval){clamp(a.low, low, high), clamp(a.high, low, high)};
}

struct interval interval_sqrt(struct interval a)
{
    a = not_negative(a);
    return interval_outward(sqrt(a.low), sqrt(a.high), 0x1p-51, 0);
}

struct interval interval_exp(struct interval a)
{
    return not_negative(from_library(exp(a.low), exp(a.high)));
}

struct interval interval_log(struct interval a)
{
    return from_library(log(a.low), log(a.high));
}

struct interval interval_tanh(struct interval a)
{
    return keep_within(from_library(tanh(a.low), tanh(a.high)), -1, 1);
}

/* Whether `a` may hold offset + k period for a whole k. In doubt, yes. */
static bool may_hold(struct interval a, double offset, double period)
{
    double low = (a.low - offset) * (1 / period);
    double high = (a.high - offset) * (1 / period);
    double doubt = 1e-14 * (1 + fabs(low) + fabs(high));
    return !(ceil(low - doubt) > high + doubt);
}

struct interval interval_tan(struct interval a)
{
    return may_hold(a, M_PI_2, M_PI) ? INTERVAL_UNKNOWN : from_library(tan(a.low), tan(a.high));
}

/* The range of a sine or cosine over less than half a turn, in which it turns at most once, from
 * its values and slopes at the ends. Those have the right signs: the errors are relative. */
static struct interval wave(double first, double last, double first_slope, double last_slope)
{
    struct interval range = from_library(lesser(first, last), greater(first, last));
    if (first_slope > 0 && last_slope < 0)
        range.high = 1;
    if (first_slope < 0 && last_slope > 0)
        range.low = -1;
    return keep_within(range, -1, 1);
}

void interval_sincos(struct interval a, struct interval *sine, struct interval *cosine)
{
    double width = a.high - a.low;
    if (!(width < 6)) {
        *sine = *cosine = isnan(width) ? INTERVAL_UNKNOWN : (struct interval){-1, 1};
        return;
    }
    if (width > 3.1) {
        struct interval upper_sine;
        struct interval upper_cosine;
        double middle = interval_middle(a);
        if (!(middle > a.low && middle < a.high)) {
            *sine = *cosine = (struct interval){-1, 1};
            return;
        }
        interval_sincos((struct interval){a.low, middle}, sine, cosine);
        interval_sincos((struct interval){middle, a.high}, &upper_sine, &upper_cosine);
        *sine = interval_hull(*sine, upper_sine);
        *cosine = interval_hull(*cosine, upper_cosine);
        return;
    }
    double sines[2];
    double cosines[2];
    sincos(a.low, &sines[0], &cosines[0]);
    sincos(a.high, &sines[1], &cosines[1]);
    *sine = wave(sines[0], sines[1], cosines[0], cosines[1]);
    *cosine = wave(cosines[0], cosines[1], -sines[0], -sines[1]);
}

struct interval interval_sign(struct interval a)
{
    if (isnan(a.low))
        return a;
    return (struct interval){(a.low > 0) - (a.low < 0), (a.high > 0) - (a.high < 0)};
}

struct interval interval_wrap(struct interval a)
{
    if (isnan(a.low))
        return a;
    double error = 0x1p-49 * (M_PI + interval_magnitude(a));
    if (may_hold(a, M_PI, 2 * M_PI))
        return interval_around(0, M_PI + error);
    return interval_outward(wrap_angle(a.low), wrap_angle(a.high), 0x1p-51, error);
}

struct interval interval_min(struct interval a, struct interval b)
{
    if (isnan(a.low))
        return a;
    return (struct interval){lesser(a.low, b.low), lesser(a.high, b.high)};
}

struct interval interval_max(struct interval a, struct interval b)
{
    return interval_negate(interval_min(interval_negate(a), interval_negate(b)));
}

/* For a base that is not negative, the power is monotonic in each operand. */
struct interval interval_power(struct interval base, struct interval exponent)
{
    base = not_negative(base);
    if (isnan(base.low) || isnan(exponent.low))
        return INTERVAL_UNKNOWN;
    struct interval corners =
        interval_of_four(pow(base.low, exponent.low), pow(base.low, exponent.high),
                         pow(base.high, exponent.low), pow(base.high, exponent.high));
    return not_negative(from_library(corners.low, corners.high));
}

/* Away from the cut along the negative x axis, the angles of a box are extreme at its corners. */
struct interval interval_atan2(struct interval y, struct interval x)
{
    if (isnan(y.low) || isnan(x.low))
        return INTERVAL_UNKNOWN;
    if (x.low <= 0 && y.low <= 0 && y.high >= 0)
        return from_library(-M_PI, M_PI);
    struct interval corners = interval_of_four(atan2(y.low, x.low), atan2(y.low, x.high),
                                               atan2(y.high, x.low), atan2(y.high, x.high));
    return from_library(corners.low, corners.high);
}
