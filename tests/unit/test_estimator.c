#include "tests/unit/observed.h"

#define PENDULUM                                                                                   \
    "rate: %g\n"                                                                                   \
    "model:\n"                                                                                     \
    "  states: {theta: {periodic: true}, omega: {}}\n"                                             \
    "  inputs: {u: {min: -8, max: 8}}\n"                                                           \
    "  disturbances: {d: {bound: 1}}\n"                                                            \
    "  dynamics: {theta: omega, omega: u + d - 9.81*sin(theta) - 0.2*omega}\n"                     \
    "  sensors: %s\n"

#define SLIDE                                                                                      \
    "rate: 1000\n"                                                                                 \
    "model:\n"                                                                                     \
    "  states: {x: {}, v: {}}\n"                                                                   \
    "  inputs: {u: {min: -10, max: 10}}\n"                                                         \
    "  dynamics: {x: v, v: u}\n"                                                                   \
    "  sensors: %s\n"

struct errors {
    double largest[MAX_STATES];
    double mean[MAX_STATES];
};

/* Runs under inputs of `level + swing sin(...)`, and measures the second half. */
static struct errors run(struct observed *observed, double duration, double level, double swing)
{
    struct errors errors = {0};
    int ticks = (int)(duration * observed->rig->rate);
    for (int k = 0; k < ticks; k++) {
        observed_sample(observed);
        for (int i = 0; 2 * k >= ticks && i < observed->model->state_count; i++) {
            assert_true(estimator_settled(observed->estimator, &observed->state));
            errors.largest[i] = greater(errors.largest[i], observed_error(observed, i));
            errors.mean[i] += (observed->state.state[i] - observed->truth[i]) * 2 / ticks;
        }
        double input[MAX_INPUTS];
        for (int i = 0; i < observed->model->input_count; i++)
            input[i] = level + swing * sin(20.0 * (i + 1) * k / ticks);
        observed_step(observed, input);
    }
    return errors;
}

static double described(const struct observed *observed, const char *key)
{
    json_auto_t *report = estimator_describe(observed->estimator);
    return json_number_value(json_object_get(report, key));
}

static void follows_whole_turns_under_a_load_at_any_rate(void **unused)
{
    (void)unused;
    static const struct {
        const char *sensors;
        double tolerance; /* rad/s, beside speeds of 7 to 12 */
    } cases[] = {
        {"{theta: {}}", 0.01},
        {"{theta: {resolution: 2*pi/16384}}", 0.03},
        {"{theta: {resolution: 2*pi/256}}", 0.25},
        {"{theta: {noise: 0.002}}", 0.2},
        {"{s: {measures: sin(theta), noise: 1e-4}, c: {measures: cos(theta), noise: 1e-4}}", 0.05},
        {"{a: {measures: 'atan2(sin(theta), cos(theta))', wrap: 2*pi}}", 0.01},
    };
    for (int i = 0; i < LENGTH(cases); i++)
        for (int rate = 10; rate <= 10000; rate *= 10) {
            struct observed *observed = observed_new(PENDULUM, (double)rate, cases[i].sensors);
            dynamics_disturb(observed->plant, (double[]){1});
            observed->truth[0] = 2;
            observed->truth[1] = 9;
            struct errors errors = run(observed, 8, 1, 1);
            assert_true(observed->truth[0] > 20 * M_PI);
            assert_below(errors.largest[0], 0.025);
            assert_below(errors.largest[1], cases[i].tolerance * (rate == 10 ? 2 : 1));
            assert_below(fabs(errors.mean[1]), cases[i].tolerance / 5);
            observed_free(observed);
        }
}

