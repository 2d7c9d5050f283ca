/* The QP solver, judged by the optimality conditions and by outside answers. */
#include "lib/base/random.h"
#include "lib/math/matrix.h"
#include "lib/solvers/qp.h"
#include "tests/unit/support.h"
#include "tools/bench/mpc_cases.h"

#define VARIABLES 24
#define ROWS 96

/* The simple bounds, if any, stand in `a` as rows of the identity. */
struct example {
    int n;
    int m;
    int bounds;
    double h[VARIABLES * VARIABLES];
    double f[VARIABLES];
    double a[ROWS * VARIABLES];
    double low[ROWS];
    double high[ROWS];
    double weights[ROWS];
    double x[VARIABLES];
    double multipliers[ROWS];
};

static struct qp *open_example(const struct example *example, int iteration_limit)
{
    struct qp_problem problem = {example->n,          example->m - example->bounds,
                                 example->bounds > 0, example->h,
                                 example->weights,    iteration_limit};
    struct qp *qp = NULL;
    struct error error;
    assert_int_equal(qp_new(&problem, &qp, &error), 0);
    qp_set_rows(qp, example->a + example->bounds * example->n);
    return qp;
}

static struct qp_result solve(struct qp *qp, struct example *example, struct qp_warm *warm)
{
    struct qp_result result = qp_solve(qp, example->f, example->low, example->high, warm,
                                       example->x, example->multipliers);
    assert_true(all_finite(example->x, example->n));
    return result;
}

static void assert_optimal(struct qp *qp, struct example *example, struct qp_warm *warm)
{
    struct qp_result result = solve(qp, example, warm);
    assert_string_equal(qp_outcome_name(result.outcome), "solved");
    assert_near(result.residual, 0, 1e-6);
    int n = example->n;
    for (int j = 0; j < n; j++) {
        double gradient = example->f[j] + dot(example->h + j * n, example->x, n);
        for (int i = 0; i < example->m; i++)
            gradient += example->a[i * n + j] * example->multipliers[i];
        assert_near(gradient, 0, 1e-6);
    }
    for (int i = 0; i < example->m; i++) {
        double multiplier = example->multipliers[i];
        double value = dot(example->a + i * n, example->x, n) - multiplier / example->weights[i];
        assert_near(value, clamp(value, example->low[i], example->high[i]), 1e-6);
        if (multiplier != 0)
            assert_near(value, multiplier > 0 ? example->high[i] : example->low[i], 1e-6);
    }
}

/* Rows that some point meets. Degenerate ones pass through it, repeat, add up or vanish. */
static void draw_rows(struct example *example, struct random *random, bool degenerate)
{
    int n = example->n;
    double point[VARIABLES];
    for (int j = 0; j < n; j++) {
        point[j] = random_normal(random);
        example->f[j] = 10 * random_normal(random);
    }
    for (int i = 0; i < example->m; i++) {
        double *row = example->a + i * n;
        const double *first = example->a + random_below(random, i) * n;
        const double *second = example->a + random_below(random, i) * n;
        int kind = degenerate && i > 0 ? random_below(random, 8) : 7;
        for (int j = 0; j < n; j++)
            row[j] = i < example->bounds ? i == j
                     : kind < 3          ? kind * first[j] / 2
                     : kind == 3         ? first[j] - second[j]
                                         : random_normal(random);
        double gap = degenerate && random_below(random, 2) ? 0 : random_uniform(random, 0, 1);
        double value = dot(row, point, n);
        example->low[i] = random_below(random, 3) ? value - gap : -INFINITY;
        example->high[i] = random_below(random, 3) ? value + gap : INFINITY;
    }
}

static void draw(struct example *example, struct random *random, bool degenerate, bool soft)
{
    int n = example->n = 1 + random_below(random, VARIABLES);
    example->bounds = random_below(random, 2) * n;
    example->m = example->bounds + 3 + random_below(random, ROWS - VARIABLES - 3);
    double root[VARIABLES * VARIABLES];
    for (int i = 0; i < n * n; i++)
        root[i] = random_normal(random);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            example->h[i * n + j] = dot(root + i * n, root + j * n, n) + (i == j) * 0.01;
    for (int i = 0; i < example->m; i++)
        example->weights[i] =
            soft && random_below(random, 2) ? exp(random_uniform(random, -3, 9)) : INFINITY;
    draw_rows(example, random, degenerate);
}

