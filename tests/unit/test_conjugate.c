/* The conjugate-gradient solver, against finite differences and against the QP. */
#include "lib/base/random.h"
#include "lib/solvers/conjugate.h"
#include "lib/solvers/mpc.h"
#include "tests/unit/support.h"

enum {
    STATES = 2,
    INPUTS = 2,
    HORIZON = 12,
    COUNT = HORIZON * INPUTS
};

static const double zeros[KOOPMAN_MAX_HISTORY];
static struct error error;
static struct random generator = {1};

static double between(double low, double high)
{
    return random_uniform(&generator, low, high);
}

/* A slightly unstable model, with small random weights on all else. Takes `terms`. */
static struct koopman *random_model(int delays, json_t *terms)
{
    static const struct koopman_signals signals = {
        .state_count = STATES,
        .input_count = INPUTS,
        .period = 1,
        .all = {{"p", "", false, -1, 1, 0},
                {"q", "", false, -1, 1, 0},
                {"a", "", false, -1, 1, 0},
                {"b", "", false, -1, 1, 0}},
    };
    struct koopman *model;
    assert_int_equal(koopman_new(&signals, delays, terms, &model, &error), 0);
    json_decref(terms);
    for (int i = 0; i < STATES; i++) {
        double *row = model->weights + i * model->width;
        for (int j = 0; j < model->width; j++)
            row[j] = between(-0.03, 0.03);
        row[i] = 1.02;
        row[model->history_size + i] = 0.3;
        row[model->history_size + INPUTS] = 0;
    }
    return model;
}

static struct koopman *curved_model(void)
{
    return random_model(3, json_pack("[s, s, s]", "sin(p)", "a*cos(q)", "p.1*b.2*q"));
}

static struct conjugate_problem problem_with(double limit, double rate, double bound)
{
    return (struct conjugate_problem){.horizon = HORIZON,
                                      .terminal = true,
                                      .q = {1, 3},
                                      .r = {0.5, 0.2},
                                      .input_low = {-limit, -limit},
                                      .input_high = {limit, limit},
                                      .rate = {rate, rate},
                                      .state_low = {-bound, -bound},
                                      .state_high = {bound, bound}};
}

static struct conjugate *solver_for(struct koopman *model, const struct conjugate_problem *problem)
{
    struct conjugate *solver;
    assert_int_equal(conjugate_new(model, problem, zeros, zeros, &solver, &error), 0);
    return solver;
}

static void the_gradient_is_that_of_finite_differences(void **unused)
{
    (void)unused;
    for (int trial = 0; trial < 20; trial++) {
        CLEANUP(koopman_free_at_exit) struct koopman *model = curved_model();
        struct conjugate_problem problem = problem_with(INFINITY, INFINITY, trial < 10 ? 0.3 : 9);
        problem.terminal = trial % 2;
        CLEANUP(conjugate_free_at_exit) struct conjugate *solver = solver_for(model, &problem);
        double values[KOOPMAN_MAX_HISTORY];
        for (int i = 0; i < LENGTH(values); i++)
            values[i] = between(-0.5, 0.5);
        double *plan = values + 50;
        const struct conjugate_now now = {values, values + 20, values + 30, values + 40,
                                          (double[]){0.01, -0.02}};
        double gradient[COUNT];
        double ignored[COUNT];
        double cost = conjugate_cost(solver, &now, plan, gradient);
        for (int k = 0; k < COUNT; k++) {
            plan[k] += 1e-6;
            double above = conjugate_cost(solver, &now, plan, ignored);
            plan[k] -= 2e-6;
            double below = conjugate_cost(solver, &now, plan, ignored);
            plan[k] += 1e-6;
            assert_true(fabs((above - below) / 2e-6 - gradient[k]) <= 1e-7 * cost);
        }
    }
}

