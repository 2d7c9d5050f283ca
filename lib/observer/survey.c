/* Examines the model at and around its setpoint: what the sensors reveal, how wrong the rates may
 * be, and which offsets can be told apart. */
#include "lib/base/random.h"
#include "lib/observer/design.h"

#define MODEL_DOUBT 0.1    /* a term of an equation is taken to be wrong by this share */
#define SPREAD_TIME 1.0    /* s: an excursion is what the inputs can do in this time */
#define SETPOINT_SHARE 0.1 /* or this share of the setpoint, if that is more */
#define NEGLIGIBLE 1e-12   /* beside its size elsewhere, a derivative such as sin(pi) is zero */

/* The derivatives at one probe. */
struct slopes {
    double *a;
    double *b;
    double *e;
    double *c;
};

static struct slopes slopes_take(const struct model *model, struct arena *arena)
{
    int n = model->state_count;
    struct slopes slopes;
    slopes.a = arena_take(arena, n * n);
    slopes.b = arena_take(arena, n * model->input_count);
    slopes.e = arena_take(arena, n * model->disturbance_count);
    slopes.c = arena_take(arena, n * model->sensor_count);
    return slopes;
}

/* The four matrices lie end to end. */
static int slopes_size(const struct model *model)
{
    return model->state_count * (model->state_count + model->input_count +
                                 model->disturbance_count + model->sensor_count);
}

/* False where the model is undefined. */
static bool slopes_find(const struct design *design, int probe, struct slopes slopes)
{
    const struct probe *at = &design->probes[probe];
    double readings[MAX_SENSORS];
    dynamics_linearise(design->dynamics, at->state, at->input, slopes.a, slopes.b, slopes.e);
    dynamics_measure(design->dynamics, at->state, readings, slopes.c);
    return all_finite(slopes.a, slopes_size(design->model));
}

bool survey_finds_jumps(const struct tape *tape)
{
    for (const struct instruction *code = tape->prologue; code < tape->body + tape->body_length;
         code++)
        if (code->operation == OP_SIGN || code->operation == OP_WRAP || code->operation == OP_ATAN2)
            return true;
    return false;
}

static void find_spread(struct design *design, struct arena arena)
{
    const struct model *model = design->model;
    int n = model->state_count;
    int m = model->input_count;
    struct slopes slopes = slopes_take(model, &arena);
    double *moved = arena_take(&arena, n * n);
    double *pushed = arena_take(&arena, n * m);
    zero_values(pushed, n * m);
    if (slopes_find(design, 0, slopes)) {
        double period = design->rig->period;
        matrix_discretise(moved, pushed, slopes.a, slopes.b, n, m, period, arena);
        double growth = log(matrix_spectral_radius(moved, n, arena)) / period;
        matrix_discretise(moved, pushed, slopes.a, slopes.b, n, m,
                          1 / greater(growth, 1 / SPREAD_TIME), arena);
    }
    for (int i = 0; i < n; i++) {
        double reach = 0;
        for (int j = 0; j < m; j++)
            reach += fabs(pushed[i * m + j]) * model_input_scale(model, j);
        reach = model->states[i].periodic ? lesser(reach, 1) : reach;
        design->reach[i] = isfinite(reach) ? reach : 0;
        double spread =
            greater(design->reach[i], SETPOINT_SHARE * fabs(design->probes[0].state[i]));
        design->spread[i] = spread > 0 ? spread : 1;
    }
}

/* A random value within `reach` of `centre`, and within the signal's limits. */
static double scatter(struct random *random, const struct signal *signal, double centre,
                      double reach)
{
    centre = clamp(centre, signal->min, signal->max);
    return random_uniform(random, greater(centre - reach, signal->min),
                          lesser(centre + reach, signal->max));
}

static void place_probes(struct design *design)
{
    const struct model *model = design->model;
    struct probe *centre = &design->probes[0];
    copy_values(centre->state, design->rig->setpoint, model->state_count);
    for (int i = 0; i < model->input_count; i++)
        centre->input[i] = model->inputs[i].stop_value;
    find_spread(design, design->arena);

    struct random random = {0};
    for (struct probe *probe = centre + 1; probe < centre + PROBE_COUNT; probe++) {
        for (int i = 0; i < model->state_count; i++)
            probe->state[i] = scatter(&random, &model->states[i], centre->state[i],
                                      model->states[i].periodic ? M_PI : design->spread[i]);
        for (int i = 0; i < model->input_count; i++)
            probe->input[i] = scatter(&random, &model->inputs[i], centre->input[i],
                                      2 * model_input_scale(model, i));
    }
}

