/* Sampled true paths stay in the certified tube, on rigs that strain each part of the proof. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/support/trial.h"

#define CARTPOLE "config/cartpole.yaml"
#define SEEDS 8
#define PERIODS 500

struct example {
    const char *path;
    const char *sets[3];
};

static void paths_stay_in_the_tube(void **data)
{
    const struct example *example = *data;
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, example->path, example->sets[0], example->sets[1], example->sets[2],
                 NULL);
    const struct filter *filter = subject.chain->filter;
    int64_t terminal_ticks = 0;
    int64_t overrides = 0;
    int seeds = getenv("CTRLD_THOROUGH") ? 25 * SEEDS : SEEDS;
    for (int seed = 0; seed < seeds; seed++) {
        CLEANUP(trial_close) struct trial trial;
        struct hardship hardship = {.stalls = seed % 8 != 0, .withholds = true, .noisy = true};
        assert_true(trial_open(&trial, &subject, NULL, hardship, seed));
        trial_run(&trial, PERIODS * filter->divisor);
        assert_int_equal(trial.escapes, 0);
        assert_int_equal(trial.violations, 0);
        assert_int_equal(trial.slew_breaches, 0);
        assert_int_equal(trial.state->alarm.reason, REASON_NONE);
        assert_int_equal(trial.weakest, GUARANTEE_INVARIANT);
        terminal_ticks += trial.terminal_ticks;
        overrides += trial.state->overrides;
    }
    assert_true(terminal_ticks > 0 && overrides > 0);
}

/* When a plan is voided, the next is asked for at once, out of step with the periods. */
static void so_do_those_of_a_plan_between_periods(void **unused)
{
    (void)unused;
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, CARTPOLE, "model.inputs.force.slew=400", "model.delay=0.003", NULL);
    for (int seed = 0; seed < SEEDS; seed++) {
        CLEANUP(trial_close) struct trial trial;
        trial_open(&trial, &subject, NULL, (struct hardship){.withholds = true}, seed);
        for (int round = 0; round < 20; round++) {
            trial_run(&trial, 61);
            trial.state->gate.has_plan = trial.state->gate.awaiting = false;
            trial.state->uncovered = true;
            trial.state->mode = MODE_FALLBACK;
        }
        assert_true(trial.events & EVENT_RECOVERED);
        assert_int_equal(trial.escapes + trial.slew_breaches, 0);
        assert_int_equal(trial.state->alarm.reason, REASON_NONE);
    }
}

/* The checks above have teeth: the tube is tight enough for a small excess to get out. */
static void a_stronger_disturbance_escapes(void **unused)
{
    (void)unused;
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, CARTPOLE, NULL);
    /* So that the monitor does not void the plan first. */
    subject.chain->filter->estimate.known = false;
    int64_t escapes = 0;
    for (int seed = 0; seed < 24; seed++) {
        CLEANUP(trial_close) struct trial trial;
        trial_open(&trial, &subject, NULL, (struct hardship){.withholds = true, .excess = 0.3},
                   seed);
        trial_run(&trial, 5000);
        escapes += trial.escapes;
    }
    assert_true(escapes > 0);
}

#define EXAMPLE(name, path, ...)                                                                   \
    {                                                                                              \
        name, paths_stay_in_the_tube, NULL, NULL, &(struct example){path, {__VA_ARGS__}},          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE("plain", CARTPOLE, NULL),
        EXAMPLE("estimate error", CARTPOLE,
                "safety.estimate_error={x: 0.001, v: 0.01, theta: 0.001, omega: 0.01}"),
        EXAMPLE("long delay", CARTPOLE, "model.delay=0.014"),
        EXAMPLE("slew, delay and long stalls", CARTPOLE, "model.inputs.force.slew=150",
                "model.delay=0.003", "safety.missed_ticks=4"),
        EXAMPLE("latency of a whole period", CARTPOLE, "safety.latency=0.02"),
        EXAMPLE("Euler's method", CARTPOLE, "model.integrator={method: euler}"),
        EXAMPLE("no uncertainty at all", CARTPOLE, "model.disturbances.push.bound=0",
                "model.parameters.m=0.1"),
        EXAMPLE("tethered", "tests/rigs/tethered.yaml", NULL),
        EXAMPLE("whole turns", "tests/rigs/tethered.yaml",
                "safety.constraints={speed: abs(omega) <= 9}", "fallback={policy: lqr}"),
        EXAMPLE("planar quadrotor", "tests/rigs/planar-quadrotor.yaml", NULL),
        EXAMPLE("tanks", "tests/rigs/tanks.yaml", NULL),
        EXAMPLE("slide", "tests/rigs/slide.yaml", NULL),
        EXAMPLE("end stops", "tests/rigs/slide.yaml", "model.states.v.saturate=[-0.6, 0.6]"),
        EXAMPLE("motor", "tests/rigs/motor.yaml", NULL),
        EXAMPLE("coarse position alone", "tests/rigs/slide.yaml",
                "safety.estimate_error={x: 0.001, v: 0}"),
        EXAMPLE("beam", "tests/rigs/beam.yaml", NULL),
        EXAMPLE("levitator", "tests/rigs/levitator.yaml", NULL),
        EXAMPLE("oscillator", "tests/rigs/oscillator.yaml", NULL),
        EXAMPLE("trolley", "tests/rigs/trolley.yaml", NULL),
        EXAMPLE("hoist", "tests/rigs/hoist.yaml", NULL),
        EXAMPLE("arm", "tests/rigs/arm.yaml", NULL),
        EXAMPLE("reactor", "tests/rigs/reactor.yaml", NULL),
        EXAMPLE("wheel", "tests/rigs/wheel.yaml", NULL),
        EXAMPLE("helicopter", "tests/rigs/helicopter.yaml", NULL),
        EXAMPLE("converter", "tests/rigs/converter.yaml", NULL),
        EXAMPLE("segway", "tests/rigs/segway.yaml", NULL),
        EXAMPLE("submarine", "tests/rigs/submarine.yaml", NULL),
        cmocka_unit_test(so_do_those_of_a_plan_between_periods),
        cmocka_unit_test(a_stronger_disturbance_escapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
