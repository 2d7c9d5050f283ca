/* Each interval operation against MPFI: it must enclose the exact range, and little more. */
#include <mpfi.h>

#include "lib/base/macros.h"
#include "lib/base/random.h"
#include "lib/math/interval.h"
#include "tests/unit/support.h"

#define PRECISION 192
#define CASES 6000

typedef struct interval our_operation(struct interval a, struct interval b);
typedef int exact_operation(mpfi_ptr result, mpfi_srcptr a, mpfi_srcptr b);

struct pair {
    const char *name;
    our_operation *ours;
    exact_operation *exact;
    /* Whether it may give up, or be loose, for these operands of ordinary size. */
    bool (*excused)(struct interval a, struct interval b);
};

static struct interval interval_sin(struct interval a)
{
    struct interval both[2];
    interval_sincos(a, &both[0], &both[1]);
    return both[0];
}

static struct interval interval_cos(struct interval a)
{
    struct interval both[2];
    interval_sincos(a, &both[0], &both[1]);
    return both[1];
}

/* For functions that are monotonic in each operand, the range is the hull of the corners. */
static int over_corners(mpfi_ptr result, mpfi_srcptr a, mpfi_srcptr b,
                        int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t))
{
    MPFR_DECL_INIT(value, PRECISION);
    for (int i = 0; i < 8; i++) {
        function(value, i & 1 ? &a->left : &a->right, i & 2 ? &b->left : &b->right,
                 i & 4 ? MPFR_RNDU : MPFR_RNDD);
        if (i == 0 || !mpfr_number_p(value))
            mpfi_set_fr(result, value);
        if (!mpfr_number_p(value))
            break;
        mpfi_put_fr(result, value);
    }
    return 0;
}

static int signum(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_rnd_t rounding)
{
    (void)b;
    return mpfr_set_si(result, mpfr_sgn(a), rounding);
}

#define CORNERS(name, function)                                                                    \
    static int mpfi_##name(mpfi_ptr result, mpfi_srcptr a, mpfi_srcptr b)                          \
    {                                                                                              \
        return over_corners(result, a, b, function);                                               \
    }
CORNERS(least, mpfr_min)
CORNERS(greatest, mpfr_max)
CORNERS(power, mpfr_pow)
CORNERS(signum, signum)

static int mpfi_sign(mpfi_ptr result, mpfi_srcptr a)
{
    return mpfi_signum(result, a, a);
}

/* a - 2 pi k for the k of its lower end; the whole circle if that passes pi. */
static int mpfi_wrap(mpfi_ptr result, mpfi_srcptr a)
{
    mpfi_t turn;
    mpfi_init2(turn, 2048);
    mpfi_const_pi(turn);
    mpfi_mul_2ui(turn, turn, 1);
    MPFR_DECL_INIT(turns, 2048);
    mpfr_div(turns, &a->left, &turn->left, MPFR_RNDN);
    mpfr_round(turns, turns);
    mpfi_mul_fr(turn, turn, turns);
    mpfi_sub(result, a, turn);
    mpfi_const_pi(turn);
    if (mpfr_greater_p(&result->right, &turn->right)) {
        mpfi_neg(result, turn);
        mpfi_put(result, turn);
    }
    mpfi_clear(turn);
    return 0;
}

#define UNARY(name, oracle)                                                                        \
    static struct interval our_##name(struct interval a, struct interval b)                        \
    {                                                                                              \
        return isnan(b.low) ? b : interval_##name(a);                                              \
    }                                                                                              \
    static int exact_##name(mpfi_ptr result, mpfi_srcptr a, mpfi_srcptr b)                         \
    {                                                                                              \
        (void)b;                                                                                   \
        return mpfi_##oracle(result, a);                                                           \
    }
UNARY(negate, neg)
UNARY(abs, abs)
UNARY(square, sqr)
UNARY(sqrt, sqrt)
UNARY(exp, exp)
UNARY(log, log)
UNARY(tanh, tanh)
UNARY(sin, sin)
UNARY(cos, cos)
UNARY(tan, tan)
UNARY(sign, sign)
UNARY(wrap, wrap)

