/* The filter on the example cart-pole: how safe it is, and how much it allows. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/support/trial.h"

#define RUNS 1000
#define SAMPLED_STATES 3000
#define ADVERSARIES 22

enum {
    X,
    V,
    THETA,
    OMEGA,
    STATES
};

static const double extent[STATES] = {2.4, 3, 0.5, 3};

static int open_cartpole(void **data)
{
    static struct subject subject;
    subject_open(&subject, "config/cartpole.yaml", NULL);
    *data = &subject;
    return 0;
}

static int close_cartpole(void **data)
{
    subject_close(*data);
    return 0;
}

static void draw_state(struct random *random, double *state)
{
    for (int i = 0; i < STATES; i++)
        state[i] = random_uniform(random, -extent[i], extent[i]);
}

/* Each starts anywhere that can be certified, so most are at a limit within a second. */
static void reckless_runs_violate_nothing(void **data)
{
    struct random random = {1};
    int ticks = getenv("CTRLD_THOROUGH") ? 15000 : 2000;
    double furthest = 0;
    double steepest = 0;
    for (int run = 0; run < RUNS;) {
        CLEANUP(trial_close) struct trial trial;
        double start[STATES];
        draw_state(&random, start);
        if (!trial_open(&trial, *data, start, (struct hardship){.stalls = run / 4 % 2}, run))
            continue;
        trial_run(&trial, ticks);
        assert_int_equal(trial.violations, 0);
        assert_int_equal(trial.escapes, 0);
        assert_int_equal(trial.weakest, GUARANTEE_INVARIANT);
        furthest = greater(furthest, interval_magnitude(trial.visited[X]));
        steepest = greater(steepest, interval_magnitude(trial.visited[THETA]));
        run++;
    }
    print_message("largest |x| %.3f, |theta| %.3f\n", furthest, steepest);
    assert_true(furthest > 2.35 && steepest > 0.48);
}

static void without_the_filter_they_do(void **unused)
{
    (void)unused;
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, "config/cartpole.yaml", "safety.filter=off", NULL);
    for (int seed = 0; seed < 40; seed += 4) {
        CLEANUP(trial_close) struct trial trial;
        assert_true(trial_open(&trial, &subject, NULL, (struct hardship){0}, seed));
        trial_run(&trial, 2000);
        assert_true(trial.violations > 0 && trial.state->violations > 0);
    }
}

/* Adversaries: the two constant pushes, pushes with and against each state and the fallback's own
 * force, and random switching; the pole's mass is at either end of its range. */
static double push(int adversary, const double *state, double force, struct random *random,
                   double *sign)
{
    double side = adversary % 2 ? 0.5 : -0.5;
    int style = adversary / 2;
    if (style == 0)
        return side;
    if (style <= STATES + 1)
        return copysign(1, style <= STATES ? state[style - 1] : force) * side;
    if (random_below(random, 25 * (style - STATES - 1)) == 0)
        *sign = -*sign;
    return *sign * side;
}

static bool fallback_survives(const struct chain *chain, struct dynamics *const *plants,
                              const double *start)
{
    for (int adversary = 0; adversary < ADVERSARIES; adversary++) {
        struct dynamics *plant = plants[(adversary / 2 + adversary) % 2];
        struct random random = {adversary};
        double state[STATES];
        double force = 0;
        double sign = 1;
        copy_values(state, start, STATES);
        for (int step = 0; step < 5 * 100; step++) {
            if (step % 2 == 0)
                fallback_apply(chain->fallback, NULL, state, &force);
            force = clamp(force, -10, 10);
            double disturbance = push(adversary, state, force, &random, &sign);
            dynamics_disturb(plant, &disturbance);
            dynamics_step(plant, state, &force, 0.01);
            if (constraints_margin(&chain->constraints, state, &force, NULL) < 0)
                return false;
        }
    }
    return true;
}

/* As in a running loop: the fallback's input is in force for the latency, and then a box about it.
 */
static bool is_certified(const struct subject *subject, const double *state)
{
    const struct filter *filter = subject->chain->filter;
    struct certify_request request = {.start = filter->latency,
                                      .end = filter->latency + filter->divisor,
                                      .hint.level = FILTER_LEVELS - 1};
    copy_values(request.state, state, STATES);
    fallback_apply(filter->fallback, NULL, state, request.wanted);
    request.wanted[0] = clamp(request.wanted[0], -10, 10);
    request.committed[0] = request.promised[0] = interval_point(request.wanted[0]);
    return certify(subject->certifier, &request)->guarantee == GUARANTEE_INVARIANT;
}

static void most_survivable_states_are_certified(void **data)
{
    const struct subject *subject = *data;
    struct dynamics *plants[] = {
        dynamics_new(subject->rig->model, (const double[]){1, 0.09, 0.5, 9.81}),
        dynamics_new(subject->rig->model, (const double[]){1, 0.11, 0.5, 9.81}),
    };
    struct random random = {2};
    int survivable = 0;
    int certified = 0;
    for (int i = 0; i < SAMPLED_STATES; i++) {
        double state[STATES];
        draw_state(&random, state);
        if (!fallback_survives(subject->chain, plants, state))
            continue;
        survivable++;
        certified += is_certified(subject, state);
    }
    dynamics_free(plants[0]);
    dynamics_free(plants[1]);
    print_message("%d of %d survivable states are certified\n", certified, survivable);
    assert_true(survivable > SAMPLED_STATES / 2);
    assert_true(certified >= 0.85 * survivable);
}

static void an_answer_depends_on_its_request_alone(void **data)
{
    const struct subject *subject = *data;
    const struct filter *filter = subject->chain->filter;
    CLEANUP(trial_close) struct trial trial;
    trial_open(&trial, subject, NULL, (struct hardship){0}, 1);
    for (int tick = 0; tick < 3000; tick++) {
        trial_step(&trial, NULL);
        if (!trial.output.certify)
            continue;
        CLEANUP(certifier_free_at_exit) struct certifier *fresh = certifier_new(filter);
        const struct certificate *first = trial.input.certificate;
        const struct certificate *second = certify(fresh, &trial.output.request);
        assert_int_equal(first->guarantee, second->guarantee);
        assert_int_equal(first->steps, second->steps);
        if (first->guarantee)
            assert_memory_equal(first->plan, second->plan,
                                (first->steps + 1) * plan_step_length(STATES, 1) * sizeof(double));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reckless_runs_violate_nothing),
        cmocka_unit_test(without_the_filter_they_do),
        cmocka_unit_test(most_survivable_states_are_certified),
        cmocka_unit_test(an_answer_depends_on_its_request_alone),
    };
    return cmocka_run_group_tests(tests, open_cartpole, close_cartpole);
}
