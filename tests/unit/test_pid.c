/* The pid controller a step at a time: starting, retuning, uneven steps and overrides. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/config/yaml.h"
#include "lib/plugin/controller.h"

#define PERIOD 0.01
#define assert_near(a, b) assert_true(fabs((a) - (b)) < 1e-9)

static struct rig *rig;
static struct controller *controller;
static void *memory;
static struct controller_call call;
static double other_input;

static struct node *parse(const char *text)
{
    struct error error;
    struct node *node;
    assert_int_equal(
        yaml_read_text(text, strlen(text), &(struct origin){"test", ".", 1}, &node, &error), 0);
    return node;
}

static int set_up(void **state)
{
    (void)state;
    struct error error;
    call = (struct controller_call){.dt = PERIOD};
    return rig_read(parse("{rate: 100, model: {states: {x: {}, y: {}}, dynamics: {x: a, y: b}, "
                          "inputs: {a: {min: -50, max: 50}, b: {min: -9, max: 9, stop: 2}}}}"),
                    &rig, &error);
}

static int tear_down(void **state)
{
    (void)state;
    controller_free(TAKE(controller));
    free(TAKE(memory));
    rig_free(TAKE(rig));
    return 0;
}

/* Makes a new instance, whose first step will have `flags`. */
static void load(const char *gains, uint32_t flags)
{
    char text[4096];
    snprintf(text, sizeof text, "{plugin: '%s/plugins/pid.so', state: x, input: a, %s}",
             getenv("CTRLD_BUILD"), gains);
    struct error error;
    CLEANUP(node_free_at_exit) struct node *block = parse(text);
    CLEANUP(plugin_file_close) struct plugin_file file = {.fd = -1};
    controller_free(TAKE(controller));
    assert_int_equal(plugin_file_open(block, &file, &error), 0);
    assert_int_equal(controller_new(rig, block, &file, &controller, &error), 0);
    memory = memory ?: controller_memory(controller);
    call.flags = flags;
}

/* Runs steps whose output is applied whole, and returns the last. */
static double run(int steps)
{
    struct controller_result result = {0};
    for (int i = 0; i < steps; i++) {
        controller_run(controller, memory, &call, &result);
        call.applied[0] = result.input[0] - call.compensation[0];
        call.flags = 0;
    }
    other_input = result.input[1];
    return result.input[0];
}

static void test_it_starts_from_the_applied_input(void **state)
{
    (void)state;
    call.setpoint[0] = 1;
    load("kp: 2, ki: 30", CTRLD_FIRST);
    assert_near(run(1), 0);
    assert_true(run(100) > 30);

    /* Back after another controller, with no trace of the old integral. */
    call.state[0] = 1;
    call.applied[0] = -3;
    call.compensation[0] = -1;
    load("kp: 2, ki: 30", CTRLD_FIRST);
    assert_near(run(1), -4);
    assert_near(run(100), -4);
    assert_near(other_input, 2);

    load("kp: 2", CTRLD_FIRST);
    assert_near(run(1), 0);
}

static void test_a_start_does_not_cancel_the_error(void **state)
{
    (void)state;
    call.setpoint[0] = 1;
    load("kp: 10, ki: 1e-12", CTRLD_FIRST);
    assert_near(run(1), 0);
    assert_near(run(5), 5);
    assert_near(run(50), 10);
}

static void test_new_gains_cause_no_kick(void **state)
{
    (void)state;
    call.setpoint[0] = 1;
    load("kp: 2, ki: 3", CTRLD_FIRST);
    assert_near(run(101), 2 + 3);
    load("kp: 8, ki: 10, kd: 1", CTRLD_RETUNED);
    assert_near(run(1), 5);
    assert_near(run(99), 8 + 3 + 10);
}

static void test_a_zero_ki_leaves_and_gathers_no_integral(void **state)
{
    (void)state;
    call.setpoint[0] = 1;
    load("kp: 2, ki: 3", CTRLD_FIRST);
    assert_near(run(101), 5);
    load("kp: 2, ki: 0", CTRLD_RETUNED);
    assert_near(run(1), 5);
    assert_near(run(5), 3.5);
    assert_near(run(1000), 2);
    load("kp: 2, ki: 3", CTRLD_RETUNED);
    assert_near(run(1), 2);
    assert_near(run(99), 5);
}

static void test_uneven_steps_give_the_true_integral_and_derivative(void **state)
{
    (void)state;
    load("kd: 2, filter: 0.3", CTRLD_FIRST);
    run(1);
    double time = 0;
    for (int i = 1; i < 20; i++) {
        call.dt = PERIOD * (1 + i % 4);
        time += call.dt;
        call.state[0] = 5 * time;
        call.setpoint[0] = i; /* which must not kick */
        assert_near(run(1), -2 * 5 * (1 - exp(-time / 0.3)));
    }
    call = (struct controller_call){.dt = PERIOD, .setpoint = {1}};
    load("ki: 4", CTRLD_FIRST);
    run(1);
    call.dt = 0.25;
    assert_near(run(3), 3);
}

static void test_an_override_stops_the_integral_in_its_direction_only(void **state)
{
    (void)state;
    call.setpoint[0] = 1;
    call.compensation[0] = 0.7;
    call.applied[0] = -0.7;
    load("ki: 1", CTRLD_FIRST);
    assert_near(run(101), 1);
    for (int i = 0; i < 50; i++) {
        call.flags = CTRLD_OVERRIDDEN;
        call.applied[0] -= i % 2;
        assert_near(run(1), 1);
    }
    call.setpoint[0] = -1;
    call.flags = CTRLD_OVERRIDDEN;
    call.applied[0] = -5;
    assert_near(run(1), 1 - PERIOD);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_it_starts_from_the_applied_input),
        TEST(test_a_start_does_not_cancel_the_error),
        TEST(test_new_gains_cause_no_kick),
        TEST(test_a_zero_ki_leaves_and_gathers_no_integral),
        TEST(test_uneven_steps_give_the_true_integral_and_derivative),
        TEST(test_an_override_stops_the_integral_in_its_direction_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
