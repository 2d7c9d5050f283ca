/* A fitted model's derivatives, matrices and artefact, against its own plain step. */
#include "lib/base/random.h"
#include "lib/koopman/koopman.h"
#include "lib/math/matrix.h"
#include "tests/unit/support.h"

#define STATES 2
#define INPUTS 2
#define HISTORY 10 /* three delays */
#define POINT (HISTORY + INPUTS)
#define LIFTED (HISTORY + 2)

static struct koopman *random_model(const char *first_term, double *point)
{
    struct koopman_signals signals = {STATES,
                                      INPUTS,
                                      {{"x", "m", false, -1, 1, 0},
                                       {"y", "", true, 2, 4, 3},
                                       {"u", "", false, 0, 1, 0},
                                       {"w", "", false, 0, 1, 0}},
                                      0.01,
                                      true};
    json_auto_t *terms = json_pack("[ss]", first_term, "sin(y.2)*w.1");
    struct koopman *model = NULL;
    struct error error;
    struct random random = {1};
    assert_int_equal(koopman_new(&signals, 3, terms, &model, &error), 0);
    for (int i = 0; i < (STATES + 2) * model->width; i++)
        model->weights[i] = random_uniform(&random, -1, 1);
    for (int i = 0; i < POINT; i++)
        point[i] = random_uniform(&random, -1, 1);
    return model;
}

static void the_history_is_newest_first(void **unused)
{
    (void)unused;
    double history[POINT];
    CLEANUP(koopman_free_at_exit) struct koopman *model = random_model("x^2", history);
    koopman_rest(model, (double[]){1, 2}, (double[]){3, 4}, history);
    koopman_push(model, (double[]){7, 8}, (double[]){5, 6}, history);
    const double expected[HISTORY] = {7, 8, 1, 2, 5, 6, 1, 2, 3, 4};
    assert_memory_equal(history, expected, sizeof expected);
    assert_true(koopman_turns(model, 0, 10) == 0 && koopman_turns(model, 1, -3) == -2 * M_PI);
}

static void derivatives_match_differences(void **unused)
{
    (void)unused;
    double point[POINT];
    CLEANUP(koopman_free_at_exit) struct koopman *model = random_model("u*cos(x)", point);
    double a[HISTORY * HISTORY];
    double b[HISTORY * INPUTS];
    double c[HISTORY];
    double next[HISTORY];
    double jacobian[STATES * POINT];
    double gradient[POINT];
    const double by_next[HISTORY] = {1, -2, 3, -4, 5, -6, 7, -8, 9, -10};
    koopman_linearise(model, point, point + HISTORY, a, b, c);
    koopman_step_jacobian(model, point, point + HISTORY, next, jacobian);
    koopman_adjoint(model, jacobian, by_next, gradient, gradient + HISTORY);
    for (int i = 0; i < HISTORY; i++)
        assert_true(fabs(dot(a + i * HISTORY, point, HISTORY) +
                         dot(b + i * INPUTS, point + HISTORY, INPUTS) + c[i] - next[i]) < 1e-12);
    for (int j = 0; j < POINT; j++) {
        double moved[POINT];
        copy_values(moved, point, POINT);
        moved[j] += 1e-7;
        koopman_step(model, moved, moved + HISTORY, moved);
        for (int i = 0; i < HISTORY; i++) {
            moved[i] = (moved[i] - next[i]) / 1e-7;
            double slope = j < HISTORY ? a[i * HISTORY + j] : b[i * INPUTS + j - HISTORY];
            assert_true(fabs(slope - moved[i]) < 1e-6);
        }
        assert_true(fabs(gradient[j] - dot(by_next, moved, HISTORY)) < 1e-5);
    }
}

static void a_saved_linear_model_has_the_same_step(void **unused)
{
    (void)unused;
    double point[POINT];
    CLEANUP(koopman_free_at_exit) struct koopman *model = random_model("x*y", point);
    CLEANUP(koopman_free_at_exit) struct koopman *loaded = NULL;
    struct error error;
    char path[] = "/tmp/ctrld-koopman-XXXXXX";
    CLEANUP(close_at_exit) int fd = mkstemp(path);
    assert_true(fd >= 0);
    model->linear = true;
    assert_int_equal(koopman_save(model, "by hand", path, &error), 0);
    assert_int_equal(koopman_load(path, &loaded, &error), 0);
    unlink(path);
    assert_true(loaded->linear && loaded->signals.under_dob && loaded->signals.all[1].periodic);

    double a[LIFTED * LIFTED];
    double b[LIFTED * INPUTS];
    double c[LIFTED];
    double lifted[LIFTED];
    double next[LIFTED];
    koopman_matrices(loaded, a, b, c);
    koopman_lift(loaded, point, lifted);
    copy_values(next, lifted, LIFTED);
    koopman_step_lifted(model, next, point + HISTORY);
    for (int i = 0; i < LIFTED; i++)
        assert_true(fabs(dot(a + i * LIFTED, lifted, LIFTED) +
                         dot(b + i * INPUTS, point + HISTORY, INPUTS) + c[i] - next[i]) < 1e-12);
    koopman_step(model, point, point + HISTORY, point);
    assert_memory_equal(point, next, HISTORY * sizeof *next);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_history_is_newest_first),
        cmocka_unit_test(derivatives_match_differences),
        cmocka_unit_test(a_saved_linear_model_has_the_same_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
