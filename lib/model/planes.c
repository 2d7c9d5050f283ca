#include "lib/model/planes.h"

#include "lib/math/matrix.h"
#include "lib/math/simd.h"

#define MAX_CURVED_WORK 4e5 /* operations times symbols squared */
#define ROUNDING 1e-9       /* far more than the relative error of the sums and the solve here */

bool planes_can_curve(const struct model *model)
{
    const struct tape *tape = model->dynamics;
    double symbols = 0;
    for (int slot = 0; slot < tape->variable_count; slot++)
        symbols += affine_is_symbol(model, slot);
    for (const struct instruction *code = tape->prologue; code < tape->body + tape->body_length;
         code++)
        if (code->operation == OP_WRAP || code->operation == OP_ATAN2 ||
            (code->operation == OP_SIGN && code < tape->body))
            return false;
    return tape->body_length * symbols * symbols <= MAX_CURVED_WORK;
}

static bool varies(const struct graph *graph, int term)
{
    return graph->terms[term].uses & ~USES_PARAMETERS;
}

/* So that the quotients by one term share its reciprocal, and that one's error. */
static int share_divisor(struct graph *graph, int index, int a, int b, void *unused)
{
    (void)unused;
    if (graph->terms[index].operation != OP_DIVIDE || !varies(graph, b))
        return -1;
    return graph_binary(graph, OP_MULTIPLY, a, graph_binary(graph, OP_DIVIDE, TERM_ONE, b));
}

struct signs {
    int *terms;
    int count;
    int first_variable;
};

static int free_sign(struct graph *graph, int index, int a, int b, void *context)
{
    struct signs *signs = context;
    if (graph->terms[index].operation != OP_SIGN || !varies(graph, a))
        return share_divisor(graph, index, a, b, NULL);
    signs->terms[signs->count] = index;
    return graph_variable(graph, signs->first_variable + signs->count++, USES_STATES);
}

/* The derivatives lie symbol by symbol. */
static bool add_curvature(struct planes *planes, struct graph *graph, const int *roots)
{
    const struct model *model = planes->model;
    int n = model->state_count;
    int symbols = planes->values->variable_symbols;
    struct error error;
    CLEANUP(free_at_exit) int *terms = calloc(n * symbols, sizeof *terms);
    if (!terms)
        return false;
    for (int k = 0; k < symbols; k++)
        graph_differentiate(graph, roots, n, planes->values->slots[k], 1, terms + k * n);
    graph_rewrite(graph, terms, n * symbols, share_divisor, NULL);
    if (tape_new(graph, terms, n * symbols, planes->rates->variable_count, USES_PARAMETERS,
                 &planes->derivatives, &error) < 0 ||
        !(planes->curvature = affine_new(model, planes->derivatives, true)))
        return false;
    planes->middle_slots = interval_slots(model, planes->rates);
    planes->products = calloc(n * symbols * planes->curvature->symbol_count, sizeof(double));
    planes->basis = calloc(n * n, sizeof(double));
    return planes->middle_slots && planes->products && planes->basis;
}

static bool compile(struct planes *planes, bool curved)
{
    const struct model *model = planes->model;
    int n = model->state_count;
    int variables = model->dynamics->variable_count;
    int roots[MAX_STATES];
    struct error error;
    CLEANUP(graph_free_at_exit) struct graph *graph = graph_copy(model->graph);
    CLEANUP(free_at_exit) int *signs = calloc(model->graph->count, sizeof *signs);
    if (!graph || !signs)
        return false;
    memcpy(roots, model->equations, n * sizeof *roots);
    struct signs found = {signs, 0, variables};
    graph_rewrite(graph, roots, n, free_sign, &found);
    int count = found.count;
    if (count > 0 &&
        (tape_new(graph, signs, count, variables, USES_PARAMETERS, &planes->signs, &error) < 0 ||
         !(planes->sign_slots = interval_slots(model, planes->signs))))
        return false;
    return tape_new(graph, roots, n, variables + count, USES_PARAMETERS, &planes->rates, &error) ==
               0 &&
           (planes->values = affine_new(model, planes->rates, false)) &&
           (!curved || add_curvature(planes, graph, roots));
}

struct planes *planes_new(const struct model *model, bool curved)
{
    CLEANUP(planes_free_at_exit) struct planes *planes = calloc(1, sizeof *planes);
    if (!planes)
        return NULL;
    planes->model = model;
    if (!compile(planes, curved))
        return NULL;
    planes->symbol_count = planes->values->symbol_count + (curved ? model->state_count : 0);
    planes->width = round_up(planes->symbol_count, QUAD);
    planes->middle = calloc((2 + model->state_count) * planes->width, sizeof *planes->middle);
    if (!planes->middle)
        return NULL;
    planes->radius = planes->middle + planes->width;
    planes->slopes = planes->radius + planes->width;
    return TAKE(planes);
}

void planes_free(struct planes *planes)
{
    if (!planes)
        return;
    free(planes->middle);
    free(planes->basis);
    free(planes->products);
    free(planes->middle_slots);
    affine_free(planes->curvature);
    tape_free(planes->derivatives);
    affine_free(planes->values);
    tape_free(planes->rates);
    free(planes->sign_slots);
    tape_free(planes->signs);
    free(planes);
}

