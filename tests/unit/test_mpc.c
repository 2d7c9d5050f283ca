/* The MPC, judged by the optimality conditions of the problem before it is condensed, by outside
 * answers, and in closed loop. */
#include "lib/base/random.h"
#include "lib/math/matrix.h"
#include "tests/unit/support.h"
#include "tools/bench/mpc_cases.h"

#define SIZE 16
#define HORIZON 100

static const double zeros[SIZE * SIZE];

static const double *or_zeros(const double *values)
{
    return values ? values : zeros;
}

static struct mpc *open_mpc(const struct mpc_problem *problem)
{
    struct mpc *mpc = NULL;
    struct error error;
    if (mpc_new(problem, &mpc, &error) < 0)
        fail_msg("%s", error.cause);
    return mpc;
}

static void advance(const struct mpc_problem *problem, double *next, const double *state,
                    const double *input, const double *disturbance)
{
    int n = problem->states;
    int m = problem->inputs;
    int count = problem->disturbances;
    double result[SIZE];
    for (int i = 0; i < n; i++)
        result[i] = dot(problem->a + i * n, state, n) + dot(problem->b + i * m, input, m) +
                    or_zeros(problem->offset)[i] +
                    dot(or_zeros(problem->e) + i * count, or_zeros(disturbance), count);
    copy_values(next, result, n);
}

static void assert_row(double value, double multiplier, double low, double high)
{
    assert_near(value, clamp(value, low, high), 1e-6);
    if (multiplier != 0)
        assert_near(value, multiplier > 0 ? high : low, 1e-6);
}

/* gradient += weight (value - from). */
static void add_pull(double *gradient, const double *weight, const double *value,
                     const double *from, int count)
{
    for (int i = 0; i < count; i++)
        gradient[i] += dot(weight + i * count, value, count) - dot(weight + i * count, from, count);
}

/* Simulates the plan, then runs the adjoint back through it. The outputs must be the states, and
 * either every input or none has a rate limit. */
static void assert_optimal(const struct mpc_problem *problem, const struct mpc *mpc,
                           const struct mpc_now *now)
{
    int n = problem->states;
    int m = problem->inputs;
    static double x[HORIZON + 1][SIZE];
    static double plan[HORIZON * SIZE];
    static double multipliers[QP_MAX_ROWS];
    double steady_input[SIZE];
    double steady_state[SIZE];
    mpc_plan(mpc, plan);
    mpc_multipliers(mpc, multipliers);
    mpc_target(mpc, steady_input, steady_state);
    copy_values(x[0], now->state, n);
    for (int k = 0; k < problem->horizon; k++)
        advance(problem, x[k + 1], x[k], plan + k * m, now->disturbance);
    int step_rows = problem->rate ? 2 * m : m;
    for (int i = 0; i < n; i++)
        step_rows += isfinite(problem->output_high[i]) != 0;

    double costate[SIZE] = {0};
    double later_change[SIZE] = {0};
    for (int k = problem->horizon - 1; k >= 0; k--) {
        const double *u = plan + k * m;
        const double *before = k > 0 ? u - m : or_zeros(now->previous_input);
        const double *step = multipliers + k * step_rows;
        const double *bound = step + (problem->rate ? 2 * m : m);
        add_pull(costate, k + 1 == problem->horizon ? problem->terminal : problem->q, x[k + 1],
                 steady_state, n);
        for (int i = 0; i < n; i++)
            if (isfinite(problem->output_high[i])) {
                double slack = problem->hard_outputs ? 0 : *bound / problem->soft_weights[i];
                assert_row(x[k + 1][i] - slack, *bound, problem->output_low[i],
                           problem->output_high[i]);
                costate[i] += *bound++;
            }
        double gradient[SIZE];
        double change[SIZE] = {0};
        matrix_multiply(gradient, costate, problem->b, 1, n, m);
        add_pull(gradient, problem->r, u, steady_input, m);
        add_pull(change, or_zeros(problem->s), u, before, m);
        for (int i = 0; i < m; i++) {
            assert_row(u[i], step[i], problem->input_low[i], problem->input_high[i]);
            if (problem->rate) {
                assert_row(u[i] - before[i], step[m + i], -problem->rate[i], problem->rate[i]);
                change[i] += step[m + i];
            }
            assert_near(gradient[i] + step[i] + change[i] - later_change[i], 0, 1e-6);
        }
        copy_values(later_change, change, m);
        matrix_multiply(gradient, costate, problem->a, 1, n, n);
        copy_values(costate, gradient, n);
    }
}

static void read_loop(struct mpc_case *loop, const char *name)
{
    const char *folder = getenv("CTRLD_DATA");
    if (!folder) {
        print_message("CTRLD_DATA does not name the folder of outside data\n");
        skip();
    }
    struct error error;
    assert_int_equal(mpc_case_read(loop, folder, name, &error), 0);
}