static bool nearly_a_turn(struct interval a, struct interval b)
{
    (void)b;
    return a.high - a.low >= 6;
}

static bool ends_on_quarter_turn(struct interval a, struct interval b)
{
    (void)b;
    return fabs(sin(2 * a.low)) < 1e-9 || fabs(sin(2 * a.high)) < 1e-9;
}

static bool touches_cut(struct interval y, struct interval x)
{
    return x.low <= 0 && y.low <= 0 && y.high >= 0;
}

static bool negative_base(struct interval a, struct interval b)
{
    (void)b;
    return a.low < 0;
}

static struct pair pairs[] = {
    {"add", interval_add, mpfi_add, NULL},
    {"subtract", interval_subtract, mpfi_sub, NULL},
    {"multiply", interval_multiply, mpfi_mul, NULL},
    {"divide", interval_divide, mpfi_div, NULL},
    {"min", interval_min, mpfi_least, NULL},
    {"max", interval_max, mpfi_greatest, NULL},
    {"hull", interval_hull, mpfi_union, NULL},
    {"power", interval_power, mpfi_power, negative_base},
    {"atan2", interval_atan2, mpfi_atan2, touches_cut},
    {"negate", our_negate, exact_negate, NULL},
    {"abs", our_abs, exact_abs, NULL},
    {"square", our_square, exact_square, NULL},
    {"sqrt", our_sqrt, exact_sqrt, NULL},
    {"exp", our_exp, exact_exp, NULL},
    {"log", our_log, exact_log, NULL},
    {"tanh", our_tanh, exact_tanh, NULL},
    {"sin", our_sin, exact_sin, nearly_a_turn},
    {"cos", our_cos, exact_cos, nearly_a_turn},
    {"tan", our_tan, exact_tan, ends_on_quarter_turn},
    {"sign", our_sign, exact_sign, NULL},
    {"wrap", our_wrap, exact_wrap, ends_on_quarter_turn},
};

static double random_end(struct random *random)
{
    static const double edges[] = {0, 1, 2, 0.5, 5e-324, 1e-308, 1e-160, 709, 750, 1e22, 1e149};
    double sign = random_below(random, 3) ? 1 : -1;
    switch (random_below(random, 6)) {
    case 0:
        return sign * edges[random_below(random, LENGTH(edges))];
    case 1:
        return sign * pow(10, random_uniform(random, -320, 149));
    case 2: {
        double seam = sign * M_PI_2 * random_below(random, random_below(random, 2) ? 9 : 100000);
        return nextafter(seam, seam + random_below(random, 3) - 1);
    }
    default:
        return sign * random_uniform(random, 0, 8);
    }
}

static struct interval random_interval(struct random *random)
{
    double a = random_end(random);
    int form = random_below(random, 4);
    double b = form == 0   ? a
               : form == 1 ? random_end(random)
                           : a + pow(10, random_uniform(random, form == 2 ? -16 : -1, 1));
    return (struct interval){fmin(a, b), fmax(a, b)};
}

/* The exact range, rounded outward to doubles; not finite where there is none. */
static struct interval exact_range(const struct pair *pair, struct interval a, struct interval b)
{
    mpfi_t values[3];
    for (int i = 0; i < 3; i++)
        mpfi_init2(values[i], PRECISION);
    mpfi_interv_d(values[1], a.low, a.high);
    mpfi_interv_d(values[2], b.low, b.high);
    /* MPFI makes an upper end of zero negative, which would turn the sign of a power. */
    for (int i = 1; pair->exact == mpfi_power && i < 3; i++)
        if (mpfr_zero_p(&values[i]->right))
            mpfr_set_zero(&values[i]->right, 1);
    pair->exact(values[0], values[1], values[2]);
    struct interval range = {mpfr_get_d(&values[0]->left, MPFR_RNDD),
                             mpfr_get_d(&values[0]->right, MPFR_RNDU)};
    for (int i = 0; i < 3; i++)
        mpfi_clear(values[i]);
    return range;
}

