#include "lib/model/hash.h"

#include <locale.h>

/* Hashes each equation as a tree over names and values, so that the order of declarations, the
 * use of definitions and unrelated additions to the file make no difference. */
static int hash_equations(struct model *model, const struct tape *tape, struct error *error)
{
    CLEANUP(free_at_exit) char(*hashes)[HASH_TEXT_SIZE] = calloc(tape->slot_count, sizeof *hashes);
    if (!hashes)
        return FAIL_MEMORY(error);
    for (int i = 0; i < tape->variable_count; i++) {
        const struct signal *signal = &model->signals[i];
        if (i >= model->first[KIND_PARAMETER])
            snprintf(hashes[i], HASH_TEXT_SIZE, "%a", signal->value);
        else
            snprintf(hashes[i], HASH_TEXT_SIZE, "%s", signal->name);
    }
#define OPERATION_TEXT(name, value) [OP_##name] = #name,
    static const char *const operations[] = {OPERATIONS(OPERATION_TEXT)};
    char text[4 * HASH_TEXT_SIZE];
    for (const struct instruction *code = tape->prologue; code < tape->body + tape->body_length;
         code++) {
        if (code->operation == OP_CONSTANT)
            snprintf(hashes[code->result], HASH_TEXT_SIZE, "%a", tape->constants[code->a]);
        if (code->operation == OP_CONSTANT || code->operation == OP_END)
            continue;
        bool pair = code->operation == OP_SINCOS;
        bool swap = (code->operation == OP_ADD || code->operation == OP_MULTIPLY) &&
                    strcmp(hashes[code->a], hashes[code->b]) > 0;
        for (int i = 0; i <= pair; i++) {
            int length =
                snprintf(text, sizeof text, "%s(%s,%s)",
                         operations[pair ? OP_SIN + i : (int)code->operation],
                         hashes[swap ? code->b : code->a], hashes[swap ? code->a : code->b]);
            file_hash(text, length, hashes[code->result + i]);
        }
    }
    char equations[MAX_STATES][sizeof text] = {0};
    for (int i = 0; i < model->state_count; i++)
        snprintf(equations[i], sizeof text, "%s'=%s[%a,%a]", model->states[i].name,
                 hashes[tape->outputs[i]], model->states[i].min, model->states[i].max);
    qsort(equations, model->state_count, sizeof text, (__compar_fn_t)strcmp);
    file_hash(equations, model->state_count * sizeof text, model->hash);
    return 0;
}

/* A plugin may have set a locale in which %a has a comma. For "C", glibc allocates nothing. */
int model_compute_hash(struct model *model, const struct tape *tape, struct error *error)
{
    locale_t previous = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    int result = hash_equations(model, tape, error);
    freelocale(uselocale(previous));
    return result;
}
