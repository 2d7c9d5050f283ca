#include "lib/model/tape.h"

struct builder {
    const struct graph *graph;
    struct tape *tape;
    const bool *reached;
    int *slots;   /* by term; -1 until it is emitted */
    int *sines;   /* by term: the term that is its sine, or 0 */
    int *cosines; /* likewise */
    struct instruction *next;
    int constant_count;
};

static void emit(struct builder *builder, int index)
{
    const struct term *term = &builder->graph->terms[index];
    struct tape *tape = builder->tape;
    int *slots = builder->slots;
    if (term->operation == OP_VARIABLE) {
        slots[index] = term->a;
        return;
    }
    struct instruction *instruction = builder->next++;
    int result = tape->slot_count++;
    slots[index] = result;
    if (term->operation == OP_CONSTANT) {
        tape->constants[builder->constant_count] = term->value;
        *instruction = (struct instruction){OP_CONSTANT, result, builder->constant_count++, 0};
        return;
    }
    *instruction = (struct instruction){term->operation, result, slots[term->a], slots[term->b]};
    if ((term->operation == OP_SIN || term->operation == OP_COS) && builder->sines[term->a] &&
        builder->cosines[term->a]) {
        instruction->operation = OP_SINCOS;
        slots[builder->sines[term->a]] = result;
        slots[builder->cosines[term->a]] = tape->slot_count++;
    }
}

/* Emits what is left of the terms that use no kind of variable outside `kinds`. */
static void emit_section(struct builder *builder, unsigned kinds)
{
    for (int i = 0; i < builder->graph->count; i++)
        if (builder->reached[i] && builder->slots[i] < 0 &&
            !(builder->graph->terms[i].uses & ~kinds))
            emit(builder, i);
    *builder->next++ = (struct instruction){.operation = OP_END};
}

int tape_new(const struct graph *graph, const int *roots, int root_count, int variable_count,
             unsigned fixed_kinds, struct tape **result, struct error *error)
{
    if (graph->full)
        return FAIL_WITH(error, -EINVAL, "simplify the model",
                         "the equations and their derivatives have more than %d terms",
                         GRAPH_MAX_TERMS);
    int count = graph->count;
    CLEANUP(free_at_exit) bool *reached = graph_reach(graph, roots, root_count);
    CLEANUP(free_at_exit) int *by_term = calloc(3 * count, sizeof *by_term);
    CLEANUP(tape_free_at_exit) struct tape *tape = calloc(1, sizeof *tape);
    if (!reached || !by_term || !tape)
        return FAIL_MEMORY(error);

    struct builder builder = {graph, tape, reached, by_term, by_term + count, by_term + 2 * count,
                              NULL,  0};
    int needed = 0;
    for (int i = 0; i < count; i++) {
        const struct term *term = &graph->terms[i];
        builder.slots[i] = -1;
        needed += reached[i];
        if (reached[i] && (term->operation == OP_SIN || term->operation == OP_COS))
            (term->operation == OP_SIN ? builder.sines : builder.cosines)[term->a] = i;
    }
    tape->variable_count = tape->slot_count = variable_count;
    tape->output_count = root_count;
    tape->prologue = builder.next = calloc(needed + 2, sizeof *tape->prologue);
    tape->constants = calloc(needed + 1, sizeof *tape->constants);
    tape->outputs = calloc(root_count + 1, sizeof *tape->outputs);
    if (!tape->prologue || !tape->constants || !tape->outputs)
        return FAIL_MEMORY(error);

    emit_section(&builder, fixed_kinds);
    tape->body = builder.next;
    emit_section(&builder, ~0U);
    tape->body_length = (int)(builder.next - tape->body) - 1;
    for (int i = 0; i < root_count; i++)
        tape->outputs[i] = builder.slots[roots[i]];
    *result = TAKE(tape);
    return 0;
}

void tape_free(struct tape *tape)
{
    if (!tape)
        return;
    free(tape->prologue);
    free(tape->constants);
    free(tape->outputs);
    free(tape);
}

