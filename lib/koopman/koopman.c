/* Builds a fitted model from its signals and the text of its terms. */
#include "lib/koopman/koopman.h"

struct lags {
    struct scope scope; /* first, so that the lookup finds the rest */
    const struct koopman *model;
};

static int lookup(struct scope *scope, const char *name, int *term, struct error *error)
{
    const struct koopman *model = ((struct lags *)scope)->model;
    const struct koopman_signals *signals = &model->signals;
    size_t length = strcspn(name, ".");
    char *end = NULL;
    long lag = name[length] ? strtol(name + length + 1, &end, 10) : 0;
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < signals->state_count + signals->input_count; i++) {
        const char *own = signals->all[i].name;
        suggestion_offer_words(&suggestion, own);
        if (strlen(own) != length || strncmp(own, name, length) != 0 || (end && (*end || lag < 1)))
            continue;
        if (lag >= model->delays)
            return FAIL_WITH(error, -ERANGE, "raise --delays",
                             "'%s' is further back than %d delays reach", name, model->delays);
        int column = koopman_column(model, i, (int)lag);
        *term = graph_variable(scope->graph, column,
                               column < model->history_size ? USES_STATES : USES_INPUTS);
        return 0;
    }
    error_cause(error, "'%s' is neither a state nor an input", name);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

static double *slots_for(const struct tape *tape)
{
    double *slots = calloc(tape->slot_count, sizeof *slots);
    if (slots)
        tape_run(tape, tape->prologue, slots);
    return slots;
}

static int compile_terms(struct koopman *model, struct error *error)
{
    int count = model->term_count;
    int variables = model->history_size + model->signals.input_count;
    CLEANUP(graph_free_at_exit) struct graph *graph = graph_new();
    CLEANUP(free_at_exit) int *roots = calloc(count * (variables + 1) + 1, sizeof *roots);
    model->slope_places = calloc(count * variables + 1, sizeof *model->slope_places);
    if (!graph || !roots || !model->slope_places)
        return FAIL_MEMORY(error);
    struct lags lags = {{graph, lookup, 0}, model};
    for (int i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(model->terms, i));
        TRY(expression_parse(&lags.scope, text ?: "", &roots[i], error));
        model->terms_use_inputs |= (graph->terms[roots[i]].uses & USES_INPUTS) != 0;
    }
    TRY(tape_new(graph, roots, count, variables, 0, &model->values, error));

    int *slopes = roots + count;
    int kept = 0;
    graph_differentiate(graph, roots, count, 0, variables, slopes);
    for (int i = 0; i < count * variables; i++)
        if (slopes[i] != TERM_ZERO) {
            model->slope_places[kept] = (struct koopman_slope){i / variables, i % variables};
            slopes[kept++] = slopes[i];
        }
    TRY(tape_new(graph, roots, count + kept, variables, 0, &model->slopes, error));
    model->value_slots = slots_for(model->values);
    model->slope_slots = slots_for(model->slopes);
    return model->value_slots && model->slope_slots ? 0 : FAIL_MEMORY(error);
}

int koopman_new(const struct koopman_signals *signals, int delays, json_t *terms,
                struct koopman **result, struct error *error)
{
    int n = signals->state_count;
    int m = signals->input_count;
    if (delays < 1 || delays > KOOPMAN_MAX_DELAYS || delays * (n + m) - m > KOOPMAN_MAX_HISTORY)
        return FAIL_WITH(error, -EINVAL, "take fewer delays or signals",
                         "a model has 1 to %d delays, and at most %d values in its history",
                         KOOPMAN_MAX_DELAYS, KOOPMAN_MAX_HISTORY);
    if (json_array_size(terms) > KOOPMAN_MAX_TERMS)
        return FAIL_WITH(error, -EINVAL, "take a smaller basis", "a model has at most %d terms",
                         KOOPMAN_MAX_TERMS);
    CLEANUP(koopman_free_at_exit) struct koopman *model = calloc(1, sizeof *model);
    if (!model)
        return FAIL_MEMORY(error);
    model->signals = *signals;
    model->delays = delays;
    model->history_size = delays * (n + m) - m;
    model->terms = json_incref(terms);
    model->term_count = (int)json_array_size(terms);
    model->lifted_size = model->history_size + model->term_count;
    model->width = model->lifted_size + m + 1;
    model->linear = model->term_count == 0;
    model->weights = calloc(n + model->term_count, model->width * sizeof *model->weights);
    model->regressors = calloc(model->width, sizeof *model->regressors);
    if (!model->weights || !model->regressors)
        return FAIL_MEMORY(error);
    TRY(compile_terms(model, error));
    *result = TAKE(model);
    return 0;
}

void koopman_free(struct koopman *model)
{
    if (!model)
        return;
    json_decref(model->terms);
    tape_free(model->values);
    tape_free(model->slopes);
    free(model->weights);
    free(model->slope_places);
    free(model->value_slots);
    free(model->slope_slots);
    free(model->regressors);
    free(model);
}

const char *koopman_label(const struct koopman *model, int column, char room[KOOPMAN_LABEL_SIZE])
{
    const struct koopman_signal *all = model->signals.all;
    int n = model->signals.state_count;
    int count = n + model->signals.input_count;
    int constant = model->width - model->term_count - 1;
    if (column > constant)
        return json_string_value(json_array_get(model->terms, column - constant - 1));
    if (column == constant)
        return "1";
    if (column < n || column >= model->history_size)
        return all[column < n ? column : n + column - model->history_size].name;
    snprintf(room, KOOPMAN_LABEL_SIZE, "%s.%d", all[(column - n) % count].name,
             (column - n) / count + 1);
    return room;
}

int koopman_bind(const struct koopman *model, const struct model *rig, int *states, int *inputs,
                 struct error *error)
{
    int n = model->signals.state_count;
    int m = model->signals.input_count;
    for (int i = 0; i < n + m; i++) {
        const struct koopman_signal *signal = &model->signals.all[i];
        enum kind kind = i < n ? KIND_STATE : KIND_INPUT;
        int index = model_find(rig, kind, signal->name, error);
        if (index < 0)
            return FAIL_WITH(error, -EINVAL,
                             "fit again with the rig's names: NAME=COLUMN renames a column",
                             "the fitted model has the %s '%s', which the rig lacks",
                             i < n ? "state" : "input", signal->name);
        const char *unit = rig->signals[rig->first[kind] + index].unit;
        if (unit[0] && signal->unit[0] && strcmp(unit, signal->unit) != 0)
            return FAIL_WITH(error, -EINVAL, "fit again on logs in the rig's units",
                             "the fitted model has '%s' in '%s', but the rig has it in '%s'",
                             signal->name, signal->unit, unit);
        *(i < n ? &states[i] : &inputs[i - n]) = index;
    }
    if (m < rig->input_count)
        return FAIL_WITH(error, -EINVAL, "fit again with all of them in --inputs",
                         "the fitted model has %d of the rig's %d inputs", m, rig->input_count);
    return 0;
}
