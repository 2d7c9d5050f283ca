#include "lib/model/affine.h"

#include "lib/math/simd.h"

/* Bounds the relative rounding error of an operation here, a library function's included. */
#define ROUNDING 0x1p-46
/* The same for a radius, which sums up to a term for each symbol. */
#define SUM_ROUNDING (1 + 0x1p-40)

/* result = centre + shift + alpha (a - its centre) + beta (b - its centre), give or take `local`.
 */
SIMD_INLINE void combine(struct affine *affine, int result, double centre, double shift,
                         double alpha, int a, double beta, int b, double local)
{
    int width = affine->width;
    const struct affine_form first = affine->forms[a];
    const struct affine_form second = affine->forms[b];
    quad sum = {0};
    for (int k = 0; k < width; k += QUAD) {
        quad slopes = alpha * QUAD_AT(affine->slopes + a * width + k) +
                      beta * QUAD_AT(affine->slopes + b * width + k);
        QUAD_AT(affine->slopes + result * width + k) = slopes;
        sum += QUAD_ABS(slopes) * QUAD_AT(affine->radius + k);
    }
    double size = fabs(centre) + fabs(shift) + fabs(alpha) * first.radius +
                  fabs(beta) * second.radius + local;
    double error = fabs(alpha) * first.error + fabs(beta) * second.error + local +
                   (ROUNDING * size + INTERVAL_TINY);
    if (affine->anchored) {
        shift += alpha * first.shift + beta * second.shift;
    } else {
        centre += shift;
        shift = 0;
    }
    affine->forms[result] = (struct affine_form){
        centre, shift, error, (QUAD_SUM(sum) + fabs(shift) + error) * SUM_ROUNDING};
}

/* Makes the result a plain interval. */
static void flatten(struct affine *affine, int result)
{
    struct interval range = affine->ranges[result];
    double centre = interval_middle(range);
    double radius = interval_reach(range, centre);
    zero_values(affine->slopes + result * affine->width, affine->width);
    affine->forms[result] = (struct affine_form){centre, 0, radius, radius};
    affine->tapers &= radius == 0;
}

/* Where the curvature is too strong for planes to help, the plain interval is the tighter. */
SIMD_INLINE void keep_tighter(struct affine *affine, int result)
{
    if (!affine->ranged)
        return;
    const struct affine_form *form = &affine->forms[result];
    struct interval range = affine->ranges[result];
    double limit = (affine->anchored ? 2 : 0.5) * (range.high - range.low);
    if (!(form->error <= limit + 0x1p-36 * fabs(form->centre) + 0x1p-300) && !isnan(range.low))
        flatten(affine, result);
}

static struct interval range_of(const struct affine *affine, int slot)
{
    const struct affine_form *form = &affine->forms[slot];
    return interval_common(interval_around(form->centre, form->radius), affine->ranges[slot]);
}

/* Taylor's theorem about a point p in the range of the operand x, for a function y with the given
 * value and slope there, and a second derivative within `curvature`. */
static void expand(struct affine *affine, const struct instruction *code, double p, double value,
                   double slope, struct interval curvature)
{
    const struct affine_form *a = &affine->forms[code->a];
    double reach = affine->anchored ? a->radius + fabs(a->centre - p)
                                    : interval_reach(range_of(affine, code->a), p);
    struct interval rest =
        interval_multiply(curvature, (struct interval){0, 0.5 * reach * reach * SUM_ROUNDING});
    double middle = interval_middle(rest);
    combine(affine, code->result, value + slope * (a->centre - p), middle, slope, code->a, 0,
            code->a, interval_reach(rest, middle) + ROUNDING * (fabs(value) + reach));
}

static void smooth_function(struct affine *affine, const struct instruction *code)
{
    const struct interval one = interval_point(1);
    struct interval x = range_of(affine, code->a);
    struct interval y = affine->ranges[code->result];
    double p =
        affine->anchored ? clamp(affine->forms[code->a].centre, x.low, x.high) : interval_middle(x);
    double value;
    switch (code->operation) {
    case OP_SQRT:
        value = sqrt(p);
        expand(affine, code, p, value, 0.5 / value,
               interval_divide(interval_point(-0.25), interval_multiply(x, y)));
        break;
    case OP_EXP:
        value = exp(p);
        expand(affine, code, p, value, value, y);
        break;
    case OP_LOG:
        expand(affine, code, p, log(p), 1 / p,
               interval_negate(interval_divide(one, interval_square(x))));
        break;
    case OP_TAN:
        value = tan(p);
        expand(affine, code, p, value, 1 + value * value,
               interval_multiply(interval_scale(y, 2), interval_add(one, interval_square(y))));
        break;
    default:
        value = tanh(p);
        expand(affine, code, p, value, 1 - value * value,
               interval_multiply(interval_scale(y, 2), interval_subtract(interval_square(y), one)));
    }
}