static void counters_cross_their_end_both_ways_without_a_spike(void **unused)
{
    (void)unused;
    static const char *const sensors[] = {
        "{count: {measures: 1e5*x, resolution: 1, wrap: 2^16}}",
        "{count: {measures: 1e5*x, resolution: 1, wrap: 2^32}}",
        "{x: {wrap: 0.65536}, v: {}}",
    };
    for (int i = 0; i < LENGTH(sensors); i++)
        for (int sign = -1; sign <= 1; sign += 2) {
            struct observed *observed = observed_new(SLIDE, sensors[i]);
            double end = sign * (i == 1 ? 0x1p31 : 0x1p15) / 1e5;
            observed->truth[0] = end - sign * 0.3;
            observed->truth[1] = sign * 0.2;
            struct errors errors = run(observed, 2, 0, 0);
            assert_true(sign * (observed->truth[0] - end) > 0.09);
            assert_below(errors.largest[0], 1e-5);
            assert_below(errors.largest[1], 5e-3);
            observed_free(observed);
        }
}

static void keeps_its_precision_after_many_turns_of_a_counter(void **unused)
{
    (void)unused;
    struct observed *observed =
        observed_new(SLIDE, "{count: {measures: 1e5*x, resolution: 1, wrap: 2^16}}");
    observed->truth[1] = 123.456;
    struct errors errors = run(observed, 60, 0, 0);
    assert_below(errors.largest[0], 1e-5);
    assert_below(errors.largest[1], 5e-3);
    observed_free(observed);
}

static void does_not_depend_on_the_units(void **unused)
{
    (void)unused;
    static const double units[][3] = {{1, 1, 1}, {1e6, 1e-3, 1e3}, {1e-4, 1e5, 1e-2}};
    double first[3] = {0};
    for (int i = 0; i < LENGTH(units); i++) {
        const double *unit = units[i];
        struct observed *observed =
            observed_new("rate: 2000\n"
                         "model:\n"
                         "  parameters: {a: %g, b: %g, c: %g}\n"
                         "  states: {angle: {}, speed: {}, current: {}}\n"
                         "  inputs: {volts: {min: -24, max: 24}}\n"
                         "  disturbances: {load: {bound: 0.02}}\n"
                         "  sensors: {angle: {resolution: a*2*pi/4096}, current: {noise: c*0.05}}\n"
                         "  dynamics:\n"
                         "    angle: a*speed/b\n"
                         "    speed: b*(0.05*current/c - load)/1e-4\n"
                         "    current: c*(volts - 2*current/c - 0.05*speed/b)/1e-3\n",
                         unit[0], unit[1], unit[2]);
        dynamics_disturb(observed->plant, (double[]){0.02});
        struct errors errors = run(observed, 2, 5, 10);
        assert_below(errors.largest[1] / unit[1], 1);
        assert_below(fabs(errors.mean[1]) / unit[1], 0.01);
        for (int j = 0; j < 3; j++) {
            first[j] = i == 0 ? errors.largest[j] : first[j];
            assert_below(fabs(errors.largest[j] / unit[j] / first[j] - 1), 1e-3);
        }
        observed_free(observed);
    }
}

static void finds_the_inside_of_a_heated_block(void **unused)
{
    (void)unused;
    struct observed *observed =
        observed_new("rate: 10\n"
                     "model:\n"
                     "  states: {heater: {}, block: {}, probe: {}}\n"
                     "  inputs: {power: {min: 0, max: 50}}\n"
                     "  disturbances: {loss: {bound: 3}}\n"
                     "  sensors: {probe: {resolution: 0.0625, noise: 0.02}}\n"
                     "  dynamics:\n"
                     "    heater: (power - loss - 2*(heater - block))/20\n"
                     "    block: (2*(heater - block) - 0.5*(block - 293))/100\n"
                     "    probe: (block - probe)/4\n"
                     "setpoint: {heater: 330, block: 323, probe: 323}\n");
    dynamics_disturb(observed->plant, (double[]){3});
    copy_values(observed->truth, (double[]){293, 293, 293}, 3);
    struct errors errors = run(observed, 1000, 25, 20);
    assert_below(errors.largest[0], 1);
    assert_below(errors.largest[1], 0.1);
    observed_free(observed);
}

