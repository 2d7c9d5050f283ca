/* Whatever befalls a loop, its recording replays bit for bit. */
#include "tests/unit/recorded.h"

static void give_orders(struct recorded *run, struct random *random)
{
    struct tick_input *input = &run->input;
    int choice = (int)random_below(random, 1500);
    if (choice < 3) {
        input->swap = choice ? SWAP_NEW : SWAP_RETUNED;
        input->timing = (struct controller_timing){1 + choice, 5};
    } else if (choice < 6) {
        input->setpoint_mask = 1;
        input->setpoint[0] = choice == 3 ? NAN : 0.1 * random_normal(random);
        input->setpoint_ticks = choice == 4 ? 30 : 0;
    } else if (choice < 8) {
        input->dob_bandwidth = 5.0 * choice;
    } else if (choice < 10) {
        input->excite = true;
        input->excitation = (struct excitation){
            .signal = EXCITATION_NOISE, .hold = 3, .seed = input->tick, .amplitude = {0.3}};
    } else if (choice < 30) {
        input->tick += choice < 13 ? 100 : 1;
    } else if (choice < 45) {
        run->withholds = choice < 33;
    }
    input->reading = choice >= 1490 ? CTRLD_STALE : CTRLD_FRESH;
    if (run->state->mode == MODE_FAULT)
        input->command = COMMAND_RESET;
    else if (run->state->mode != MODE_ARMED && choice % 100 == 0)
        input->command = COMMAND_ARM;
    else if (choice == 50)
        input->command = COMMAND_STOP;
}

/* Reckless, often late, and now and then dead. */
static void answer(struct controller_result *result, struct random *random, int64_t tick)
{
    int choice = (int)random_below(random, 2000);
    result->input[0] = choice == 0 ? NAN : 4 + random_normal(random);
    result->status = choice == 1                         ? CONTROLLER_CRASHED
                     : choice == 2                       ? CONTROLLER_ERROR
                     : choice > 1500 || tick % 4000 < 30 ? CONTROLLER_SILENT
                                                         : CONTROLLER_DONE;
}

static void assert_replays(const struct recorded *run, double from, int64_t ticks)
{
    CLEANUP(replay_free_at_exit) struct replay *replay = recorded_replay(run, from);
    assert_string_equal(replay->difference.signal, "");
    assert_int_equal(replay->ticks, ticks);
    assert_int_equal(replay->skipped, 0);
    assert_int_equal(replay->state->overrides, run->state->overrides);
    assert_int_equal(replay->state->missed, run->state->missed);
}

static void an_eventful_run_replays(void **unused)
{
    (void)unused;
    CLEANUP(recorded_close) struct recorded run;
    recorded_open(&run, 1000, "dob: {bandwidth: 20}\n" RECORDED_FILTER);
    struct random random = {1};
    struct controller_result result;
    int64_t middle = 0;
    int64_t ticks_before = 0;
    while (run.input.tick < 12000) {
        give_orders(&run, &random);
        answer(&result, &random, run.input.tick);
        recorded_step(&run, &result);
        /* One snapshot while a certificate is awaited, which the replay must find again. */
        if (!middle && run.state->tick > 6100 && run.state->gate.awaiting && !run.withholds) {
            recorded_snapshot(&run);
            middle = run.input.tick;
            ticks_before = run.state->ticks;
        }
    }
    assert_done(recording_finish(run.recording, &error));
    unsigned wanted = EVENT_ARMED | EVENT_FAULT | EVENT_CONTROLLER_FAILED | EVENT_ALARM |
                      EVENT_RECOVERED | EVENT_SETPOINT_EXPIRED | EVENT_SETPOINT_REFUSED;
    assert_int_equal(run.events & wanted, wanted);
    assert_true(middle && run.state->overrides > 100 && run.state->missed > 100);
    assert_int_equal(recording_totals(run.recording).lost, 0);

    assert_replays(&run, 0, run.state->ticks);
    assert_replays(&run, (double)middle / 1000, run.state->ticks - ticks_before);
}

static void one_changed_bit_is_found(void **unused)
{
    (void)unused;
    CLEANUP(recorded_close) struct recorded run;
    recorded_open(&run, 1000, "");
    recorded_run(&run, 1234);
    run.tamper = 0x1p-55; /* the last bit of a number between 1/8 and 1/4 */
    recorded_run(&run, 1);
    double sample = run.plant[0];
    run.tamper = 0;
    recorded_run(&run, 100);
    assert_done(recording_finish(run.recording, &error));

    CLEANUP(replay_free_at_exit) struct replay *replay = recorded_replay(&run, 0);
    assert_int_equal(replay->difference.tick, 1234);
    assert_string_equal(replay->difference.signal, "x");
    assert_true(replay->difference.recorded == sample);
    assert_true(replay->difference.replayed == nextafter(sample, 1));
}

static void a_gap_is_counted_and_replay_goes_on_at_the_next_snapshot(void **unused)
{
    (void)unused;
    CLEANUP(recorded_close) struct recorded run;
    recorded_open(&run, 1000, "dob: {bandwidth: 20}\n");
    recorded_run(&run, 500);
    run.drops = true;
    recorded_run(&run, 200);
    run.drops = false;
    recorded_run(&run, 800);
    assert_done(recording_finish(run.recording, &error));
    assert_int_equal(recording_totals(run.recording).lost, 200);

    CLEANUP(replay_free_at_exit) struct replay *replay = recorded_replay(&run, 0);
    assert_int_equal(replay->difference.ticks, 0);
    assert_int_equal(replay->ticks, 1000);
    assert_int_equal(replay->skipped, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_eventful_run_replays),
        cmocka_unit_test(one_changed_bit_is_found),
        cmocka_unit_test(a_gap_is_counted_and_replay_goes_on_at_the_next_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
