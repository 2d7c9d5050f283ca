/* The DOB inside the tick, with samples that are missed or bad. system/test_dob.py has the rest. */
#include "lib/chain/tick.h"
#include "tests/unit/observed.h"

#define RIG                                                                                        \
    "rate: 1000\n"                                                                                 \
    "model:\n"                                                                                     \
    "  states: {theta: {periodic: true}, omega: {}}\n"                                             \
    "  inputs: {u: {min: -8, max: 8, stop: 1}}\n"                                                  \
    "  dynamics: {theta: omega, omega: u - 9.81*sin(theta) - 0.2*omega}\n"                         \
    "%s"                                                                                           \
    "dob: {bandwidth: 20}\n"

#define LOAD 2.0

enum fault {
    FAULT_NONE,
    FAULT_MISSED,
    FAULT_NAN,
    FAULT_STALE,
    FAULT_LONG_STALL,
};

/* Runs a disarmed plant that spins through the seam, with a load from tick 500 on. Returns the
 * largest distance of the estimate from the ideal one, at the good samples. */
static double run(const char *sensors, enum fault fault)
{
    char text[1024];
    snprintf(text, sizeof text, RIG, sensors);
    CLEANUP(rig_free_at_exit) struct rig *rig = rig_of_text(text);
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(dynamics_free_at_exit) struct dynamics *plant = dynamics_new(rig->model, NULL);
    struct error error;
    assert_int_equal(chain_new(rig, &chain, &error), 0);
    CLEANUP(free_at_exit)
    struct tick_state *state = tick_state_new(chain, (struct controller_timing){.divisor = 1});

    double truth[2] = {3, 9};
    double largest = 0;
    for (int k = 0; k < 3000; k++) {
        struct tick_input input = {.tick = k, .sensors = {wrap_angle(truth[0]), truth[1]}};
        bool bad = fault == FAULT_LONG_STALL ? k > 1500 && k < 1700 : fault && k % 5 > 2;
        if (bad)
            input.sensors[0] = fault == FAULT_NAN ? NAN : 1e6;
        if (bad && fault == FAULT_STALE)
            input.reading = CTRLD_STALE;
        if (!bad || fault == FAULT_NAN || fault == FAULT_STALE) {
            struct tick_output output;
            tick_observe(chain, state, &input, &output);
            tick_act(chain, state, &(struct controller_result){.status = CONTROLLER_SILENT},
                     &output);
        }
        assert_true(isfinite(state->dob.estimate[0]) && all_finite(state->dob.unmatched, 2));
        double ideal = k < 500 ? 0 : -LOAD * expm1(-20 * (k - 500) / 1000.0);
        if (!bad)
            largest = greater(largest, fabs(state->dob.estimate[0] - ideal));
        dynamics_step(plant, truth, (double[]){1 + (k < 500 ? 0 : LOAD)}, rig->period);
    }
    assert_int_equal(state->mode, MODE_DISARMED);
    assert_true(truth[0] > 6 * M_PI);
    return largest;
}

static void keeps_its_bandwidth_through_the_seam_and_every_fault(void **unused)
{
    (void)unused;
    for (enum fault fault = FAULT_NONE; fault <= FAULT_LONG_STALL; fault++)
        assert_below(run("", fault), 1e-3 * LOAD);
}

/* The estimator lags by a tick or two. */
static void does_so_from_the_angle_alone(void **unused)
{
    (void)unused;
    for (enum fault fault = FAULT_NONE; fault <= FAULT_LONG_STALL; fault++)
        assert_below(run("  sensors: {theta: {}}\n", fault), 0.03 * LOAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_its_bandwidth_through_the_seam_and_every_fault),
        cmocka_unit_test(does_so_from_the_angle_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
