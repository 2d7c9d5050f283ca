/* The tick's modes, causes and counts, and how the guarantee drops and comes back. */
#include "tests/unit/support.h"

#include "tests/support/trial.h"

#define CARTPOLE "config/cartpole.yaml"
#define UNFILTERED "safety.filter=off"

static const struct controller_result silence = {.status = CONTROLLER_SILENT, .input = {0}};
static const struct controller_result push = {.status = CONTROLLER_DONE, .input = {1}};

struct fixture {
    struct subject subject;
    struct trial trial;
    struct tick_state *state;
};

static void fixture_close(struct fixture *fixture)
{
    trial_close(&fixture->trial);
    subject_close(&fixture->subject);
}

/* An armed cart-pole at rest, with these `--set` values. */
#define FIXTURE(name, ...)                                                                         \
    CLEANUP(fixture_close) struct fixture name;                                                    \
    subject_open(&(name).subject, CARTPOLE, __VA_ARGS__, NULL);                                    \
    assert_true(trial_open(&(name).trial, &(name).subject, NULL, (struct hardship){0}, 0));        \
    (name).state = (name).trial.state

static void run(struct fixture *fixture, int ticks, const struct controller_result *result)
{
    for (int i = 0; i < ticks; i++)
        trial_step(&fixture->trial, result);
}

static void command(struct fixture *fixture, enum tick_command word)
{
    fixture->trial.input.command = word;
    run(fixture, 1, &push);
}

static void a_failed_controller_hands_over_in_the_same_tick(void **unused)
{
    (void)unused;
    static const struct {
        struct controller_result result;
        enum reason reason;
    } failures[] = {
        {{.status = CONTROLLER_ERROR, .input = {0}}, REASON_CONTROLLER_ERROR},
        {{.status = CONTROLLER_CRASHED, .input = {0}}, REASON_CONTROLLER_CRASHED},
        {{.status = CONTROLLER_DONE, .input = {NAN}}, REASON_CONTROLLER_NOT_FINITE},
        {{.status = CONTROLLER_DONE, .input = {-INFINITY}}, REASON_CONTROLLER_NOT_FINITE},
    };
    for (int i = 0; i < LENGTH(failures); i++) {
        FIXTURE(loop, UNFILTERED);
        run(&loop, 100, &push);
        run(&loop, 1, &failures[i].result);
        double expected;
        fallback_apply(loop.subject.chain->fallback, NULL, loop.trial.truth, &expected);
        assert_int_equal(loop.state->mode, MODE_FALLBACK);
        assert_int_equal(loop.state->handover.reason, failures[i].reason);
        assert_true(loop.state->dob.estimate[0] != 0);
        assert_near(loop.state->applied[0], clamp(expected, -10, 10), 0);
        run(&loop, 5000, &silence);
        assert_int_equal(loop.trial.violations, 0);
    }
}

static void a_late_controller_is_held_and_then_hung(void **unused)
{
    (void)unused;
    FIXTURE(loop, UNFILTERED, "dob=off");
    run(&loop, 1, &push);
    run(&loop, 20, &silence);
    assert_int_equal(loop.state->mode, MODE_ARMED);
    assert_near(loop.state->applied[0], 1, 0);
    assert_false(loop.trial.output.call_controller);
    run(&loop, 1, &silence);
    assert_int_equal(loop.state->handover.reason, REASON_CONTROLLER_HUNG);

    loop.trial.input.swap = SWAP_NEW;
    loop.trial.input.timing = (struct controller_timing){1, 20};
    run(&loop, 1, &push);
    assert_int_equal(loop.state->mode, MODE_ARMED);
    assert_int_equal(loop.trial.output.call.flags, CTRLD_FIRST);
}

static void with_no_fallback_a_fault_latches_its_first_cause(void **unused)
{
    (void)unused;
    FIXTURE(loop, UNFILTERED, "fallback=off", "model.inputs.force.stop=-0.25");
    run(&loop, 10, &push);
    run(&loop, 1, &(struct controller_result){.status = CONTROLLER_ERROR, .input = {0}});
    assert_near(loop.state->applied[0], -0.25, 0);
    command(&loop, COMMAND_STOP);
    command(&loop, COMMAND_DISARM);
    command(&loop, COMMAND_ARM);
    assert_true(loop.trial.output.events & EVENT_ARM_REFUSED);
    assert_int_equal(loop.state->mode, MODE_FAULT);
    assert_int_equal(loop.state->fault.reason, REASON_CONTROLLER_ERROR);
    assert_int_equal(loop.state->fault.tick, 10);
    command(&loop, COMMAND_RESET);
    assert_int_equal(loop.state->mode, MODE_DISARMED);
    command(&loop, COMMAND_ARM);
    assert_int_equal(loop.state->mode, MODE_ARMED);
}