static void test_closed_loops_match_their_references(void **state)
{
    (void)state;
    const char *names[] = {"cartpole-input", "cartpole-wall", "quadrotor"};
    for (int number = 0; number < LENGTH(names); number++) {
        CLEANUP(mpc_case_close) struct mpc_case loop = {0};
        read_loop(&loop, names[number]);
        CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&loop.problem);
        struct qp_warm warm = {0};
        for (int step = 0; step < loop.steps; step++) {
            struct mpc_now now = {.state = loop.states + step * loop.problem.states};
            double input[SIZE];
            assert_int_equal(mpc_solve(mpc, &now, &warm, input).outcome, QP_SOLVED);
            assert_optimal(&loop.problem, mpc, &now);
            for (int i = 0; i < loop.problem.inputs; i++)
                assert_near(input[i], loop.inputs[step * loop.problem.inputs + i], 1e-6);
        }
    }
}

/* Larger starts lead through active sets that are all but dependent, which spoil a factor. */
static void test_nearly_dependent_rows_leave_no_error_behind(void **state)
{
    (void)state;
    CLEANUP(mpc_case_close) struct mpc_case loop = {0};
    read_loop(&loop, "quadrotor");
    int n = loop.problem.states;
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&loop.problem);
    struct qp_warm warm = {0};
    for (int start = 0; start < loop.steps; start += 50) {
        double x[SIZE];
        double input[SIZE];
        for (int i = 0; i < n; i++)
            x[i] = 1.5 * loop.states[start * n + i];
        for (int step = 0; step < 30; step++) {
            struct mpc_now now = {.state = x};
            enum qp_outcome outcome = mpc_solve(mpc, &now, &warm, input).outcome;
            if (outcome == QP_INFEASIBLE)
                break;
            assert_int_equal(outcome, QP_SOLVED);
            assert_optimal(&loop.problem, mpc, &now);
            advance(&loop.problem, x, x, input, NULL);
        }
    }
}

/* A bound that cannot be kept must not cost an unstable plant its balance. */
static void test_default_soft_bounds_give_way_before_stability_does(void **state)
{
    (void)state;
    CLEANUP(mpc_case_close) struct mpc_case loop = {0};
    read_loop(&loop, "cartpole-wall");
    loop.problem.hard_outputs = false;
    int n = loop.problem.states;
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&loop.problem);
    struct qp_warm warm = {0};
    for (int start = 0; start < loop.steps; start += 150) {
        double x[SIZE];
        double input[SIZE];
        for (int i = 0; i < n; i++)
            x[i] = 1.5 * loop.states[start * n + i];
        for (int step = 0; step < 600; step++) {
            assert_int_equal(mpc_solve(mpc, &(struct mpc_now){.state = x}, &warm, input).outcome,
                             QP_SOLVED);
            advance(&loop.problem, x, x, input, NULL);
        }
        assert_near(matrix_largest(x, n), 0, 0.01);
    }
}

static double *draw(struct mpc_case *owner, struct random *random, int count, double size)
{
    double *values = mpc_case_array(owner, count);
    for (int i = 0; i < count; i++)
        values[i] = size * random_normal(random);
    return values;
}

static double *draw_weight(struct mpc_case *owner, struct random *random, int order)
{
    double *root = draw(owner, random, 2 * order * order, 0.5);
    double *weight = root + order * order;
    for (int i = 0; i < order; i++)
        for (int j = 0; j < order; j++)
            weight[i * order + j] = dot(root + i * order, root + j * order, order) + 0.1 * (i == j);
    return weight;
}

static void test_random_problems_with_every_term_are_solved(void **state)
{
    (void)state;
    struct random random = {1};
    int constrained = 0;
    for (int trial = 0; trial < 150; trial++) {
        CLEANUP(mpc_case_close) struct mpc_case owner = {0};
        int n = 3 + random_below(&random, 4);
        int m = 1 + random_below(&random, 3);
        struct mpc_problem problem = {
            n,
            m,
            n,
            2,
            1 + random_below(&random, 20),
            .tracking = true,
            .input_low = (double[]){-1, -0.5, -INFINITY},
            .input_high = (double[]){1, 2, 1},
            .rate = (double[]){0.3, 1, 0.5},
            .soft_weights = (double[6]){100, 10},
            .output_low = (double[]){-0.5, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY},
            .output_high = (double[]){0.5, 0.2, INFINITY, INFINITY, INFINITY, INFINITY}};
        problem.a = draw(&owner, &random, n * n, 0.7 / sqrt(n));
        problem.b = draw(&owner, &random, n * m, 1);
        problem.offset = draw(&owner, &random, n, 0.1);
        problem.e = draw(&owner, &random, n * 2, 0.1);
        problem.q = draw_weight(&owner, &random, n);
        problem.terminal = draw_weight(&owner, &random, n);
        problem.r = draw_weight(&owner, &random, m);
        problem.s = draw_weight(&owner, &random, m);
        double *x = draw(&owner, &random, n, 1);
        double input[3] = {0};
        double before[3] = {0};
        struct mpc_now now = {x, before, draw(&owner, &random, n, 1), NULL, (double[]){1, -2}};
        CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
        struct qp_warm warm = {0};
        for (int step = 0; step < 8; step++) {
            struct qp_result result = mpc_solve(mpc, &now, &warm, input);
            assert_int_equal(result.outcome, QP_SOLVED);
            assert_optimal(&problem, mpc, &now);
            constrained += result.active > 0;
            advance(&problem, x, x, input, now.disturbance);
            copy_values(before, input, m);
        }
    }
    assert_true(constrained > 600);
}

