#include "plugins/controllers/koopman/bounds.h"

#include "lib/model/formula.h"

/* The search for an edge goes outwards in steps that grow by this factor. */
#define GROWTH 1.1
#define NEAREST 1e-12
#define FARTHEST 1e12
#define HALVINGS 60

static bool holds(const struct formula *constraint, int state, double value)
{
    double excess = NAN;
    constraint->slots[constraint->model->first[KIND_STATE] + state] = value;
    formula_evaluate(constraint, &excess);
    return excess <= 0;
}

/* The last value that holds, going from `start` towards `sign`. */
static double find_edge(const struct formula *constraint, int state, double start, double sign)
{
    double inside = 0;
    double outside = NEAREST;
    while (holds(constraint, state, start + sign * outside)) {
        if (outside > FARTHEST)
            return sign * INFINITY;
        inside = outside;
        outside *= GROWTH;
    }
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (inside + outside) / 2;
        *(holds(constraint, state, start + sign * middle) ? &inside : &outside) = middle;
    }
    return start + sign * inside;
}

static bool uses_alone(const struct formula *constraint, int state)
{
    const struct model *model = constraint->model;
    for (int i = 0; i < model->state_count + model->input_count; i++)
        if (tape_uses(constraint->tape, i) != (i == state))
            return false;
    return true;
}

int bounds_of_state(const struct rig *rig, int state, double typical, double *low, double *high,
                    struct error *error)
{
    const struct node *all = node_get(rig_block(rig, "safety"), "constraints");
    for (int i = 0; all && i < all->count; i++) {
        CLEANUP(formula_close) struct formula constraint = {0};
        const struct node *item = all->items[i];
        TRY(formula_compile(&constraint, rig->model, &item, 1,
                            USES_STATES | USES_INPUTS | AS_INEQUALITY, error));
        double start =
            holds(&constraint, state, rig->setpoint[state]) ? rig->setpoint[state] : typical;
        if (!uses_alone(&constraint, state) || !holds(&constraint, state, start))
            continue;
        *low = greater(*low, find_edge(&constraint, state, start, -1));
        *high = lesser(*high, find_edge(&constraint, state, start, 1));
    }
    return 0;
}