/* The mean value theorem, for POWER and ATAN2, from their derivatives over the operands' ranges. */
static void smooth_pair(struct affine *affine, const struct instruction *code)
{
    struct interval a = range_of(affine, code->a);
    struct interval b = range_of(affine, code->b);
    double p = interval_middle(a);
    double q = interval_middle(b);
    double value;
    struct interval by_a;
    struct interval by_b;
    if (code->operation == OP_POWER) {
        struct interval y = affine->ranges[code->result];
        value = pow(p, q);
        by_a = interval_multiply(b, interval_power(a, interval_subtract(b, interval_point(1))));
        by_b = interval_multiply(y, interval_log(a));
    } else {
        bool cut = b.low <= 0 && a.low <= 0 && a.high >= 0;
        struct interval square = interval_add(interval_square(a), interval_square(b));
        value = cut ? NAN : atan2(p, q);
        by_a = interval_divide(b, square);
        by_b = interval_divide(interval_negate(a), square);
    }
    double alpha = interval_middle(by_a);
    double beta = interval_middle(by_b);
    double centre = value + alpha * (affine->forms[code->a].centre - p) +
                    beta * (affine->forms[code->b].centre - q);
    affine->tapers = false;
    combine(affine, code->result, centre, 0, alpha, code->a, beta, code->b,
            interval_reach(by_a, alpha) * interval_reach(a, p) +
                interval_reach(by_b, beta) * interval_reach(b, q) + ROUNDING * fabs(value));
}

/* max(a, b) = b + max(a - b, 0), and min(a, b) = a - max(a - b, 0); |a| is max(a, -a). Over a range
 * [l, h] that holds zero, max(d, 0) - d h/(h - l) lies between 0 and -l h/(h - l). */
static void kink(struct affine *affine, const struct instruction *code)
{
    int a = code->a;
    int b = code->b;
    double sign = code->operation == OP_ABS ? -1 : 1;
    double a_centre = affine->forms[a].centre;
    double b_centre = sign * affine->forms[b].centre;
    affine->tapers = false;
    combine(affine, code->result, a_centre - b_centre, 0, 1, a, -sign, b, 0);
    const struct affine_form *form = &affine->forms[code->result];
    struct interval d = interval_common(
        interval_around(form->centre, form->radius),
        interval_subtract(affine->ranges[a], interval_scale(affine->ranges[b], sign)));

    double share = d.low >= 0 ? 1 : d.high <= 0 ? 0 : d.high / (d.high - d.low);
    double half_gap = d.low >= 0 ? 0 : -0.5 * d.low * share;
    double local = half_gap + ROUNDING * (fabs(a_centre) + fabs(b_centre) + d.high - d.low);
    if (code->operation == OP_MIN) {
        share = 1 - share;
        half_gap = -half_gap;
    }
    combine(affine, code->result, share * a_centre + (1 - share) * b_centre, half_gap, share, a,
            (1 - share) * sign, b, local);
}

/* Between two seams, wrap() only shifts. */
static void wrap(struct affine *affine, const struct instruction *code)
{
    struct interval x = affine->ranges[code->a];
    struct interval y = affine->ranges[code->result];
    if (!(y.high - y.low < 2 * M_PI)) {
        flatten(affine, code->result);
        return;
    }
    double p = interval_middle(x);
    affine->tapers = false;
    combine(affine, code->result, wrap_angle(p) + (affine->forms[code->a].centre - p), 0, 1,
            code->a, 0, code->a, ROUNDING * (M_PI + fabs(p)));
}

/* y(c + d) = y + y' d - y d^2/2, give or take |d|^3/6, for the sine and for the cosine. */
SIMD_INLINE void wave(struct affine *affine, int result, int a, double value, double slope)
{
    double radius = affine->forms[a].radius;
    double quarter = 0.25 * radius * radius;
    combine(affine, result, value, -value * quarter, slope, a, 0, a,
            quarter * (fabs(value) + radius * (2.0 / 3)));
    keep_tighter(affine, result);
}

