/* Powers of ten, for writing and reading numbers exactly. */
#pragma once

#include <float.h>

#define EXACT_POWERS 27 /* of ten, in a long double */

_Static_assert(LDBL_MANT_DIG >= 64, "scale_by_ten() needs bits to spare");

/* value * 10^exponent, in at most 13 roundings of 2^-64 each. */
static inline long double scale_by_ten(long double value, int exponent)
{
    static const long double powers[EXACT_POWERS + 1] = {
        1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
        1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
        1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    for (; exponent > EXACT_POWERS; exponent -= EXACT_POWERS)
        value *= powers[EXACT_POWERS];
    for (; exponent < -EXACT_POWERS; exponent += EXACT_POWERS)
        value /= powers[EXACT_POWERS];
    return exponent >= 0 ? value * powers[exponent] : value / powers[-exponent];
}