static void finds_two_levels_from_an_outflow(void **unused)
{
    (void)unused;
    struct observed *observed = observed_new(
        "rate: 10\n"
        "model:\n"
        "  states: {upper: {saturate: [0, 1]}, lower: {saturate: [0, 1]}}\n"
        "  inputs: {pump: {min: 0, max: 0.05}}\n"
        "  sensors: {flow: {measures: 0.04*sqrt(lower), noise: 2e-5}}\n"
        "  dynamics: {upper: pump - 0.04*sqrt(upper), lower: 0.04*(sqrt(upper) - sqrt(lower))}\n");
    copy_values(observed->truth, (double[]){0.7, 0.1}, 2);
    struct errors errors = run(observed, 400, 0.02, 0.01);
    assert_below(errors.largest[0], 0.02);
    assert_below(errors.largest[1], 0.002);
    observed_free(observed);
}

/* The heading shows only in motion, and how it shows turns with it. */
static void finds_a_heading_after_a_long_rest(void **unused)
{
    (void)unused;
    struct observed *observed =
        observed_new("rate: 100\n"
                     "model:\n"
                     "  states: {x: {}, y: {}, heading: {periodic: true}}\n"
                     "  inputs: {speed: {min: -2, max: 2}, turn: {min: -2, max: 2}}\n"
                     "  sensors: {x: {noise: 0.001}, y: {noise: 0.001}}\n"
                     "  dynamics: {x: speed*cos(heading), y: speed*sin(heading), heading: turn}\n");
    observed->truth[2] = 1;
    run(observed, 100, 0, 0);
    run(observed, 1, 1, 0);
    observed->truth[2] =
        observed->state.state[2] + wrap_angle(observed->truth[2] - observed->state.state[2]);
    struct errors errors = run(observed, 20, 1, 0.3);
    assert_below(fabs(errors.mean[2]), 0.01);
    assert_below(errors.largest[2], 0.15);
    observed_free(observed);
}

static void takes_an_exact_sensor_as_read_and_filters_a_noisy_one(void **unused)
{
    (void)unused;
    struct observed *observed = observed_new(SLIDE, "{v: {noise: 0.1}, x: {}}");
    struct errors errors = run(observed, 2, 0, 5);
    assert_true(errors.largest[0] == 0);
    assert_below(errors.largest[1], 0.01);
    observed_free(observed);
}

static void allows_for_the_delay(void **unused)
{
    (void)unused;
    struct observed *observed = observed_new(SLIDE "  delay: 0.2\n", "{x: {}}");
    for (int k = 0; k < 1000; k++) {
        if (k % 100 < 100 - HISTORY_MAX_GAP + 1) {
            observed_sample(observed);
            assert_below(observed_error(observed, 1), 1e-9);
        }
        observed_step(observed, (double[]){random_uniform(&observed->random, -10, 10)});
    }
    observed_free(observed);
}

static void bridges_gaps_and_starts_afresh_after_a_long_one(void **unused)
{
    (void)unused;
    static const char *const sensors[] = {
        "{theta: {resolution: 2*pi/16384}}",
        "{s: {measures: sin(theta), noise: 1e-4}, c: {measures: cos(theta), noise: 1e-4}}",
    };
    for (int i = 0; i < LENGTH(sensors); i++) {
        struct observed *observed = observed_new(PENDULUM, 1000.0, sensors[i]);
        dynamics_disturb(observed->plant, (double[]){1});
        observed->truth[1] = 9;
        run(observed, 3, 1, 0);
        for (int gap = 1; gap <= HISTORY_MAX_GAP + 1; gap++) {
            observed_sample(observed);
            assert_true(estimator_settled(observed->estimator, &observed->state));
            assert_below(observed_error(observed, 1), 0.1);
            for (int k = 0; k < gap; k++)
                observed_step(observed, (double[]){1});
        }
        observed_sample(observed);
        assert_false(estimator_settled(observed->estimator, &observed->state));
        assert_true(observed->truth[0] > 8 * M_PI);
        assert_below(observed_error(observed, 0), 1e-3);
        observed_step(observed, (double[]){1});
        assert_below(run(observed, 1, 1, 0).largest[1], 0.05);
        observed_free(observed);
    }
}