/* The mean magnitude of each derivative over the probes. False if the model is defined at none. */
static bool find_typical(const struct design *design, struct slopes typical, struct arena arena)
{
    struct slopes slopes = slopes_take(design->model, &arena);
    int size = slopes_size(design->model);
    int count = 0;
    zero_values(typical.a, size);
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        if (!slopes_find(design, probe, slopes))
            continue;
        count++;
        for (int i = 0; i < size; i++)
            typical.a[i] += (fabs(slopes.a[i]) - typical.a[i]) / count;
    }
    return count > 0;
}

/* Clears the derivatives that are as good as zero. Returns how far the rest are from typical. */
static double tidy(const struct model *model, struct slopes typical, struct slopes slopes)
{
    double distance = 0;
    for (int i = 0; i < slopes_size(model); i++) {
        if (fabs(slopes.a[i]) <= NEGLIGIBLE * typical.a[i])
            slopes.a[i] = 0;
        else
            distance += fabs(log(fabs(slopes.a[i]) / typical.a[i]));
    }
    return distance;
}

/* Home is the setpoint if the sensors reveal every state there, and else the most typical probe
 * where they do. Leaves its derivatives in `home`. */
static int find_home(struct design *design, struct slopes typical, struct slopes home,
                     struct arena arena, struct error *error)
{
    const struct model *model = design->model;
    struct slopes slopes = slopes_take(model, &arena);
    int n = model->state_count;
    int hidden = 0;
    double least = INFINITY;
    for (int probe = 0; probe < PROBE_COUNT && least > 0; probe++) {
        if (!slopes_find(design, probe, slopes))
            continue;
        double distance = tidy(model, typical, slopes);
        hidden = observability_find_hidden(slopes.a, slopes.c, design->spread, n,
                                           model->sensor_count, arena);
        if (hidden < 0 && distance < least) {
            least = probe == 0 ? 0 : distance;
            copy_values(home.a, slopes.a, slopes_size(model));
            copy_values(design->a, slopes.a, n * n);
            copy_values(design->c, slopes.c, n * model->sensor_count);
        }
    }
    if (least < INFINITY)
        return 0;
    return REFUSE(error, model->states[hidden].node,
                  "add a sensor that depends on it to model.sensors, or take it out of the model",
                  "the sensors cannot reveal the state '%s'", model->states[hidden].name);
}

/* Adds the mean change in each rate when one parameter goes to the far end of its range. */
static int add_parameter_doubt(struct design *design, int parameter, struct error *error)
{
    const struct model *model = design->model;
    const struct signal *range = &model->parameters[parameter];
    double values[MAX_PARAMETERS];
    for (int i = 0; i < model->parameter_count; i++)
        values[i] = model->parameters[i].value;
    values[parameter] =
        range->max - range->value > range->value - range->min ? range->max : range->min;
    CLEANUP(dynamics_free_at_exit) struct dynamics *changed = dynamics_new(model, values);
    if (!changed)
        return FAIL_MEMORY(error);
    for (const struct probe *at = design->probes; at < design->probes + PROBE_COUNT; at++) {
        double nominal[MAX_STATES];
        double rate[MAX_STATES];
        dynamics_rate(design->dynamics, at->state, at->input, nominal);
        dynamics_rate(changed, at->state, at->input, rate);
        for (int i = 0; i < model->state_count; i++)
            if (isfinite(rate[i] - nominal[i]))
                design->doubt[i] += fabs(rate[i] - nominal[i]) / PROBE_COUNT;
    }
    return 0;
}

/* Whether the state's rate is just another state, which leaves nothing to doubt. */
static bool is_integral(const struct model *model, int state)
{
    return model->dynamics->outputs[state] < model->state_count;
}