static void the_periods_add_up_to_the_time_that_passed(void **unused)
{
    (void)unused;
    for (int divisor = 1; divisor <= 13; divisor += 3) {
        FIXTURE(loop, UNFILTERED);
        struct random random = {divisor};
        loop.trial.input.swap = SWAP_NEW;
        loop.trial.input.timing = (struct controller_timing){divisor, 20};
        run(&loop, 1, &push);
        double sum = 0;
        double last = 0;
        int64_t skipped = 0;
        for (int i = 0; i < 300; i++) {
            int stall = random_below(&random, 10) ? 0 : random_below(&random, 25);
            skipped += stall;
            loop.trial.input.tick += stall;
            run(&loop, 1, &push);
            if (loop.trial.output.call_controller) {
                sum += loop.trial.output.call.dt;
                last = loop.trial.output.call.time;
            }
        }
        assert_near(sum, last, 1e-12);
        assert_int_equal(loop.state->missed, skipped);
        assert_int_equal(loop.state->ticks + loop.state->missed, loop.state->tick + 1);
    }
}

static void a_setpoint_with_a_nan_is_refused_whole(void **unused)
{
    (void)unused;
    FIXTURE(loop, UNFILTERED);
    loop.trial.input.setpoint_mask = 3;
    loop.trial.input.setpoint[0] = 1;
    loop.trial.input.setpoint[1] = NAN;
    run(&loop, 1, &push);
    assert_true(loop.trial.output.events & EVENT_SETPOINT_REFUSED);
    assert_near(loop.state->setpoint[0], 0, 0);
}

static void a_streamed_setpoint_expires_on_its_tick(void **unused)
{
    (void)unused;
    static const struct {
        const char *setting;
        enum mode mode;
        double setpoint;
    } actions[] = {
        {"stream={}", MODE_FALLBACK, 0},
        {"stream.on_expiry=hold", MODE_ARMED, 1},
        {"stream.on_expiry=default", MODE_ARMED, 0},
        {"stream.on_expiry=stop", MODE_FAULT, 0},
    };
    for (int i = 0; i < LENGTH(actions); i++) {
        FIXTURE(loop, UNFILTERED, actions[i].setting);
        loop.trial.input.setpoint_mask = 1;
        loop.trial.input.setpoint[0] = 1;
        loop.trial.input.setpoint_ticks = 50;
        run(&loop, 50, &push);
        assert_false(loop.trial.events & EVENT_SETPOINT_EXPIRED);
        run(&loop, 1, &push);
        assert_true(loop.trial.output.events & EVENT_SETPOINT_EXPIRED);
        assert_int_equal(loop.state->mode, actions[i].mode);
        assert_near(loop.state->setpoint[0], actions[i].setpoint, 0);
    }
}

static void arming_needs_a_certificate(void **unused)
{
    (void)unused;
    FIXTURE(loop, "model.disturbances.push.bound=0.05");
    command(&loop, COMMAND_DISARM);
    assert_int_equal(loop.state->guarantee, GUARANTEE_OFF);
    command(&loop, COMMAND_ARM);
    assert_int_equal(loop.state->mode, MODE_DISARMED);
    run(&loop, 25, &push);
    assert_int_equal(loop.state->mode, MODE_ARMED);
    assert_int_equal(loop.state->guarantee, GUARANTEE_INVARIANT);

    command(&loop, COMMAND_DISARM);
    run(&loop, 3000, &push);
    command(&loop, COMMAND_ARM);
    run(&loop, 300, &push);
    assert_true(loop.trial.events & EVENT_ARM_REFUSED);
    assert_int_equal(loop.state->mode, MODE_DISARMED);
    assert_int_equal(loop.state->refusal.reason, REASON_CONSTRAINT);
}