static void qp_input(struct koopman *model, const struct conjugate_problem *problem,
                     const double *state, double *input)
{
    double a[STATES * STATES];
    double b[STATES * INPUTS];
    double c[STATES];
    koopman_matrices(model, a, b, c);
    const struct mpc_problem linear = {.states = STATES,
                                       .inputs = INPUTS,
                                       .outputs = STATES,
                                       .horizon = HORIZON,
                                       .a = a,
                                       .b = b,
                                       .q = (double[]){problem->q[0], 0, 0, problem->q[1]},
                                       .r = (double[]){problem->r[0], 0, 0, problem->r[1]},
                                       .input_low = problem->input_low,
                                       .input_high = problem->input_high,
                                       .rate = problem->rate};
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = NULL;
    assert_int_equal(mpc_new(&linear, &mpc, &error), 0);
    struct qp_warm warm = {0};
    assert_int_equal(mpc_solve(mpc, &(struct mpc_now){.state = state}, &warm, input).outcome,
                     QP_SOLVED);
}

static void a_linear_model_gets_the_input_of_the_qp(void **unused)
{
    (void)unused;
    int solved = 0;
    for (int trial = 0; trial < 200; trial++) {
        CLEANUP(koopman_free_at_exit) struct koopman *model = random_model(1, json_array());
        struct conjugate_problem problem = problem_with(0.6, trial % 2 ? 0.3 : INFINITY, INFINITY);
        problem.iteration_limit = 100;
        CLEANUP(conjugate_free_at_exit) struct conjugate *solver = solver_for(model, &problem);
        double state[] = {between(-1, 1), between(-1, 1)};
        double plan[COUNT] = {0};
        double input[INPUTS];
        double expected[INPUTS];
        const struct conjugate_now now = {state, zeros, zeros, zeros, zeros};
        if (conjugate_solve(solver, &now, plan, input).outcome != QP_SOLVED)
            continue;
        solved++;
        qp_input(model, &problem, state, expected);
        for (int i = 0; i < INPUTS; i++)
            assert_true(fabs(input[i] - expected[i]) <= 3e-3);
    }
    assert_in_range(solved, 190, 200);
}

static void a_bad_solve_is_bounded_and_leaves_no_trace(void **unused)
{
    (void)unused;
    CLEANUP(koopman_free_at_exit) struct koopman *model = curved_model();
    struct conjugate_problem problem = problem_with(0.6, 0.3, 1);
    CLEANUP(conjugate_free_at_exit) struct conjugate *solver = solver_for(model, &problem);
    double history[KOOPMAN_MAX_HISTORY] = {0.2, -0.1};
    const struct conjugate_now now = {history, (double[]){0.5, -9}, zeros, zeros, zeros};
    double plan[COUNT] = {0};
    double expected[INPUTS];
    struct qp_result first = conjugate_solve(solver, &now, plan, expected);

    const double poisons[] = {NAN, INFINITY, -1e200};
    for (int i = 0; i < LENGTH(poisons); i++) {
        double input[INPUTS];
        history[0] = poisons[i];
        assert_int_equal(conjugate_solve(solver, &now, plan, input).outcome, QP_INVALID);
        assert_true(input[0] >= 0.2 && input[0] <= 0.6 && input[1] >= -0.6 && input[1] <= -0.3);
        history[0] = 0.2;
        plan[i] = i == 0 ? NAN : plan[i];
        assert_int_equal(conjugate_solve(solver, &now, plan, input).outcome, first.outcome);
        assert_memory_equal(input, expected, sizeof input);
    }
}

static void the_cap_and_a_broken_bound_are_reported(void **unused)
{
    (void)unused;
    CLEANUP(koopman_free_at_exit) struct koopman *model = curved_model();
    struct conjugate_problem problem = problem_with(2, INFINITY, 0.1);
    problem.iteration_limit = 1;
    CLEANUP(conjugate_free_at_exit) struct conjugate *solver = solver_for(model, &problem);
    const double history[KOOPMAN_MAX_HISTORY] = {1.5, -1};
    double plan[COUNT] = {0};
    double input[INPUTS];
    struct qp_result result = conjugate_solve(
        solver, &(struct conjugate_now){history, zeros, zeros, zeros, zeros}, plan, input);
    assert_int_equal(result.outcome, QP_ITERATION_LIMIT);
    assert_true(result.iterations <= 1 && result.softened > 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gradient_is_that_of_finite_differences),
        cmocka_unit_test(a_linear_model_gets_the_input_of_the_qp),
        cmocka_unit_test(a_bad_solve_is_bounded_and_leaves_no_trace),
        cmocka_unit_test(the_cap_and_a_broken_bound_are_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
