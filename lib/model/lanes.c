#include "lib/model/lanes.h"

/* glibc's libmvec has vector forms of these, but <math.h> says so only under -ffast-math. */
#if defined(__x86_64__) && !defined(__clang__)
#define VECTOR_FORM __attribute__((simd("notinbranch"), const))
VECTOR_FORM double sin(double);
VECTOR_FORM double cos(double);
VECTOR_FORM double tan(double);
VECTOR_FORM double exp(double);
VECTOR_FORM double log(double);
VECTOR_FORM double tanh(double);
VECTOR_FORM double pow(double, double);
VECTOR_FORM double atan2(double, double);
#endif

struct lanes *lanes_new(const struct tape *tape, const double *prepared_slots)
{
    struct lanes *slots = aligned_alloc(_Alignof(struct lanes), tape->slot_count * sizeof *slots);
    for (int slot = 0; slots && slot < tape->slot_count; slot++)
        for (int i = 0; i < LANE_COUNT; i++)
            slots[slot].lane[i] = prepared_slots[slot];
    return slots;
}

#define EACH_LANE(offset, value)                                                                   \
    _Pragma("omp simd") for (int i = 0; i < LANE_COUNT; i++)                                       \
    {                                                                                              \
        double a = first->lane[i];                                                                 \
        __attribute__((unused)) double b = second->lane[i];                                        \
        result[offset].lane[i] = value;                                                            \
    }

#define CASE(name, value)                                                                          \
    case OP_##name:                                                                                \
        EACH_LANE(0, value)                                                                        \
        break;

SIMD_KERNEL static void run_body(const struct tape *tape, struct lanes *slots)
{
    for (const struct instruction *code = tape->body; code->operation != OP_END; code++) {
        const struct lanes *first = &slots[code->a];
        const struct lanes *second = &slots[code->b];
        struct lanes *result = &slots[code->result];
        switch (code->operation) {
            OPERATIONS(CASE) /* NOLINT(bugprone-branch-clone): it cannot see into OpenMP loops */
        case OP_SINCOS:
            EACH_LANE(0, sin(a))
            EACH_LANE(1, cos(a))
            break;
        default:
            break;
        }
    }
}

void lanes_run(const struct tape *tape, struct lanes *slots)
{
    run_body(tape, slots);
}