/* What is wrong with the result, or NULL. Counts the cases that had to be tight. */
static const char *judge(const struct pair *pair, struct interval a, struct interval b, int *tight)
{
    struct interval ours = pair->ours(a, b);
    bool excused = pair->excused && pair->excused(a, b);
    if (isnan(ours.low) != isnan(ours.high) || isinf(ours.low) || isinf(ours.high))
        return "is neither finite nor unknown";
    /* A root or a power takes a base that is below zero by the margin of underflow as zero. */
    if ((pair->exact == exact_sqrt || pair->exact == mpfi_power) && a.low >= -1e-100)
        a = (struct interval){a.low > 0 ? a.low : 0, a.high > 0 ? a.high : 0};
    struct interval exact = exact_range(pair, a, b);
    bool undefined_origin = pair->exact == mpfi_atan2 && isnan(exact.low + exact.high);
    if (!isnan(ours.low) && !undefined_origin && !interval_within(exact, ours))
        return "misses the exact range";

    double size = interval_magnitude(a) + interval_magnitude(b);
    if (excused || size > 1e6 || !(fabs(exact.low) + fabs(exact.high) < 1e149))
        return NULL;
    double margin = pair->exact == exact_wrap ? 1e-14 * (4 + size) : 4 * INTERVAL_TINY;
    ++*tight;
    return interval_within(ours, interval_outward(exact.low, exact.high, 0x1p-48, margin))
               ? NULL
               : "is not tight";
}

static void agrees_with_mpfi(void **context)
{
    const struct pair *pair = *context;
    struct random random = {1};
    int tight = 0;
    for (int i = 0; i < CASES; i++) {
        struct interval a = random_interval(&random);
        struct interval b = random_interval(&random);
        const char *fault = judge(pair, a, b, &tight);
        struct interval ours = pair->ours(a, b);
        if (fault)
            fail_msg("%s([%a, %a], [%a, %a]) = [%a, %a] %s", pair->name, a.low, a.high, b.low,
                     b.high, ours.low, ours.high, fault);
    }
    assert_true(tight > CASES / 5);
    mpfr_free_cache();
}

static void unknown_stays_unknown(void **context)
{
    (void)context;
    const struct interval others[] = {{0, 0}, {1, 1}, {-1, 2}, INTERVAL_UNKNOWN};
    for (int i = 0; i < LENGTH(pairs); i++)
        for (int j = 0; j < LENGTH(others); j++) {
            struct interval left = pairs[i].ours(INTERVAL_UNKNOWN, others[j]);
            struct interval right = pairs[i].ours(others[j], INTERVAL_UNKNOWN);
            if (!(isnan(left.low) && isnan(left.high) && isnan(right.low) && isnan(right.high)))
                fail_msg("%s made something of an unknown operand", pairs[i].name);
        }
}

static void checks_fail_on_unknown(void **context)
{
    (void)context;
    struct interval wide = {-1e100, 1e100};
    assert_false(interval_within(INTERVAL_UNKNOWN, wide));
    assert_false(interval_within(wide, INTERVAL_UNKNOWN));
    assert_false(interval_meets(INTERVAL_UNKNOWN, wide));
    assert_true(isnan(interval_magnitude(INTERVAL_UNKNOWN)));
    assert_true(isnan(interval_reach(INTERVAL_UNKNOWN, 0)));
    assert_true(interval_common(INTERVAL_UNKNOWN, wide).high == wide.high);
}

int main(void)
{
    struct CMUnitTest tests[2 + LENGTH(pairs)] = {
        cmocka_unit_test(unknown_stays_unknown),
        cmocka_unit_test(checks_fail_on_unknown),
    };
    for (int i = 0; i < LENGTH(pairs); i++)
        tests[2 + i] = (struct CMUnitTest){pairs[i].name, agrees_with_mpfi, NULL, NULL, &pairs[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