static void stays_finite_and_recovers_from_wild_readings(void **unused)
{
    (void)unused;
    static const char *const sensors[] = {"{x: {}}", "{y: {measures: 3*x, noise: 1e-4}}",
                                          "{y: {measures: x + x^3, noise: 1e-4}}"};
    for (int i = 0; i < LENGTH(sensors); i++) {
        struct observed *observed = observed_new(SLIDE, sensors[i]);
        for (int k = 0; k < 2000; k++) {
            double size = pow(10, random_uniform(&observed->random, -308, 308.2));
            observed_take(observed, (double[]){k % 3 ? size : -size});
            assert_true(all_finite(observed->state.state, 2));
            observed_step(observed, (double[]){0});
        }
        observed->truth[0] = 0.5;
        assert_below(run(observed, 20, 0, 0.1).largest[1], 0.05);
        observed_free(observed);
    }
}

static void takes_the_bandwidth_that_is_given(void **unused)
{
    (void)unused;
    struct observed *observed = observed_new(SLIDE "estimator: {bandwidth: 20}\n", "{x: {}}");
    assert_true(described(observed, "bandwidth") == 20);
    observed->truth[1] = 1;
    for (int k = 0; k < 500; k++) {
        observed_sample(observed);
        /* What a triple pole leaves of a wrong speed. */
        double s = 20 * k / 1000.0;
        assert_below(fabs(1 - observed->state.state[1] - (1 + s - s * s) * exp(-s)), 0.03);
        observed_step(observed, (double[]){0});
    }
    observed_free(observed);
}

static void refuses_what_it_cannot_do(void **unused)
{
    (void)unused;
    static const struct {
        const char *ending;
        int line;
        const char *cause;
    } cases[] = {
        {"{v: {}}", 3, "cannot reveal the state 'x'"},
        {"{x: {}, v: {}}\nestimator: {bandwidth: 10}", 7, "nothing to estimate"},
        {"{x: {}}\nestimator: {bandwith: 10}", 7, "bandwith"},
        {"{x: {}}\nestimator: {bandwidth: 0}", 7, "bandwidth"},
        {"{x: {}}\nestimator: {bandwidth: 1e5}", 7, "bandwidth"},
        {"{x: {}}\nestimator: {bandwidth: 1e-30}", 7, "no estimator"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        char text[1024];
        snprintf(text, sizeof text, SLIDE, cases[i].ending);
        CLEANUP(rig_free_at_exit) struct rig *rig = rig_of_text(text);
        struct estimator *estimator = NULL;
        struct error error;
        assert_int_equal(estimator_new(rig, &estimator, &error), -EINVAL);
        assert_string_equal(error.file, "rig.yaml");
        assert_int_equal(error.line, cases[i].line);
        assert_non_null(strstr(error.cause, cases[i].cause));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_whole_turns_under_a_load_at_any_rate),
        cmocka_unit_test(counters_cross_their_end_both_ways_without_a_spike),
        cmocka_unit_test(keeps_its_precision_after_many_turns_of_a_counter),
        cmocka_unit_test(does_not_depend_on_the_units),
        cmocka_unit_test(finds_the_inside_of_a_heated_block),
        cmocka_unit_test(finds_two_levels_from_an_outflow),
        cmocka_unit_test(finds_a_heading_after_a_long_rest),
        cmocka_unit_test(takes_an_exact_sensor_as_read_and_filters_a_noisy_one),
        cmocka_unit_test(allows_for_the_delay),
        cmocka_unit_test(bridges_gaps_and_starts_afresh_after_a_long_one),
        cmocka_unit_test(stays_finite_and_recovers_from_wild_readings),
        cmocka_unit_test(takes_the_bandwidth_that_is_given),
        cmocka_unit_test(refuses_what_it_cannot_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