/* a times 1/b, where 1/(c + d) = 1/c - d/c^2 + d^2/(c^2 (c + d)), whose last term has one sign. */
SIMD_INLINE void divide(struct affine *affine, const struct instruction *code)
{
    const struct affine_form a = affine->forms[code->a];
    const struct affine_form b = affine->forms[code->b];
    double least = fabs(b.centre) - b.radius;
    double inverse = 1 / b.centre;
    double slope = inverse * inverse;
    double half_rest = least > 0 ? 0.5 * slope * b.radius * b.radius / least : NAN;
    double bend = copysign(half_rest, inverse);
    combine(affine, code->result, a.centre * inverse, a.centre * bend,
            affine->anchored ? inverse : inverse + bend, code->a, -a.centre * slope, code->b,
            fabs(a.centre) * half_rest +
                a.radius * (slope * b.radius + (1 + affine->anchored) * half_rest));
}

/* Where a and b share a symbol, that part of their product is a square, and has one sign. */
SIMD_INLINE void multiply(struct affine *affine, const struct instruction *code)
{
    const struct affine_form a = affine->forms[code->a];
    const struct affine_form b = affine->forms[code->b];
    quad sum = {0};
    quad size = {0};
    for (int k = 0; k < affine->width; k += QUAD) {
        quad radius = QUAD_AT(affine->radius + k);
        quad squares = QUAD_AT(affine->slopes + code->a * affine->width + k) * radius *
                       (QUAD_AT(affine->slopes + code->b * affine->width + k) * radius);
        sum += squares;
        size += QUAD_ABS(squares);
    }
    combine(affine, code->result, a.centre * b.centre, 0.5 * QUAD_SUM(sum), b.centre, code->a,
            a.centre, code->b, a.radius * b.radius * SUM_ROUNDING - 0.5 * QUAD_SUM(size));
}

static void promote_error(struct affine *affine, int slot)
{
    for (int k = affine->variable_symbols; k < affine->symbol_count; k++)
        if (affine->slots[k] == slot) {
            affine->slopes[slot * affine->width + k] = affine->forms[slot].error;
            affine->forms[slot].error = 0;
        }
}

SIMD_KERNEL static void run(struct affine *affine, const struct instruction *code)
{
    for (; code->operation != OP_END; code++) {
        int result = code->result;
        if (code->operation == OP_CONSTANT) {
            flatten(affine, result);
            continue;
        }
        const struct affine_form a = affine->forms[code->a];
        const struct affine_form b = affine->forms[code->b];
        double sine;
        double cosine;
        switch (code->operation) {
        case OP_NEGATE:
            combine(affine, result, -a.centre, 0, -1, code->a, 0, code->a, 0);
            continue;
        case OP_ADD:
            combine(affine, result, a.centre + b.centre, 0, 1, code->a, 1, code->b, 0);
            continue;
        case OP_SUBTRACT:
            combine(affine, result, a.centre - b.centre, 0, 1, code->a, -1, code->b, 0);
            continue;
        case OP_MULTIPLY:
            multiply(affine, code);
            break;
        case OP_SQUARE:
            combine(affine, result, a.centre * a.centre, 0.5 * a.radius * a.radius, 2 * a.centre,
                    code->a, 0, code->a, 0.5 * a.radius * a.radius);
            break;
        case OP_DIVIDE:
            divide(affine, code);
            keep_tighter(affine, result);
            promote_error(affine, result);
            continue;
        case OP_SIN:
        case OP_COS:
        case OP_SINCOS:
            sincos(a.centre, &sine, &cosine);
            if (code->operation != OP_COS)
                wave(affine, result++, code->a, sine, cosine);
            if (code->operation != OP_SIN)
                wave(affine, result, code->a, cosine, -sine);
            continue;
        case OP_ABS:
        case OP_MIN:
        case OP_MAX:
            kink(affine, code);
            break;
        case OP_POWER:
        case OP_ATAN2:
            smooth_pair(affine, code);
            break;
        case OP_WRAP:
            wrap(affine, code);
            break;
        case OP_SIGN:
        case OP_STEP:
            flatten(affine, result);
            break;
        default:
            smooth_function(affine, code);
        }
        keep_tighter(affine, result);
    }
}

static void set_symbol(struct affine *affine, int symbol, int slot)
{
    struct interval range = affine->ranges[slot];
    affine->middle[symbol] = interval_middle(range);
    affine->radius[symbol] = interval_reach(range, affine->middle[symbol]);
    affine->forms[slot] =
        (struct affine_form){affine->middle[symbol], 0, 0, affine->radius[symbol]};
    affine->slopes[slot * affine->width + symbol] = 1;
}

