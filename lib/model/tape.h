/* A tape: part of a graph flattened to a list of instructions on numbered slots.
 *
 * Slots 0..variable_count-1 hold the variables. The prologue computes all that depends on
 * constants and parameters alone, once; the body computes the rest. One tape runs on doubles
 * (here), on SIMD lanes (lanes.h), on intervals (tape_interval.h) and on affine forms (affine.h).
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/graph.h"

struct instruction {
    enum operation operation;
    int result;
    int a; /* OP_CONSTANT: an index into `constants` */
    int b;
};

struct tape {
    int variable_count;
    int slot_count;
    int output_count;
    struct instruction *prologue; /* both end with OP_END */
    struct instruction *body;
    int body_length;
    double *constants;
    int *outputs; /* their slots */
};

/* [setup] The prologue takes the terms that use no kind of variable outside `fixed_kinds`. */
int tape_new(const struct graph *graph, const int *roots, int root_count, int variable_count,
             unsigned fixed_kinds, struct tape **result, struct error *error);
void tape_free(struct tape *tape);
DEFINE_CLEANUP(struct tape *, tape_free)

/* [rt] Runs the prologue or the body on `slot_count` doubles. */
void tape_run(const struct tape *tape, const struct instruction *code, double *slots);

/* [rt] Copies the outputs out of the slots. */
static inline void tape_outputs(const struct tape *tape, const double *slots, double *outputs)
{
    for (int i = 0; i < tape->output_count; i++)
        outputs[i] = slots[tape->outputs[i]];
}

/* [setup] Whether adding 2 pi to the variable provably changes no output. */
bool tape_is_periodic(const struct tape *tape, int variable);

/* [setup] Whether any output depends on the variable. */
bool tape_uses(const struct tape *tape, int variable);