/* Whether one term makes the state's rate, as where an integral changes units. */
static bool has_one_term(const struct model *model, struct slopes typical, int state)
{
    int n = model->state_count;
    int terms = 0;
    for (int j = 0; j < n; j++)
        terms += typical.a[state * n + j] != 0;
    return terms == 1 && typical.a[state * n + state] == 0;
}

/* What the rig declares, or a share of the equation's terms if that is more. */
static int find_doubt(struct design *design, struct slopes typical, struct error *error)
{
    const struct model *model = design->model;
    int n = model->state_count;
    for (int j = 0; j < model->parameter_count; j++)
        if (model->parameters[j].min < model->parameters[j].max)
            TRY(add_parameter_doubt(design, j, error));
    for (int i = 0; i < n; i++) {
        double driven = 0;
        double coupled =
            has_one_term(model, typical, i) ? 0 : dot(typical.a + i * n, design->reach, n);
        for (int j = 0; j < model->input_count; j++)
            driven += typical.b[i * model->input_count + j] * model_input_scale(model, j);
        for (int j = 0; j < model->disturbance_count; j++)
            if (isfinite(model->disturbances[j].max))
                design->doubt[i] +=
                    typical.e[i * model->disturbance_count + j] * model->disturbances[j].max;
        design->doubt[i] = greater(design->doubt[i], MODEL_DOUBT * (driven > 0 ? driven : coupled));
    }
    return 0;
}

/* Adds an offset along a column of a matrix, if the sensors can tell it from all the rest. */
static void try_offset(struct design *design, const double *column, int stride, struct arena arena)
{
    int n = design->model->state_count;
    int sensors = design->model->sensor_count;
    int p = design->offsets;
    int order = n + p + 1;
    if (p >= sensors || p >= n)
        return;
    double *a = arena_take(&arena, order * order);
    double *c = arena_take(&arena, sensors * order);
    double spread[ESTIMATOR_MAX_ORDER];
    zero_values(a, order * order);
    zero_values(c, sensors * order);
    for (int i = 0; i < n; i++) {
        copy_values(a + i * order, design->a + i * n, n);
        copy_values(a + i * order + n, design->directions + i * p, p);
        a[i * order + n + p] = column[i * stride];
    }
    for (int i = 0; i < sensors; i++)
        copy_values(c + i * order, design->c + i * n, n);
    for (int i = 0; i < order; i++)
        spread[i] = i < n ? design->spread[i] : 1;
    if (observability_find_hidden(a, c, spread, order, sensors, arena) >= 0)
        return;
    design->offsets = p + 1;
    design->order = order;
    for (int i = 0; i < n; i++)
        copy_values(design->directions + i * (p + 1), a + i * order + n, p + 1);
}

/* The likeliest first: the declared disturbances, the inputs, then the equations one by one. */
static void find_offsets(struct design *design, struct slopes typical, struct slopes home,
                         struct arena arena)
{
    const struct model *model = design->model;
    int n = model->state_count;
    double *identity = arena_take(&arena, n * n);
    matrix_identity(identity, n);
    design->order = n;
    for (int j = 0; j < model->disturbance_count; j++)
        try_offset(design, home.e + j, model->disturbance_count, arena);
    for (int j = 0; j < model->input_count; j++)
        try_offset(design, home.b + j, model->input_count, arena);
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < n; i++)
            if (!is_integral(model, i) && has_one_term(model, typical, i) == pass)
                try_offset(design, identity + i, n, arena);
}

int survey_model(struct design *design, struct error *error)
{
    const struct model *model = design->model;
    design->linear_sensors = !survey_finds_jumps(model->measurements);
    for (int i = 0; i < model->state_count; i++) {
        design->linear_sensors &= !tape_uses(model->sensor_jacobian, i);
        design->sensed[i] = tape_uses(model->measurements, i);
    }

    place_probes(design);
    struct arena arena = design->arena;
    struct slopes typical = slopes_take(model, &arena);
    struct slopes home = slopes_take(model, &arena);
    if (!find_typical(design, typical, arena))
        return REFUSE(error, rig_block(design->rig, "model"),
                      "give a setpoint at which the dynamics and the sensors are defined",
                      "the model is NaN or infinite all around the setpoint");
    TRY(find_home(design, typical, home, arena, error));
    TRY(find_doubt(design, typical, error));
    find_offsets(design, typical, home, arena);
    return 0;
}