/* A mass, sampled at 0.1 s. */
static struct mpc_problem mass(void)
{
    static const double a[] = {1, 0.1, 0, 1};
    static const double b[] = {0.005, 0.1};
    static const double one = 1;
    static const double minus_one = -1;
    static const double tenth = 0.1;
    return (struct mpc_problem){.states = 2,
                                .inputs = 1,
                                .outputs = 1,
                                .horizon = 30,
                                .a = a,
                                .b = b,
                                .q = &one,
                                .r = &tenth,
                                .input_low = &minus_one,
                                .input_high = &one,
                                .output_low = &minus_one,
                                .output_high = &one};
}

static void test_the_riccati_terminal_makes_the_horizon_endless(void **state)
{
    (void)state;
    struct mpc_problem problem = mass();
    problem.s = (double[]){0.7};
    struct mpc_now now = {(double[]){0.1, -0.05}, .previous_input = (double[]){0.2}};
    double inputs[2];
    for (int i = 0; i < 2; i++) {
        problem.horizon = i ? 400 : 1;
        problem.terminal = i ? zeros : NULL;
        CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
        assert_int_equal(mpc_has_riccati_terminal(mpc), !i);
        assert_int_equal(mpc_solve(mpc, &now, &(struct qp_warm){0}, inputs + i).active, 0);
    }
    assert_near(inputs[0], inputs[1], 1e-10);
}

static void test_a_reference_is_reached_with_no_offset(void **state)
{
    (void)state;
    struct mpc_problem problem = mass();
    problem.tracking = true;
    problem.disturbances = 2;
    problem.c = (double[]){2, 0};
    problem.offset = (double[]){0.0005, 0.01};
    problem.e = (double[]){0.005, 0, 0.1, 0};
    problem.f = (double[]){0, 1};
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
    double x[2] = {0};
    double input = 0;
    struct mpc_now now = {x, &input, (double[]){0.8}, NULL, (double[]){0.3, -0.2}};
    struct qp_warm warm = {0};
    for (int step = 0; step < 300; step++) {
        assert_int_equal(mpc_solve(mpc, &now, &warm, &input).outcome, QP_SOLVED);
        advance(&problem, x, x, &input, now.disturbance);
    }
    assert_near(2 * x[0] - 0.2, 0.8, 1e-9);
    assert_near(input, -0.4, 1e-9);
}

static void test_spare_inputs_rest_nearest_to_their_reference(void **state)
{
    (void)state;
    struct mpc_problem problem = {1,
                                  2,
                                  1,
                                  0,
                                  5,
                                  .a = (double[]){0.5},
                                  .b = (double[]){1, 1},
                                  .q = (double[]){1},
                                  .r = (double[]){1, 0, 0, 1},
                                  .tracking = true};
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
    struct mpc_now now = {(double[]){4}, NULL, (double[]){4}, (double[]){1, 0}, NULL};
    double input[2];
    mpc_solve(mpc, &now, &(struct qp_warm){0}, input);
    assert_near(input[0], 1.5, 1e-5);
    assert_near(input[0] + input[1], 2, 1e-9);
}

/* Over this horizon the open loop grows by 1e35. With so light a weight on the input, the answer is
 * to push as hard as allowed until one step reaches zero. */
static void test_an_unstable_model_stays_accurate_over_a_long_horizon(void **state)
{
    (void)state;
    struct mpc_problem problem = {1,
                                  1,
                                  1,
                                  0,
                                  200,
                                  .a = (double[]){1.5},
                                  .b = (double[]){1},
                                  .q = (double[]){1},
                                  .r = (double[]){1e-12},
                                  .input_low = (double[]){-1},
                                  .input_high = (double[]){1}};
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
    double x = 1.99;
    double plan[200];
    struct qp_warm warm = {0};
    assert_int_equal(mpc_solve(mpc, &(struct mpc_now){.state = &x}, &warm, plan).outcome,
                     QP_SOLVED);
    mpc_plan(mpc, plan);
    for (int k = 0; k < 200; k++) {
        double expected = greater(-1.5 * x, -1);
        assert_near(plan[k], expected, 1e-9);
        x = 1.5 * x + expected;
    }

    /* Past saving, no plan can be represented: it says so, and pushes the right way. */
    for (int i = 1; i <= 10; i++) {
        x = 2 + 0.1 * i;
        assert_int_equal(mpc_solve(mpc, &(struct mpc_now){.state = &x}, &warm, plan).outcome,
                         QP_INACCURATE);
        assert_near(plan[0], -1, 0);
    }
}