static void expect_drop_and_recovery(struct fixture *loop, enum reason reason)
{
    assert_int_equal(loop->state->alarm.reason, reason);
    assert_int_equal(loop->state->guarantee, GUARANTEE_HEURISTIC);
    assert_int_equal(loop->state->mode, MODE_FALLBACK);
    assert_true(loop->state->override);
    for (int i = 0; i < 50 && !(loop->trial.events & EVENT_RECOVERED); i++)
        run(loop, 1, &push);
    assert_int_equal(loop->trial.output.call.flags, CTRLD_FIRST);
    assert_int_equal(loop->state->guarantee, GUARANTEE_INVARIANT);
    assert_int_equal(loop->state->mode, MODE_ARMED);
}

static void a_stall_past_its_allowance_drops_the_guarantee(void **unused)
{
    (void)unused;
    FIXTURE(loop, "safety.missed_ticks=3");
    run(&loop, 30, &push);
    loop.trial.input.tick += 3;
    run(&loop, 1, &push);
    assert_int_equal(loop.trial.weakest, GUARANTEE_INVARIANT);
    loop.trial.input.tick += 4;
    run(&loop, 1, &push);
    assert_int_equal(loop.state->alarm.index, 4);
    expect_drop_and_recovery(&loop, REASON_STALL);
}

static void stale_samples_count_as_a_stall_and_then_fault(void **unused)
{
    (void)unused;
    FIXTURE(loop, "safety.missed_ticks=2", "plant.stale_ticks=4");
    run(&loop, 30, &push);
    double held = loop.state->applied[0];
    loop.trial.input.reading = CTRLD_STALE;
    run(&loop, 2, &silence);
    assert_int_equal(loop.trial.weakest, GUARANTEE_INVARIANT);
    run(&loop, 2, &silence);
    assert_int_equal(loop.state->guarantee, GUARANTEE_HEURISTIC);
    assert_near(loop.state->applied[0], held, 0);
    run(&loop, 1, &silence);
    assert_int_equal(loop.state->fault.reason, REASON_SAMPLE_STALE);
    assert_near(loop.state->applied[0], 0, 0);
}

static void a_disturbance_past_its_bound_drops_the_guarantee(void **unused)
{
    (void)unused;
    FIXTURE(loop, "dob=off");
    run(&loop, 30, &push);
    loop.trial.hardship.excess = 0.3;
    run(&loop, 1, &push);
    assert_int_equal(loop.state->alarm.reason, REASON_UNEXPLAINED);
    run(&loop, 200, &push);
    assert_false(loop.trial.events & EVENT_RECOVERED);
    loop.trial.hardship.excess = 0;
    expect_drop_and_recovery(&loop, REASON_UNEXPLAINED);
}

static void a_state_outside_the_tube_drops_the_guarantee(void **unused)
{
    (void)unused;
    FIXTURE(loop, "dob=off");
    run(&loop, 30, &push);
    /* A jump that the monitor is made to miss. */
    loop.trial.truth[0] += 0.1;
    loop.state->gate.monitor.known[0] = interval_around(loop.trial.truth[0], 0.01);
    run(&loop, 1, &push);
    expect_drop_and_recovery(&loop, REASON_LEFT_TUBE);
}

static void with_no_terminal_set_the_plan_runs_out(void **unused)
{
    (void)unused;
    /* The angle creeps to its limit, whatever the input does. */
    FIXTURE(loop, "fallback={policy: formula, law: {force: 0.5}}", "safety.horizon=0.1",
            "model.dynamics={x: v, v: force + push, theta: 1, omega: 0}");
    assert_int_equal(loop.state->guarantee, GUARANTEE_HORIZON);
    run(&loop, 300, &push);
    assert_int_equal(loop.trial.weakest, GUARANTEE_HORIZON);
    while (!loop.state->alarm.reason && loop.state->tick < 1000)
        run(&loop, 1, &push);
    assert_int_equal(loop.state->alarm.reason, REASON_PLAN_ENDED);
    assert_int_equal(loop.state->guarantee, GUARANTEE_HEURISTIC);
    assert_int_equal(loop.trial.violations, 0);
}

