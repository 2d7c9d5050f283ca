/* Four doubles at a time, for functions marked SIMD_KERNEL. These are macros because the way a
 * vector is passed to a function depends on the instruction set. */
#pragma once

#include <stdint.h>

#define QUAD 4

/* For the helpers of a SIMD_KERNEL, so that they are compiled into each of its versions. */
#define SIMD_INLINE static inline __attribute__((always_inline))

typedef double quad __attribute__((vector_size(QUAD * sizeof(double)), aligned(8), may_alias));
typedef int64_t quad_bits __attribute__((vector_size(QUAD * sizeof(double))));

#define QUAD_AT(pointer) (*(quad *)(pointer))
#define QUAD_ABS(vector) ((quad)((quad_bits)(vector)&INT64_MAX))
#define QUAD_SUM(vector) (((vector)[0] + (vector)[2]) + ((vector)[1] + (vector)[3]))

static inline int round_up(int count, int multiple)
{
    return (count + multiple - 1) / multiple * multiple;
}