static void run_other(const struct tape *tape, const struct instruction *code, double *slots)
{
    double a = code->operation == OP_CONSTANT ? tape->constants[code->a] : slots[code->a];
    double b = slots[code->b];
#define CASE(name, value)                                                                          \
    case OP_##name:                                                                                \
        slots[code->result] = value;                                                               \
        break;
    switch (code->operation) {
        OPERATIONS(CASE)
    default:
        slots[code->result] = a;
    }
}

#define IS(name) __builtin_expect_with_probability(code->operation == OP_##name, 1, 0.6)

/* Most instructions are arithmetic. Testing for each kind in turn is up to twice as fast as a jump
 * through a table, and the last result stays in a register, since reading back what was just stored
 * takes longer than a product. */
void tape_run(const struct tape *tape, const struct instruction *code, double *slots)
{
    int last_slot = -1;
    double last = 0;
    for (;; code++) {
        if (__builtin_expect((code->operation >= OP_ADD && code->operation <= OP_DIVIDE), 1) ||
            IS(SQUARE)) {
            double a = code->a == last_slot ? last : slots[code->a];
            double b = code->b == last_slot ? last : slots[code->b];
            last = IS(MULTIPLY)   ? a * b
                   : IS(ADD)      ? a + b
                   : IS(SUBTRACT) ? a - b
                   : IS(DIVIDE)   ? a / b
                                  : a * a;
            last_slot = code->result;
            slots[last_slot] = last;
            continue;
        }
        if (IS(SINCOS))
            sincos(slots[code->a], &slots[code->result], &slots[code->result + 1]);
        else if (IS(END))
            return;
        else
            run_other(tape, code, slots);
        /* Forgotten, so that it need not be saved around the calls. */
        last_slot = -1;
        last = 0;
    }
}

/* The whole turns by which the result grows when the variable grows by one; NaN if unknown. */
static double turns_of(const struct instruction *code, const double *turns, const double *constants)
{
    double a = turns[code->a];
    double b = turns[code->b];
    if (a == 0 && b == 0)
        return 0;
    switch (code->operation) {
    case OP_NEGATE:
        return -a;
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a == 0 ? constants[code->a] * b : b == 0 ? a * constants[code->b] : NAN;
    case OP_SIN:
    case OP_COS:
    case OP_SINCOS:
    case OP_TAN:
    case OP_WRAP:
        return isfinite(a) ? 0 : NAN;
    default:
        return NAN;
    }
}

bool tape_is_periodic(const struct tape *tape, int variable)
{
    CLEANUP(free_at_exit) double *turns = calloc(2 * tape->slot_count, sizeof *turns);
    if (!turns)
        return false;
    double *whole = turns + tape->slot_count; /* a slot's value if that is a whole constant */
    for (int i = 0; i < tape->slot_count; i++)
        whole[i] = NAN;
    for (const struct instruction *code = tape->prologue; code->operation != OP_END; code++)
        if (code->operation == OP_CONSTANT && fmod(tape->constants[code->a], 1) == 0)
            whole[code->result] = tape->constants[code->a];

    turns[variable] = 1;
    for (const struct instruction *code = tape->body; code->operation != OP_END; code++) {
        turns[code->result] = turns_of(code, turns, whole);
        if (code->operation == OP_SINCOS)
            turns[code->result + 1] = turns[code->result];
    }
    for (int i = 0; i < tape->output_count; i++)
        if (turns[tape->outputs[i]] != 0)
            return false;
    return true;
}

bool tape_uses(const struct tape *tape, int variable)
{
    for (const struct instruction *code = tape->prologue; code < tape->body + tape->body_length;
         code++)
        if (code->operation != OP_CONSTANT && code->operation != OP_END &&
            (code->a == variable || code->b == variable))
            return true;
    for (int i = 0; i < tape->output_count; i++)
        if (tape->outputs[i] == variable)
            return true;
    return false;
}