/* Fills `slots`, which has room for them all, and counts the symbols. */
static void list_symbols(struct affine *affine, int *users)
{
    const struct tape *tape = affine->tape;
    for (int slot = 0; slot < tape->variable_count; slot++)
        if (affine_is_symbol(affine->model, slot))
            affine->slots[affine->symbol_count++] = slot;
    affine->variable_symbols = affine->symbol_count;
    for (const struct instruction *code = tape->body; code->operation != OP_END; code++) {
        users[code->a]++;
        users[code->b] += code->b != code->a;
    }
    for (const struct instruction *code = tape->body; code->operation != OP_END; code++)
        if (code->operation == OP_DIVIDE && users[code->result] > 1 &&
            affine->ranges[code->a].low == 1 && affine->ranges[code->a].high == 1)
            affine->slots[affine->symbol_count++] = code->result;
}

struct affine *affine_new(const struct model *model, const struct tape *tape, bool anchored)
{
    CLEANUP(affine_free_at_exit) struct affine *affine = calloc(1, sizeof *affine);
    CLEANUP(free_at_exit) int *users = calloc(tape->slot_count, sizeof *users);
    if (!affine || !users || !(affine->ranges = interval_slots(model, tape)) ||
        !(affine->slots = calloc(tape->slot_count, sizeof *affine->slots)))
        return NULL;
    affine->model = model;
    affine->tape = tape;
    list_symbols(affine, users);
    affine->width = round_up(affine->symbol_count ?: 1, QUAD);
    affine->middle = calloc(affine->width, sizeof *affine->middle);
    affine->radius = calloc(affine->width, sizeof *affine->radius);
    affine->forms = calloc(tape->slot_count, sizeof *affine->forms);
    affine->slopes = calloc((size_t)tape->slot_count * affine->width, sizeof *affine->slopes);
    if (!affine->middle || !affine->radius || !affine->forms || !affine->slopes)
        return NULL;
    for (int slot = 0; slot < tape->variable_count; slot++)
        flatten(affine, slot);
    for (int k = 0; k < affine->symbol_count; k++)
        if (k < affine->variable_symbols)
            set_symbol(affine, k, affine->slots[k]);
        else
            affine->radius[k] = 1;
    affine->anchored = anchored;
    affine->ranged = affine->smooth = affine->tapers = true;
    run(affine, tape->prologue);
    affine->prologue_tapers = affine->tapers;
    const unsigned smooth = 1U << OP_NEGATE | 1U << OP_ADD | 1U << OP_SUBTRACT | 1U << OP_MULTIPLY |
                            1U << OP_SQUARE | 1U << OP_DIVIDE | 1U << OP_SIN | 1U << OP_COS |
                            1U << OP_SINCOS;
    for (int i = 0; i < tape->body_length; i++)
        affine->smooth &= smooth >> tape->body[i].operation & 1;
    return TAKE(affine);
}

void affine_free(struct affine *affine)
{
    if (!affine)
        return;
    free(affine->slots);
    free(affine->middle);
    free(affine->radius);
    free(affine->forms);
    free(affine->slopes);
    free(affine->ranges);
    free(affine);
}

bool affine_evaluate(struct affine *affine, const struct interval *states,
                     const struct interval *inputs, bool small)
{
    int n = affine->model->state_count;
    for (int slot = 0; slot < n + affine->model->input_count; slot++) {
        affine->ranges[slot] = slot < n ? states[slot] : inputs[slot - n];
        set_symbol(affine, slot, slot);
    }
    for (int k = affine->variable_symbols - 1;
         affine->slots[k] >= affine->model->first[KIND_SENSOR]; k--)
        set_symbol(affine, k, affine->slots[k]);
    affine->tapers = affine->prologue_tapers;
    affine->ranged = !(small && affine->smooth);
    if (affine->ranged)
        interval_run(affine->tape, affine->tape->body, affine->ranges);
    run(affine, affine->tape->body);
    for (int i = 0; i < affine->tape->output_count; i++) {
        const struct affine_form *form = affine_output(affine, i);
        if (!(fabs(form->centre) + form->radius < INTERVAL_HUGE))
            return !affine->ranged && affine_evaluate(affine, states, inputs, false);
    }
    return true;
}