/* The symbols after the first `count` get no radius. */
static void take_symbols(struct planes *planes, const struct affine *affine, int count)
{
    for (int k = 0; k < planes->width; k++) {
        planes->middle[k] = k < count ? affine->middle[k] : 0;
        planes->radius[k] = k < count ? affine->radius[k] : 0;
    }
}

static bool evaluate_flat(struct planes *planes, const struct interval *states,
                          const struct interval *inputs, bool small)
{
    struct affine *values = planes->values;
    if (!affine_evaluate(values, states, inputs, small))
        return false;
    take_symbols(planes, values, values->symbol_count);
    for (int i = 0; i < planes->model->state_count; i++) {
        planes->centre[i] = affine_output(values, i)->centre;
        planes->error[i] = affine_output(values, i)->error;
        for (int k = 0; k < values->width; k += QUAD)
            QUAD_AT(planes_slopes(planes, i) + k) = QUAD_AT(affine_slopes(values, i) + k);
    }
    return true;
}

/* With the derivatives J + H s + R over the box, the rate at s is the one at the middle plus
 * J s + s'H s/2 + R s. If R tapers, its mean on the way there is a third of it. Fills one state's
 * row, and returns how many products there are. */
static int expand(struct planes *planes, int state, double *products)
{
    const struct affine *curvature = planes->curvature;
    const double *radius = curvature->radius;
    int n = planes->model->state_count;
    struct interval middle = planes->middle_slots[planes->rates->outputs[state]];
    double centre = interval_middle(middle);
    double error = interval_reach(middle, centre);
    double share = curvature->tapers ? 1.0 / 3 : 1;
    double size = 0;
    int count = 0;
    for (int j = 0; j < curvature->variable_symbols; j++) {
        const struct affine_form *form = affine_output(curvature, j * n + state);
        const double *second = affine_slopes(curvature, j * n + state);
        planes_slopes(planes, state)[j] = form->centre + share * form->shift;
        error += share * form->error * radius[j];
        size += form->radius * radius[j];
        for (int k = 0; k < j; k++)
            products[count++] = 0.5 * radius[j] * radius[k] *
                                (second[k] + affine_slopes(curvature, k * n + state)[j]);
        for (int k = curvature->variable_symbols; k < curvature->symbol_count; k++)
            products[count++] = share * radius[j] * second[k];
        /* A square lies between 0 and its largest. */
        products[count] = 0.25 * radius[j] * radius[j] * second[j];
        centre += products[count++];
    }
    planes->centre[state] = centre;
    planes->error[state] = error + ROUNDING * size + 0x1p-44 * fabs(centre);
    return count;
}

/* The products Q are boxed in the basis L, the Cholesky factor of QQ', whose columns become the
 * last symbols' slopes. Row by row, Q becomes the solution Y of L Y = Q. */
static bool box_products(struct planes *planes, int count, int stride)
{
    int n = planes->model->state_count;
    int first = planes->symbol_count - n;
    double *basis = planes->basis;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++)
            basis[i * n + j] =
                dot(planes->products + i * stride, planes->products + j * stride, count);
        basis[i * n + i] = basis[i * n + i] * (1 + 1e-6) + 1e-100;
    }
    if (!matrix_cholesky(basis, n))
        return false;
    for (int i = 0; i < n; i++) {
        double *row = planes->products + i * stride;
        for (int j = 0; j < i; j++)
            for (int k = 0; basis[i * n + j] != 0 && k < count; k++)
                row[k] -= basis[i * n + j] * planes->products[j * stride + k];
        double inverse = 1 / basis[i * n + i];
        double sum = 0;
        for (int k = 0; k < count; k++) {
            row[k] *= inverse;
            sum += fabs(row[k]);
        }
        planes->radius[first + i] = sum * (1 + ROUNDING);
        copy_values(planes_slopes(planes, i) + first, basis + i * n, n);
    }
    return true;
}

static bool evaluate_curved(struct planes *planes, const struct interval *states,
                            const struct interval *inputs, bool small)
{
    struct affine *curvature = planes->curvature;
    int n = planes->model->state_count;
    if (!affine_evaluate(curvature, states, inputs, small))
        return false;
    take_symbols(planes, curvature, curvature->variable_symbols);
    for (int k = 0; k < curvature->variable_symbols; k++)
        planes->middle_slots[curvature->slots[k]] = interval_point(curvature->middle[k]);
    interval_run(planes->rates, planes->rates->prologue, planes->middle_slots);
    interval_run(planes->rates, planes->rates->body, planes->middle_slots);

    int stride = curvature->variable_symbols * curvature->symbol_count;
    int count = 0;
    for (int i = 0; i < n; i++)
        count = expand(planes, i, planes->products + i * stride);
    return all_finite(planes->error, n) && box_products(planes, count, stride);
}

bool planes_evaluate(struct planes *planes, const struct interval *states,
                     const struct interval *inputs, bool small)
{
    if (planes->signs) {
        interval_evaluate(planes->model, planes->signs, planes->sign_slots, states, inputs);
        for (int i = 0; i < planes->signs->output_count; i++) {
            int slot = planes->signs->variable_count + i;
            planes->values->ranges[slot] = planes->sign_slots[planes->signs->outputs[i]];
            if (planes->curvature)
                planes->curvature->ranges[slot] = planes->values->ranges[slot];
        }
    }
    /* Where a slope is infinite, as a root's at zero, only the flat form has a bound. */
    return (planes->curvature && evaluate_curved(planes, states, inputs, small)) ||
           evaluate_flat(planes, states, inputs, small);
}
