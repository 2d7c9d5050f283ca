/* What a controller or a simulation does with a fitted model. All [rt]. */
#include "lib/koopman/koopman.h"
#include "lib/math/matrix.h"

void koopman_rest(const struct koopman *model, const double *state, const double *input,
                  double *history)
{
    int n = model->signals.state_count;
    for (int lag = 0; lag < model->delays; lag++) {
        double *sample = history + koopman_column(model, 0, lag);
        copy_values(sample, state, n);
        if (lag > 0)
            copy_values(sample + n, input, model->signals.input_count);
    }
}

void koopman_middle(const struct koopman *model, double *history, double *input)
{
    int n = model->signals.state_count;
    double state[MAX_STATES];
    for (int i = 0; i < n + model->signals.input_count; i++)
        *(i < n ? &state[i] : &input[i - n]) = model->signals.all[i].mean;
    koopman_rest(model, state, input, history);
}

/* The history a sample later, but for its newest states. */
static void shift(const struct koopman *model, const double *history, const double *input,
                  double *next)
{
    int n = model->signals.state_count;
    int m = model->signals.input_count;
    if (model->delays == 1)
        return;
    memmove(next + 2 * n + m, history + n, (model->history_size - 2 * n - m) * sizeof *next);
    copy_values(next + n, history, n);
    copy_values(next + 2 * n, input, m);
}

void koopman_push(const struct koopman *model, const double *state, const double *input,
                  double *history)
{
    shift(model, history, input, history);
    copy_values(history, state, model->signals.state_count);
}

double koopman_turns(const struct koopman *model, int state, double value)
{
    const struct koopman_signal *signal = &model->signals.all[state];
    return signal->periodic ? 2 * M_PI * rint((value - signal->mean) / (2 * M_PI)) : 0;
}

/* Writes (h, u, 1) into the regressors, and returns the place of the terms. */
static double *put_variables(struct koopman *model, const double *history, const double *input)
{
    double *next = model->regressors;
    for (int i = 0; i < model->history_size; i++)
        *next++ = history[i];
    for (int i = 0; i < model->signals.input_count; i++)
        *next++ = input[i];
    *next++ = 1;
    return next;
}

static void evaluate(struct koopman *model, const struct tape *tape, double *slots,
                     const double *history, const double *input)
{
    double *terms = put_variables(model, history, input);
    if (model->term_count == 0)
        return;
    copy_values(slots, model->regressors, tape->variable_count);
    tape_run(tape, tape->body, slots);
    for (int i = 0; i < model->term_count; i++)
        terms[i] = slots[tape->outputs[i]];
}

/* `count` rows of the weights, from `first` on, times the regressors. */
static void weigh(const struct koopman *model, int first, int count, double *result)
{
    for (int i = 0; i < count; i++) {
        const double *row = model->weights + (first + i) * model->width;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int j = 0; j < model->width; j++)
            sum += row[j] * model->regressors[j];
        result[i] = sum;
    }
}

const double *koopman_regressors(struct koopman *model, const double *history, const double *input)
{
    evaluate(model, model->values, model->value_slots, history, input);
    return model->regressors;
}

void koopman_step(struct koopman *model, const double *history, const double *input, double *next)
{
    koopman_regressors(model, history, input);
    shift(model, history, input, next);
    weigh(model, 0, model->signals.state_count, next);
}

/* The derivatives of one next state by (h, u), once the slopes have been evaluated. */
static void differentiate(const struct koopman *model, int state, double *result)
{
    const struct tape *tape = model->slopes;
    const double *row = model->weights + state * model->width;
    const double *terms = row + tape->variable_count + 1;
    for (int j = 0; j < tape->variable_count; j++)
        result[j] = row[j];
    for (int j = model->term_count; j < tape->output_count; j++) {
        struct koopman_slope place = model->slope_places[j - model->term_count];
        result[place.variable] += terms[place.term] * model->slope_slots[tape->outputs[j]];
    }
}

