#include "lib/model/formula.h"

#include "lib/config/fields.h"

int formula_compile(struct formula *formula, const struct model *model,
                    const struct node *const *expressions, int count, unsigned allowed,
                    struct error *error)
{
    CLEANUP(tape_free_at_exit) struct tape *tape = NULL;
    TRY(model_compile(model, expressions, count, allowed, &tape, error));
    double *slots = model_slots(model, tape, NULL);
    if (!slots)
        return FAIL_MEMORY(error);
    *formula = (struct formula){model, TAKE(tape), slots};
    return 0;
}

int formula_compile_law(struct formula *formula, const struct model *model, const struct node *law,
                        unsigned allowed, struct error *error)
{
    const struct node *expressions[MAX_INPUTS];
    TRY(model_index(model, KIND_INPUT, law, expressions, error));
    for (int i = 0; i < model->input_count; i++)
        if (!expressions[i])
            return REFUSE(error, law, "give an expression for every input, 0 if need be",
                          "'%s' says nothing of the input '%s'", field_name(law),
                          model->inputs[i].name);
    return formula_compile(formula, model, expressions, model->input_count, allowed, error);
}

void formula_close(struct formula *formula)
{
    tape_free(formula->tape);
    free(formula->slots);
    *formula = (struct formula){0};
}