/* Makes the last row contradict the two before it, by `gap`. */
static void contradict(struct example *example, double gap)
{
    int n = example->n;
    int last = example->m - 1;
    for (int j = 0; j < n; j++)
        example->a[last * n + j] = example->a[(last - 1) * n + j] + example->a[(last - 2) * n + j];
    for (int i = last - 2; i < last; i++)
        if (isinf(example->high[i]))
            example->high[i] = isinf(example->low[i]) ? 0 : example->low[i] + 2;
    example->low[last] = example->high[last - 1] + example->high[last - 2] + gap;
    example->high[last] = INFINITY;
}

static void test_random_problems_meet_the_optimality_conditions(void **state)
{
    (void)state;
    struct random random = {1};
    struct qp_warm warm = {0}; /* left by a different problem, which must do no harm */
    for (int trial = 0; trial < 1500; trial++) {
        struct example example;
        draw(&example, &random, trial % 2, trial % 3 == 0);
        CLEANUP(qp_free_at_exit) struct qp *qp = open_example(&example, 0);
        assert_optimal(qp, &example, &warm);
        draw_rows(&example, &random, trial % 2);
        qp_set_rows(qp, example.a + example.bounds * example.n);
        assert_optimal(qp, &example, &warm);
        if (trial % 2 == 0)
            assert_int_equal(solve(qp, &example, &warm).iterations, 0);
    }
}

static void test_infeasible_problems_are_named_and_spoil_nothing(void **state)
{
    (void)state;
    struct random random = {2};
    for (int trial = 0; trial < 600; trial++) {
        struct example example;
        struct qp_warm warm = {0};
        draw(&example, &random, trial % 2, false);
        contradict(&example, trial % 3 ? 1 : 1e-4);
        CLEANUP(qp_free_at_exit) struct qp *qp = open_example(&example, 0);
        struct qp_result result = solve(qp, &example, &warm);
        assert_string_equal(qp_outcome_name(result.outcome), "infeasible");
        assert_true(result.residual > 1e-5);

        draw_rows(&example, &random, trial % 2);
        qp_set_rows(qp, example.a + example.bounds * example.n);
        assert_optimal(qp, &example, &warm);
    }
}

static void test_the_units_of_rows_and_cost_do_not_matter(void **state)
{
    (void)state;
    struct random random = {6};
    for (int trial = 0; trial < 300; trial++) {
        struct example example;
        draw(&example, &random, trial % 2, false);
        struct example scaled = example;
        int n = example.n;
        double cost = pow(10, random_uniform(&random, -8, 8));
        for (int i = 0; i < n * n; i++)
            scaled.h[i] *= cost;
        for (int j = 0; j < n; j++)
            scaled.f[j] *= cost;
        for (int i = example.bounds; i < example.m; i++) {
            double unit = pow(10, random_uniform(&random, -6, 6));
            for (int j = 0; j < n; j++)
                scaled.a[i * n + j] *= unit;
            scaled.low[i] *= unit;
            scaled.high[i] *= unit;
        }
        CLEANUP(qp_free_at_exit) struct qp *plain = open_example(&example, 0);
        CLEANUP(qp_free_at_exit) struct qp *other = open_example(&scaled, 0);
        assert_optimal(plain, &example, &(struct qp_warm){0});
        assert_int_equal(solve(other, &scaled, &(struct qp_warm){0}).outcome, QP_SOLVED);
        for (int j = 0; j < n; j++)
            assert_near(scaled.x[j], example.x[j], 1e-6);
    }
}

static void test_soft_rows_give_way(void **state)
{
    (void)state;
    struct example example = {.n = 1,
                              .m = 2,
                              .h = {1},
                              .a = {1, 1},
                              .low = {-INFINITY, 3},
                              .high = {1, INFINITY},
                              .weights = {INFINITY, 100}};
    CLEANUP(qp_free_at_exit) struct qp *qp = open_example(&example, 0);
    struct qp_warm warm = {0};
    assert_optimal(qp, &example, &warm);
    assert_near(solve(qp, &example, &warm).softened, 2, 1e-9);
}

static void test_an_answer_depends_only_on_the_problem_and_the_warm_start(void **state)
{
    (void)state;
    struct random random = {3};
    struct example example;
    draw(&example, &random, false, true);
    CLEANUP(qp_free_at_exit) struct qp *used = open_example(&example, 0);
    struct qp_warm warm = {0};
    for (int trial = 0; trial < 300; trial++) {
        example.f[random_below(&random, example.n)] += 3 * random_normal(&random);
        if (trial % 10 == 0) {
            warm.count = random_below(&random, 2 * example.m) - 5;
            for (int i = 0; i < warm.count; i++)
                warm.rows[i] = (int16_t)(random_below(&random, 3 * example.m) - example.m);
        }
        struct example twin = example;
        struct qp_warm copy = warm;
        CLEANUP(qp_free_at_exit) struct qp *fresh = open_example(&twin, 0);
        assert_optimal(used, &example, &warm);
        assert_optimal(fresh, &twin, &copy);
        assert_memory_equal(example.x, twin.x, example.n * sizeof(double));
    }
}

