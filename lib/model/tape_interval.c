#include "lib/model/tape_interval.h"

struct interval *interval_slots(const struct model *model, const struct tape *tape)
{
    struct interval *slots = calloc(tape->slot_count, sizeof *slots);
    if (!slots)
        return NULL;
    static const enum kind ranged[] = {KIND_DISTURBANCE, KIND_PARAMETER};
    for (int k = 0; k < LENGTH(ranged); k++)
        for (int i = model->first[ranged[k]]; i < model->first[ranged[k] + 1]; i++) {
            struct interval range = {model->signals[i].min, model->signals[i].max};
            slots[i] = isfinite(range.low) ? range : INTERVAL_UNKNOWN;
        }
    interval_run(tape, tape->prologue, slots);
    return slots;
}

static struct interval sine_or_cosine(struct interval a, bool sine)
{
    struct interval both[2];
    interval_sincos(a, &both[0], &both[1]);
    return both[!sine];
}

/* At zero, STEP stands for any slope between those on either side of a kink. */
static struct interval step(struct interval a)
{
    return isnan(a.low) ? a : (struct interval){a.low > 0, a.high >= 0};
}

#define RESULTS(X)                                                                                 \
    X(NEGATE, interval_negate(A))                                                                  \
    X(SQUARE, interval_square(A))                                                                  \
    X(SQRT, interval_sqrt(A))                                                                      \
    X(ABS, interval_abs(A))                                                                        \
    X(SIGN, interval_sign(A))                                                                      \
    X(STEP, step(A))                                                                               \
    X(WRAP, interval_wrap(A))                                                                      \
    X(SIN, sine_or_cosine(A, true))                                                                \
    X(COS, sine_or_cosine(A, false))                                                               \
    X(TAN, interval_tan(A))                                                                        \
    X(EXP, interval_exp(A))                                                                        \
    X(LOG, interval_log(A))                                                                        \
    X(TANH, interval_tanh(A))                                                                      \
    X(ADD, interval_add(A, B))                                                                     \
    X(SUBTRACT, interval_subtract(A, B))                                                           \
    X(MULTIPLY, interval_multiply(A, B))                                                           \
    X(DIVIDE, interval_divide(A, B))                                                               \
    X(POWER, interval_power(A, B))                                                                 \
    X(ATAN2, interval_atan2(A, B))                                                                 \
    X(MIN, interval_min(A, B))                                                                     \
    X(MAX, interval_max(A, B))                                                                     \
    X(CONSTANT, interval_point(tape->constants[code->a]))

#define A (slots[code->a])
#define B (slots[code->b])

/* Each operation jumps straight to the next one's code, which the processor predicts better than
 * the one shared jump of a switch. */
void interval_run(const struct tape *tape, const struct instruction *code, struct interval *slots)
{
#define ADDRESS(name, value) [OP_##name] = &&run_##name,
    static const void *const targets[] = {RESULTS(ADDRESS) ADDRESS(SINCOS, 0) ADDRESS(END, 0)};
#define RUN(name, value)                                                                           \
    run_##name : slots[code->result] = value;                                                      \
    goto *targets[(++code)->operation];

    goto *targets[code->operation];
    RESULTS(RUN)
run_SINCOS:
    interval_sincos(A, &slots[code->result], &slots[code->result + 1]);
    goto *targets[(++code)->operation];
run_END:;
}