static void after_an_alarm_the_estimate_must_settle_again(void **unused)
{
    (void)unused;
    FIXTURE(loop, "model.sensors={x: {resolution: 5e-5}, theta: {resolution: 2*pi/65536}}");
    const struct estimate_bound *bound = &loop.subject.chain->filter->estimate;
    run(&loop, 100, &push);
    loop.trial.hardship.excess = 15;
    run(&loop, 30, &push);
    loop.trial.hardship.excess = 0;
    assert_int_equal(loop.state->alarm.reason, REASON_UNEXPLAINED);
    int proved = 0;
    for (int tick = 0; tick < 1000; tick++) {
        run(&loop, 1, &push);
        if (loop.state->guarantee != GUARANTEE_INVARIANT)
            continue;
        proved++;
        assert_true(tick >= bound->memory);
        for (int i = 0; i < 4; i++)
            assert_near(loop.state->estimator.state[i], loop.trial.truth[i], bound->error[i]);
    }
    assert_true(proved > 500);
}

static void a_long_period_does_not_delay_recovery(void **unused)
{
    (void)unused;
    FIXTURE(loop,
            "model.dynamics={x: (force + push - x)/500, v: -v/500, theta: -theta/500, "
            "omega: -omega/500}",
            "safety={constraints: [abs(x) <= 5]}");
    const struct filter *filter = loop.subject.chain->filter;
    assert_true(filter->divisor >= 1000 && filter->missed >= 20);
    run(&loop, filter->latency + 50, &push);
    loop.trial.input.tick += filter->missed + 1;
    run(&loop, 1, &push);
    assert_int_equal(loop.state->mode, MODE_FALLBACK);
    run(&loop, 11 * filter->latency, &push);
    assert_int_equal(loop.state->mode, MODE_ARMED);
    int64_t overrides = loop.state->overrides;
    run(&loop, 3 * filter->divisor, &push);
    assert_int_equal(loop.state->overrides, overrides);
    assert_int_equal(loop.trial.escapes, 0);
}

static void the_first_tick_may_be_missed(void **unused)
{
    (void)unused;
    CLEANUP(fixture_close) struct fixture loop;
    subject_open(&loop.subject, CARTPOLE, NULL);
    trial_open(&loop.trial, &loop.subject, (const double[]){0.2, 0, 0, 0}, (struct hardship){0}, 0);
    loop.trial.input.tick = 1;
    run(&loop, 50, &push);
    assert_int_equal(loop.trial.weakest, GUARANTEE_INVARIANT);
}

static void a_snapshot_is_a_copy(void **unused)
{
    (void)unused;
    FIXTURE(loop, "safety.rate=50");
    size_t size = tick_state_size(loop.subject.chain);
    trial_run(&loop.trial, 1010);
    CLEANUP(free_at_exit) struct tick_state *copy = memcpy(malloc(size), loop.state, size);
    struct trial twin = loop.trial;
    twin.state = copy;
    trial_run(&loop.trial, 1000);
    trial_run(&twin, 1000);
    assert_true(copy->overrides > 0);
    assert_memory_equal(copy->applied, loop.state->applied, sizeof copy->applied);
    assert_memory_equal(twin.truth, loop.trial.truth, sizeof twin.truth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_controller_hands_over_in_the_same_tick),
        cmocka_unit_test(a_late_controller_is_held_and_then_hung),
        cmocka_unit_test(with_no_fallback_a_fault_latches_its_first_cause),
        cmocka_unit_test(the_periods_add_up_to_the_time_that_passed),
        cmocka_unit_test(a_setpoint_with_a_nan_is_refused_whole),
        cmocka_unit_test(a_streamed_setpoint_expires_on_its_tick),
        cmocka_unit_test(arming_needs_a_certificate),
        cmocka_unit_test(a_stall_past_its_allowance_drops_the_guarantee),
        cmocka_unit_test(stale_samples_count_as_a_stall_and_then_fault),
        cmocka_unit_test(a_disturbance_past_its_bound_drops_the_guarantee),
        cmocka_unit_test(a_state_outside_the_tube_drops_the_guarantee),
        cmocka_unit_test(with_no_terminal_set_the_plan_runs_out),
        cmocka_unit_test(after_an_alarm_the_estimate_must_settle_again),
        cmocka_unit_test(a_long_period_does_not_delay_recovery),
        cmocka_unit_test(the_first_tick_may_be_missed),
        cmocka_unit_test(a_snapshot_is_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