void koopman_step_jacobian(struct koopman *model, const double *history, const double *input,
                           double *next, double *jacobian)
{
    evaluate(model, model->slopes, model->slope_slots, history, input);
    shift(model, history, input, next);
    weigh(model, 0, model->signals.state_count, next);
    for (int i = 0; i < model->signals.state_count; i++)
        differentiate(model, i, jacobian + i * model->slopes->variable_count);
}

/* The column of (h, u) that moves into an entry of the next history, past its newest states. */
static int source_of(const struct koopman *model, int entry)
{
    int n = model->signals.state_count;
    int count = n + model->signals.input_count;
    return entry < n + count ? koopman_column(model, entry - n, 0) : entry - count;
}

void koopman_adjoint(const struct koopman *model, const double *jacobian, const double *by_next,
                     double *by_history, double *by_input)
{
    int n = model->signals.state_count;
    int size = model->history_size;
    int columns = size + model->signals.input_count;
    for (int j = 0; j < columns; j++) {
        double sum = 0;
        for (int i = 0; i < n; i++)
            sum += by_next[i] * jacobian[i * columns + j];
        *(j < size ? &by_history[j] : &by_input[j - size]) = sum;
    }
    for (int i = n; i < size; i++) {
        int j = source_of(model, i);
        *(j < size ? &by_history[j] : &by_input[j - size]) += by_next[i];
    }
}

/* Clears A (`order` square), B and c, but for the shift of the history. */
static void start_matrices(const struct koopman *model, int order, double *a, double *b, double *c)
{
    int m = model->signals.input_count;
    int size = model->history_size;
    zero_values(a, order * order);
    zero_values(b, order * m);
    zero_values(c, order);
    for (int i = model->signals.state_count; i < size; i++) {
        int j = source_of(model, i);
        *(j < size ? &a[i * order + j] : &b[i * m + j - size]) = 1;
    }
}

void koopman_linearise(struct koopman *model, const double *history, const double *input, double *a,
                       double *b, double *c)
{
    int m = model->signals.input_count;
    int size = model->history_size;
    start_matrices(model, size, a, b, c);
    evaluate(model, model->slopes, model->slope_slots, history, input);
    weigh(model, 0, model->signals.state_count, c);
    for (int i = 0; i < model->signals.state_count; i++) {
        double row[KOOPMAN_MAX_HISTORY + MAX_INPUTS];
        differentiate(model, i, row);
        copy_values(a + i * size, row, size);
        copy_values(b + i * m, row + size, m);
        c[i] -= dot(row, model->regressors, model->slopes->variable_count);
    }
}

void koopman_lift(struct koopman *model, const double *history, double *lifted)
{
    static const double no_input[MAX_INPUTS];
    const double *regressors = koopman_regressors(model, history, no_input);
    copy_values(lifted, regressors, model->history_size);
    copy_values(lifted + model->history_size, regressors + model->width - model->term_count,
                model->term_count);
}

void koopman_matrices(const struct koopman *model, double *a, double *b, double *c)
{
    int n = model->signals.state_count;
    int m = model->signals.input_count;
    int size = model->history_size;
    int order = model->lifted_size;
    start_matrices(model, order, a, b, c);
    for (int i = 0; i < n + model->term_count; i++) {
        const double *row = model->weights + i * model->width;
        int entry = i < n ? i : size + i - n;
        copy_values(a + entry * order, row, size);
        copy_values(b + entry * m, row + size, m);
        c[entry] = row[size + m];
        copy_values(a + entry * order + size, row + size + m + 1, model->term_count);
    }
}

void koopman_step_lifted(struct koopman *model, double *lifted, const double *input)
{
    int n = model->signals.state_count;
    double *terms = lifted + model->history_size;
    copy_values(put_variables(model, lifted, input), terms, model->term_count);
    shift(model, lifted, input, lifted);
    weigh(model, 0, n, lifted);
    weigh(model, n, model->term_count, terms);
}
