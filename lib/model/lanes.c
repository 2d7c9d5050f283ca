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

#define EACH_LANE(target, value)                                                                   \
    _Pragma("omp simd") for (int i = 0; i < LANE_COUNT; i++)                                       \
    {                                                                                              \
        double a = slots[code->a].lane[i];                                                         \
        __attribute__((unused)) double b = slots[code->b].lane[i];                                 \
        slots[target].lane[i] = value;                                                             \
    }

#define CASE(name, value)                                                                          \
    case OP_##name:                                                                                \
        EACH_LANE(code->result, value)                                                             \
        break;

SIMD_KERNEL static void run_body(const struct tape *tape, struct lanes *slots)
{
    for (const struct instruction *code = tape->body; code->operation != OP_END; code++)
        switch (code->operation) {
            OPERATIONS(CASE)
        case OP_SINCOS:
            EACH_LANE(code->result, sin(a))
            EACH_LANE(code->result + 1, cos(a))
            break;
        default:
            break;
        }
}

void lanes_run(const struct tape *tape, struct lanes *slots)
{
    run_body(tape, slots);
}
