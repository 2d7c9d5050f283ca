/* Expressions in a model's names, compiled and ready to evaluate on doubles. */
#pragma once

#include "lib/model/model.h"

/* One thread at a time: the slots are scratch. */
struct formula {
    const struct model *model;
    struct tape *tape;
    double *slots;
};

/* [setup] As model_compile(), with the nominal parameters. */
int formula_compile(struct formula *formula, const struct model *model,
                    const struct node *const *expressions, int count, unsigned allowed,
                    struct error *error);

/* [setup] Compiles a control law, {INPUT: EXPRESSION}, that must give every input. */
int formula_compile_law(struct formula *formula, const struct model *model, const struct node *law,
                        unsigned allowed, struct error *error);

/* [setup] Accepts a zeroed formula. */
void formula_close(struct formula *formula);

/* [rt] Variables keep their values until they are put again; they start at zero. */
static inline void formula_put(const struct formula *formula, enum kind kind, const double *values)
{
    model_put(formula->model, kind, values, formula->slots);
}

/* [rt] */
static inline void formula_evaluate(const struct formula *formula, double *outputs)
{
    tape_run(formula->tape, formula->tape->body, formula->slots);
    tape_outputs(formula->tape, formula->slots, outputs);
}
