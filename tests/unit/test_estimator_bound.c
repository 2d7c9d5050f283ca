#include "tests/unit/observed.h"

#define RUNS 150
#define FILTERED "safety: {filter: robust}\n"

#define SLIDE                                                                                      \
    "rate: 1000\n"                                                                                 \
    "model:\n"                                                                                     \
    "  parameters: {gear: {value: 2, range: [1.9, 2.1]}}\n"                                        \
    "  states: {x: {}, v: {}}\n"                                                                   \
    "  inputs: {u: {min: -10, max: 10}}\n"                                                         \
    "  disturbances: {d: {%s}}\n"                                                                  \
    "  dynamics: {x: v, v: %s}\n"                                                                  \
    "  sensors: %s\n"

/* The input is a random level less `feedback` on the true state, which keeps most runs inside. */
struct example {
    const char *rig;
    double reach[4];
    double feedback[4];
    int missed;
    double useful[4]; /* the bound must be no larger */
};

static const struct example examples[] = {
    {"rate: 1000\n"
     "model:\n"
     "  parameters: {M: 1, m: {value: 0.1, range: [0.09, 0.11]}, l: 0.5, g: 9.81}\n"
     "  states: {x: {}, v: {}, theta: {periodic: true}, omega: {}}\n"
     "  inputs: {force: {min: -10, max: 10}}\n"
     "  disturbances: {push: {bound: 0.5}}\n"
     "  sensors: {x: {resolution: 5e-5}, theta: {resolution: 2*pi/65536}}\n"
     "  define:\n"
     "    a: (force + push + m*l*omega^2*sin(theta)) / (M + m)\n"
     "    alpha: (g*sin(theta) - a*cos(theta)) / (l*(4/3 - m*cos(theta)^2/(M + m)))\n"
     "  dynamics: {x: v, v: a - m*l*alpha*cos(theta)/(M + m), theta: omega, omega: alpha}\n",
     {2.4, 5, 0.5, 4},
     {-2.8, -5.2, -45, -11.7},
     2,
     {1e-3, 0.02, 1e-3, 0.03}},
    {"rate: 1000\n"
     "model:\n"
     "  parameters: {l: {value: 1, range: [0.9, 1.1]}}\n"
     "  states: {theta: {periodic: true}, omega: {}}\n"
     "  inputs: {u: {min: -12, max: 12}}\n"
     "  disturbances: {d: {bound: 2}}\n"
     "  sensors: {theta: {resolution: 2*pi/16384}}\n"
     "  delay: 0.001\n"
     "  dynamics: {theta: omega, omega: (u + d)/l^2 - 9.81/l*sin(theta)}\n",
     {30, 9},
     {0, 2},
     5,
     {1e-3, 0.3}},
    {"rate: 200\n"
     "model:\n"
     "  states: {x: {}, v: {}}\n"
     "  inputs: {u: {min: -1, max: 1}}\n"
     "  disturbances: {d: {bound: 0.5}}\n"
     "  sensors: {count: {measures: 1000*x + 7, resolution: 1, wrap: 1024}}\n"
     "  dynamics: {x: v, v: u + d}\n",
     {5, 2},
     {1, 2},
     0,
     {2e-3, 0.07}},
    {"rate: 500\n"
     "model:\n"
     "  states: {x: {}, v: {}}\n"
     "  inputs: {u: {min: -1, max: 1}}\n"
     "  disturbances: {d: {bound: 0.5}}\n"
     "  sensors: {x: {}}\n"
     "  dynamics: {x: v, v: u + d - 4*x}\n",
     {5, 2},
     {1, 2},
     20,
     {0, 0.2}},
    {"rate: 10\n"
     "model:\n"
     "  parameters: {k: {value: 2, range: [1.9, 2.1]}}\n"
     "  states: {core: {}, skin: {}}\n"
     "  inputs: {power: {min: -20, max: 20}}\n"
     "  disturbances: {loss: {bound: 1}}\n"
     "  sensors: {skin: {noise: 0.01}}\n"
     "  integrator: {method: euler, step: 0.01}\n"
     "  dynamics: {core: (power - loss - k*(core - skin))/20, skin: k*(core - skin)/10 - "
     "skin/20}\n",
     {15, 15},
     {2, 0},
     3,
     {6, 0.12}},
};

static double either(struct random *random, double low, double high)
{
    return random_below(random, 2) ? low : high;
}

static struct estimate_bound bound_within(const struct observed *observed, const double reach[4],
                                          int missed)
{
    double low[4];
    struct estimate_bound bound;
    struct error error;
    for (int i = 0; i < LENGTH(low); i++)
        low[i] = -reach[i];
    assert_int_equal(estimator_bound(observed->estimator, low, reach, missed, &bound, &error), 0);
    return bound;
}

/* A new plant with its parameters at their ends, and an estimator that knows nothing or all. */
static void restart(struct observed *observed, const struct example *example, bool seeded)
{
    const struct model *model = observed->model;
    double parameters[MAX_PARAMETERS];
    for (int i = 0; i < model->parameter_count; i++)
        parameters[i] =
            either(&observed->random, model->parameters[i].min, model->parameters[i].max);
    dynamics_free(observed->plant);
    observed->plant = dynamics_new(model, parameters);
    for (int i = 0; i < model->state_count; i++)
        observed->truth[i] = example->reach[i] * random_uniform(&observed->random, -0.4, 0.4);
    /* A counter cannot tell on which of its turns it starts. */
    if (!seeded && (model->sensors[0].wrap > 0 || model->states[0].periodic))
        observed->truth[0] /= 10;
    observed->state = (struct estimator_state){0};
    observed->sampled = observed->tick;
    if (seeded)
        estimator_seed(observed->estimator, &observed->state, observed->truth);
}