static void test_a_capped_solve_says_so_and_the_next_carries_on(void **state)
{
    (void)state;
    struct random random = {4};
    struct example example;
    do
        draw(&example, &random, false, false);
    while (example.n < 20 || example.m < 60);
    CLEANUP(qp_free_at_exit) struct qp *qp = open_example(&example, 5);
    struct qp_warm warm = {0};
    struct qp_result result = solve(qp, &example, &warm);
    assert_int_equal(result.outcome, QP_ITERATION_LIMIT);
    assert_int_equal(result.iterations, 5);
    assert_true(result.residual > 1e-3);
    for (int i = 0; i < 40; i++)
        solve(qp, &example, &warm);
    assert_optimal(qp, &example, &warm);
}

static void test_what_is_not_finite_is_refused(void **state)
{
    (void)state;
    struct random random = {5};
    struct example example;
    draw(&example, &random, false, false);
    CLEANUP(qp_free_at_exit) struct qp *qp = open_example(&example, 0);
    struct qp_warm warm = {0};
    double *rows = example.a + example.bounds * example.n;
    double *places[] = {example.f, example.f, example.low, example.low, example.high, rows, rows};
    double faults[] = {NAN, 1e300, NAN, INFINITY, NAN, NAN, INFINITY};
    for (int i = 0; i < LENGTH(places); i++) {
        double kept = *places[i];
        *places[i] = faults[i];
        qp_set_rows(qp, rows);
        assert_int_equal(solve(qp, &example, &warm).outcome, QP_INVALID);
        *places[i] = kept;
        qp_set_rows(qp, rows);
        assert_optimal(qp, &example, &warm);
    }
    example.low[0] = 1;
    example.high[0] = 0;
    assert_int_equal(solve(qp, &example, &warm).outcome, QP_INFEASIBLE);

    struct error error;
    struct qp_problem singular = {.variables = 2, .hessian = (double[]){1, 1, 1, 1}};
    assert_int_equal(qp_new(&singular, &qp, &error), -EINVAL);
    assert_non_null(strstr(error.cause, "not positive definite"));
}

static void read_part(const struct safetensors *file, int number, const char *part, int rows,
                      int columns, double *values)
{
    char name[32];
    snprintf(name, sizeof name, "%d.%s", number, part);
    CLEANUP(mpc_case_close) struct mpc_case owner = {0};
    const double *read = values;
    struct error error;
    assert_int_equal(mpc_case_tensor(&owner, file, name, rows, columns, &read, &error), 0);
    copy_values(values, read, rows * (columns ? columns : 1));
}

static void test_walking_problems_match_their_references(void **state)
{
    (void)state;
    const char *folder = getenv("CTRLD_DATA");
    if (!folder) {
        print_message("CTRLD_DATA does not name the folder of outside data\n");
        skip();
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/mpc/lipmwalk.safetensors", folder);
    CLEANUP(safetensors_close) struct safetensors file = {0};
    struct error error;
    assert_int_equal(safetensors_open(&file, path, &error), 0);
    for (int number = 0; number < 30; number++) {
        struct example example = {.n = 16, .m = 32};
        double expected[16];
        read_part(&file, number, "P", 16, 16, example.h);
        read_part(&file, number, "q", 16, 0, example.f);
        read_part(&file, number, "G", 32, 16, example.a);
        read_part(&file, number, "h", 32, 0, example.high);
        read_part(&file, number, "x", 16, 0, expected);
        for (int i = 0; i < example.m; i++) {
            example.low[i] = -INFINITY;
            example.weights[i] = INFINITY;
        }
        CLEANUP(qp_free_at_exit) struct qp *qp = open_example(&example, 0);
        assert_optimal(qp, &example, &(struct qp_warm){0});
        for (int j = 0; j < example.n; j++)
            assert_near(example.x[j], expected[j], 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_problems_meet_the_optimality_conditions),
        cmocka_unit_test(test_infeasible_problems_are_named_and_spoil_nothing),
        cmocka_unit_test(test_the_units_of_rows_and_cost_do_not_matter),
        cmocka_unit_test(test_soft_rows_give_way),
        cmocka_unit_test(test_an_answer_depends_only_on_the_problem_and_the_warm_start),
        cmocka_unit_test(test_a_capped_solve_says_so_and_the_next_carries_on),
        cmocka_unit_test(test_what_is_not_finite_is_refused),
        cmocka_unit_test(test_walking_problems_match_their_references),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