static void test_it_recovers_from_a_start_outside_a_bound(void **state)
{
    (void)state;
    for (int hard = 0; hard < 2; hard++) {
        struct mpc_problem problem = mass();
        problem.hard_outputs = hard;
        problem.rate = (double[]){0.4};
        CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
        double x[2] = {2, 1};
        double input = 0;
        struct qp_warm warm = {0};
        for (int step = 0; step < 250; step++) {
            double before = input;
            struct mpc_now now = {.state = x, .previous_input = &before};
            struct qp_result result = mpc_solve(mpc, &now, &warm, &input);
            assert_near(input, 0, 1);
            assert_near(input, before, 0.4 + 1e-15);
            advance(&problem, x, x, &input, NULL);
            if (x[0] > 1.01) {
                assert_int_equal(result.outcome, hard ? QP_INFEASIBLE : QP_SOLVED);
                assert_true(result.softened > 0.009);
            } else if (step > 60) {
                assert_int_equal(result.outcome, QP_SOLVED);
            }
        }
        assert_near(x[0], 0, 1e-6);
    }
}

static void test_any_outcome_gives_an_input_within_the_limits(void **state)
{
    (void)state;
    struct mpc_problem problem = mass();
    problem.rate = (double[]){0.1};
    problem.iteration_limit = 2;
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = open_mpc(&problem);
    const struct {
        double position, previous, input;
        enum qp_outcome outcome;
    } cases[] = {
        {NAN, 0.5, 0.5, QP_INVALID}, {INFINITY, 7, 1, QP_INVALID},     {1e300, 0, 0, QP_INVALID},
        {0, NAN, 0, QP_INVALID},     {50, 7, 0.9, QP_ITERATION_LIMIT}, {0, 0, 0, QP_SOLVED},
    };
    struct qp_warm warm = {0};
    for (int i = 0; i < LENGTH(cases); i++) {
        struct mpc_now now = {(double[]){cases[i].position, 0},
                              .previous_input = &cases[i].previous};
        double input;
        assert_int_equal(mpc_solve(mpc, &now, &warm, &input).outcome, cases[i].outcome);
        assert_near(input, cases[i].input, 1e-12);
    }
}

static void test_bad_problems_are_refused_with_their_cause(void **state)
{
    (void)state;
    const char *causes[] = {"1 to 512 steps",  "not finite",           "negative",
                            "costs nothing",   "leave no room",        "at rest",
                            "1 to 256 states", "nothing moves state 1"};
    struct mpc_problem problems[LENGTH(causes)];
    for (int i = 0; i < LENGTH(causes); i++)
        problems[i] = mass();
    problems[0].horizon = 513;
    problems[1].b = (double[]){0, NAN};
    problems[2].q = (double[]){-1};
    problems[3].r = zeros;
    problems[4].input_low = (double[]){2};
    problems[5].a = (double[]){2, 1, 1, 2};
    problems[5].b = (double[]){1, 1};
    problems[5].offset = (double[]){0, 1};
    problems[6].states = 257;
    problems[7].b = (double[]){1, 0};
    problems[7].tracking = true;
    for (int i = 0; i < LENGTH(causes); i++) {
        struct mpc *mpc = NULL;
        struct error error;
        assert_int_equal(mpc_new(&problems[i], &mpc, &error), -EINVAL);
        assert_non_null(strstr(error.cause, causes[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_closed_loops_match_their_references),
        cmocka_unit_test(test_nearly_dependent_rows_leave_no_error_behind),
        cmocka_unit_test(test_default_soft_bounds_give_way_before_stability_does),
        cmocka_unit_test(test_random_problems_with_every_term_are_solved),
        cmocka_unit_test(test_the_riccati_terminal_makes_the_horizon_endless),
        cmocka_unit_test(test_a_reference_is_reached_with_no_offset),
        cmocka_unit_test(test_spare_inputs_rest_nearest_to_their_reference),
        cmocka_unit_test(test_an_unstable_model_stays_accurate_over_a_long_horizon),
        cmocka_unit_test(test_it_recovers_from_a_start_outside_a_bound),
        cmocka_unit_test(test_any_outcome_gives_an_input_within_the_limits),
        cmocka_unit_test(test_bad_problems_are_refused_with_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