/* Each error and disturbance sits at one end of its range, and jumps to the other now and then. */
static void run(struct observed *observed, const struct example *example, double *largest)
{
    const struct model *model = observed->model;
    struct random *random = &observed->random;
    json_auto_t *report = estimator_describe(observed->estimator);
    double settling = json_number_value(json_object_get(report, "settling_time"));
    int ticks = (int)(settling * observed->rig->rate);
    int dwell = 1 + random_below(random, ticks / 8 + example->missed);
    int losses = random_below(random, 3);
    double signs[MAX_SENSORS + 2] = {1, 1, 1, 1};
    for (int k = 0; k < 4 * ticks + 20 * example->missed; k++) {
        for (int i = 0; i < model->state_count; i++)
            if (fabs(observed->truth[i]) > example->reach[i])
                return;
        for (int i = 0; i < model->sensor_count + 2; i++)
            signs[i] *= random_below(random, dwell + 1) == 0 ? -1 : 1;
        if (k == 0 || observed->tick - observed->sampled > example->missed ||
            random_below(random, 2) >= losses) {
            double readings[MAX_SENSORS];
            dynamics_measure(observed->plant, observed->truth, readings, NULL);
            for (int i = 0; i < model->sensor_count; i++) {
                const struct signal *sensor = &model->sensors[i];
                readings[i] += signs[i + 2] * (sensor->resolution / 2 + 6 * sensor->noise);
                readings[i] = sensor->wrap > 0 ? remainder(readings[i], sensor->wrap) : readings[i];
            }
            observed_take(observed, readings);
            bool settled = estimator_settled(observed->estimator, &observed->state);
            for (int i = 0; settled && i < model->state_count; i++)
                largest[i] = greater(largest[i], observed_error(observed, i));
        }
        double input = signs[0] * model->inputs[0].max / 2;
        for (int i = 0; i < model->state_count; i++)
            input -= example->feedback[i] * observed->truth[i];
        input = clamp(input, model->inputs[0].min, model->inputs[0].max);
        dynamics_disturb(observed->plant, (double[]){signs[1] * model->disturbances[0].max});
        observed_step(observed, &input);
    }
}

static void holds_against_the_worst_and_is_of_use(void **unused)
{
    (void)unused;
    for (const struct example *example = examples; example < examples + LENGTH(examples);
         example++) {
        struct observed *observed = observed_new("%s" FILTERED, example->rig);
        struct estimate_bound bound = bound_within(observed, example->reach, example->missed);
        assert_true(bound.known);
        double largest[MAX_STATES] = {0};
        for (int k = 0; k < RUNS; k++) {
            restart(observed, example, k % 2);
            run(observed, example, largest);
        }
        for (int i = 0; i < observed->model->state_count; i++) {
            assert_below(largest[i], bound.error[i] * (1 + 1e-9));
            assert_below(bound.error[i], example->useful[i]);
            assert_below(bound.error[i], 20 * largest[i]);
        }
        observed_free(observed);
    }
}

static void confines_only_the_states_that_matter(void **unused)
{
    (void)unused;
    struct observed *observed = observed_new("%s" FILTERED, examples[0].rig);
    struct estimate_bound bound = bound_within(observed, examples[0].reach, 0);
    assert_true(bound.region_low[0] == -INFINITY && bound.region_high[0] == INFINITY);
    for (int i = 1; i < 4; i++)
        assert_true(bound.region_high[i] == examples[0].reach[i]);
    observed_free(observed);

    observed = observed_new("%s" FILTERED, examples[1].rig);
    bound = bound_within(observed, examples[1].reach, 0);
    assert_true(bound.region_high[0] == INFINITY && bound.region_low[1] == -9);
    observed_free(observed);
}

static void claims_nothing_that_is_not_proved(void **unused)
{
    (void)unused;
    static const struct {
        const char *disturbance;
        const char *rate;
        const char *sensors;
        int missed;
        bool known;
    } cases[] = {
        {"bound: 1", "u + d", "{x: {noise: 1e-4}}", 0, true},
        {"bound: 1", "u + d - sign(v)", "{x: {noise: 1e-4}, v: {noise: 0.1}}", 0, true},
        {"", "u + d", "{x: {noise: 1e-4}}", 0, false},
        {"bound: 1", "u + d - sign(v)", "{x: {noise: 1e-4}}", 0, false},
        {"bound: 1", "u + d + 1/(x - 0.9)", "{x: {noise: 1e-4}}", 0, false},
        {"bound: 1", "u + d", "{y: {measures: gear*x}}", 0, false},
        {"bound: 1", "u + d", "{y: {measures: x + x^3}}", 0, false},
        {"bound: 1", "u + d", "{x: {wrap: 0.0015}}", 0, false},
        {"bound: 1", "u + d", "{x: {}}", HISTORY_MAX_GAP, false},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        struct observed *observed =
            observed_new(SLIDE FILTERED, cases[i].disturbance, cases[i].rate, cases[i].sensors);
        assert_int_equal(bound_within(observed, (double[4]){1, 1}, cases[i].missed).known,
                         cases[i].known);
        observed_free(observed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holds_against_the_worst_and_is_of_use),
        cmocka_unit_test(confines_only_the_states_that_matter),
        cmocka_unit_test(claims_nothing_that_is_not_proved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
