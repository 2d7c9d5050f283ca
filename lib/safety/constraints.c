#include "lib/safety/constraints.h"

#include "lib/config/fields.h"

int constraints_read(const struct rig *rig, struct constraints *constraints, struct error *error)
{
    const struct model *model = rig->model;
    const struct node *node = node_get(rig_block(rig, "safety"), "constraints");
    if (node && node->kind != NODE_LIST)
        TRY(field_expect(node, NODE_MAP, error));
    if (node && node->count > MAX_CONSTRAINTS)
        return REFUSE(error, node, "merge some", "more than %d constraints", MAX_CONSTRAINTS);
    constraints->node = node;
    constraints->count = node ? node->count : 0;
    TRY(formula_compile(&constraints->excess, model,
                        node ? (const struct node *const *)node->items : NULL, constraints->count,
                        USES_STATES | USES_INPUTS | AS_INEQUALITY, error));
    constraints->turning = 0;
    for (int i = 0; i < model->state_count; i++)
        if (model->states[i].periodic && tape_is_periodic(model->dynamics, i) &&
            tape_is_periodic(constraints->excess.tape, i))
            constraints->turning |= (uint64_t)1 << i;
    return 0;
}

void constraints_close(struct constraints *constraints)
{
    formula_close(&constraints->excess);
}

double constraints_margin(const struct constraints *constraints, const double *state,
                          const double *input, int *worst)
{
    if (constraints->count == 0)
        return INFINITY;
    const struct formula *excess = &constraints->excess;
    formula_put(excess, KIND_STATE, state);
    formula_put(excess, KIND_INPUT, input);
    tape_run(excess->tape, excess->tape->body, excess->slots);
    double least = INFINITY;
    for (int i = 0; i < constraints->count; i++) {
        double value = excess->slots[excess->tape->outputs[i]];
        double margin = isnan(value) ? -INFINITY : 0 - value;
        if (margin < least && worst)
            *worst = i;
        least = lesser(margin, least);
    }
    return least;
}

int constraints_doubt(const struct constraints *constraints, struct interval *slots,
                      const struct interval *states, const struct interval *inputs)
{
    const struct tape *tape = constraints->excess.tape;
    interval_evaluate(constraints->excess.model, tape, slots, states, inputs);
    for (int i = 0; i < constraints->count; i++)
        if (!(slots[tape->outputs[i]].high <= 0))
            return i;
    return -1;
}
