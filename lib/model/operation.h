/* The operations that equations are made of, and their values on doubles. */
#pragma once

#include <math.h>

#include "lib/math/scalar.h"

/* X(name, value), in terms of the operands a and b. STEP appears only in derivatives. */
#define UNARY_OPERATIONS(X)                                                                        \
    X(NEGATE, -a)                                                                                  \
    X(SQUARE, (a * a))                                                                             \
    X(SQRT, sqrt(a))                                                                               \
    X(ABS, fabs(a))                                                                                \
    X(SIGN, a > 0 ? 1.0 : a < 0 ? -1.0 : a * 0)                                                    \
    X(STEP, a > 0 ? 1.0 : a < 0 ? 0.0 : a + 0.5)                                                   \
    X(WRAP, wrap_angle(a))                                                                         \
    X(SIN, sin(a))                                                                                 \
    X(COS, cos(a))                                                                                 \
    X(TAN, tan(a))                                                                                 \
    X(EXP, exp(a))                                                                                 \
    X(LOG, log(a))                                                                                 \
    X(TANH, tanh(a))

/* MIN and MAX pass on a NaN in either operand. */
#define BINARY_OPERATIONS(X)                                                                       \
    X(ADD, a + b)                                                                                  \
    X(SUBTRACT, a - b)                                                                             \
    X(MULTIPLY, (a * b))                                                                           \
    X(DIVIDE, a / b)                                                                               \
    X(POWER, pow(a, b))                                                                            \
    X(ATAN2, atan2(a, b))                                                                          \
    X(MIN, a <= b ? a : b < a ? b : a + b)                                                         \
    X(MAX, a >= b ? a : b > a ? b : a + b)

#define OPERATIONS(X) UNARY_OPERATIONS(X) BINARY_OPERATIONS(X)

enum operation {
#define OPERATION_NAME(name, value) OP_##name,
    OPERATIONS(OPERATION_NAME)
#undef OPERATION_NAME
    /* clang-format off */
    OP_CONSTANT,
    /* clang-format on */
    OP_VARIABLE, /* graphs only */
    OP_SINCOS,   /* tapes only: the sine, and the cosine in the next slot */
    OP_END,      /* tapes only */
};

static inline int operation_is_binary(enum operation operation)
{
    return operation >= OP_ADD && operation < OP_CONSTANT;
}
