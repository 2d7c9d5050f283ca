/* An expression or an inequality in an example's names: parsed, compiled and evaluated. */
#include <string.h>

#include "lib/model/formula.h"
#include "lib/model/tape_interval.h"
#include "tests/fuzz/fuzz.h"

#define USES_ALL (USES_STATES | USES_INPUTS | USES_DISTURBANCES | USES_SETPOINTS | USES_TIME)

static void evaluate(const struct node *expression, unsigned allowed)
{
    const struct model *model = example_model("config/cartpole.yaml");
    struct error error = {0};
    CLEANUP(formula_close) struct formula formula = {0};
    if (!accepted(formula_compile(&formula, model, &expression, 1, allowed, &error), &error))
        return;
    double value;
    formula_put(&formula, KIND_STATE, (double[MAX_STATES]){0.5, -2, 3, 0});
    formula_evaluate(&formula, &value);

    CLEANUP(free_at_exit) struct interval *slots = interval_slots(model, formula.tape);
    struct interval box[MAX_STATES] = {{0, 1}, {-3, -1}, {-4, 4}, {0, 0}};
    REQUIRE(slots);
    interval_evaluate(model, formula.tape, slots, box, box);
    tape_is_periodic(formula.tape, 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(free_at_exit) char *text = strndup((const char *)data, size);
    struct node expression = {.kind = NODE_TEXT, .origin = {"law", ".", 1}, .text = text};
    REQUIRE(text);
    evaluate(&expression, USES_ALL);
    evaluate(&expression, USES_STATES | USES_INPUTS | AS_INEQUALITY);
    return 0;
}
