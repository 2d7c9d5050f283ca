/* Planes, and the affine forms under them, enclose what the tape computes on doubles, and tightly.
 */
#include "tests/unit/support.h"

#include "lib/base/random.h"
#include "lib/math/matrix.h"
#include "lib/model/dynamics.h"
#include "lib/model/planes.h"

#define EXPRESSIONS (getenv("CTRLD_THOROUGH") ? 100000 : 3000)
#define POINTS 60
#define SYMBOLS 5 /* x, y, u, d, p */

#define RIG                                                                                        \
    "rate: 1000\n"                                                                                 \
    "model:\n"                                                                                     \
    "  parameters: {p: {value: 0.8, range: [0.7, 0.95]}}\n"                                        \
    "  states: {x: , y: }\n"                                                                       \
    "  inputs: {u: }\n"                                                                            \
    "  disturbances: {d: {bound: 0.1}}\n"                                                          \
    "  integrator: {step: 0.001}\n"                                                                \
    "  define: {e: \"%s\"}\n"                                                                      \
    "  dynamics: {x: e, y: \"%s\"}\n"

/* Each form's '#' is another expression. Only a variable makes a divisor, a root or a log. */
static void write_expression(FILE *text, struct random *random, int depth)
{
    static const char *const leaves[] = {"x", "y", "u", "x", "y", "u", "d", "p", "0.5", "3"};
    static const char *const forms[] = {
        "(#+#)",          "(#-#)",           "(#*#)",       "(#*#)",
        "(#/(x+#))",      "(#/p)",           "(-#)",        "(#)^2",
        "(#)^3",          "sin(#)",          "cos(#)",      "(sin(x)*cos(x))",
        "tan(#)",         "exp(#/9)",        "log(y+#)",    "sqrt(u+#)",
        "tanh(#)",        "abs(#)",          "min(#, #)",   "max(#, #)",
        "sign(#)",        "wrap(3*#)",       "atan2(#, #)", "(y+#)^1.5",
        "(2+x)^(#)",      "(#*sign(p-0.8))", "(#/(1+u^2))", "sqrt(abs(#))",
        "clamp(#, 0, p)",
    };
    if (depth == 0) {
        fputs(leaves[random_below(random, LENGTH(leaves))], text);
        return;
    }
    for (const char *c = forms[random_below(random, LENGTH(forms))]; *c; c++)
        if (*c == '#')
            write_expression(text, random, random_below(random, depth));
        else
            fputc(*c, text);
}

/* What the planes leave open along a direction, once the first symbols are known. */
static double leeway(const struct planes *planes, const double *direction)
{
    double sum = dot_bound(direction, planes->error, 2);
    for (int k = SYMBOLS; k < planes->symbol_count; k++)
        sum += fabs(direction[0] * planes_slopes(planes, 0)[k] +
                    direction[1] * planes_slopes(planes, 1)[k]) *
               planes->radius[k];
    return sum;
}

/* Half of the points are corners, where the planes are furthest off. The directions include the one
 * in which the two rates nearly cancel. */
static void check_points(const struct rig *rig, const struct planes *planes, struct random *random,
                         const char *expression)
{
    static const double directions[][2] = {{1, 0}, {0, 1}, {1, 1}, {2, 1}, {1, -1}};
    for (int k = 0; k < POINTS; k++) {
        double offset[SYMBOLS];
        double point[SYMBOLS];
        for (int i = 0; i < SYMBOLS; i++) {
            double share = random_uniform(random, -1, 1);
            offset[i] = planes->radius[i] * (k % 2 ? share : copysign(1 - 1e-9, share));
            point[i] = planes->middle[i] + offset[i];
        }
        CLEANUP(dynamics_free_at_exit)
        struct dynamics *dynamics = dynamics_new(rig->model, point + 4);
        double rate[2];
        double miss[2];
        dynamics_disturb(dynamics, point + 3);
        dynamics_rate(dynamics, point, point + 2, rate);
        for (int i = 0; i < 2; i++)
            miss[i] = rate[i] - planes->centre[i] - dot(planes_slopes(planes, i), offset, SYMBOLS);
        for (int i = 0; i < LENGTH(directions); i++)
            if (!(fabs(dot(directions[i], miss, 2)) <=
                  leeway(planes, directions[i]) + 1e-14 * matrix_largest(rate, 2)))
                fail_msg("%s misses by %g at (%g, %g, %g), not within %g", expression,
                         dot(directions[i], miss, 2), point[0], point[1], point[2],
                         leeway(planes, directions[i]));
    }
}

static void random_expressions_are_enclosed(void **unused)
{
    (void)unused;
    static const char *const partners[] = {"-2*e + x*u", "e/(3 + y) - u/(3 + y)", "e*p"};
    struct random random = {3};
    int bounded = 0;
    for (int i = 0; i < EXPRESSIONS; i++) {
        char expression[4096] = "";
        FILE *text = fmemopen(expression, sizeof expression - 1, "w");
        write_expression(text, &random, 1 + i % 4);
        fclose(text);
        CLEANUP(rig_free_at_exit) struct rig *rig = rig_from(RIG, expression, partners[i % 3]);
        struct interval box[3];
        double size = pow(10, random_uniform(&random, -3, 0.5));
        for (int j = 0; j < 3; j++)
            box[j] = interval_around(random_uniform(&random, -1, 2), size);
        for (int curved = 0; curved <= planes_can_curve(rig->model); curved++) {
            CLEANUP(planes_free_at_exit) struct planes *planes = planes_new(rig->model, curved);
            if (!planes_evaluate(planes, box, box + 2, i / 4 % 2))
                continue;
            bounded++;
            check_points(rig, planes, &random, expression);
        }
    }
    assert_true(bounded > EXPRESSIONS);
}

static double error_of(const char *expression, double radius, bool curved)
{
    CLEANUP(rig_free_at_exit) struct rig *rig = rig_from(RIG, expression, "0");
    CLEANUP(planes_free_at_exit) struct planes *planes = planes_new(rig->model, curved);
    struct interval box[] = {interval_around(0.6, radius), interval_around(1.3, radius),
                             interval_around(0.2, radius)};
    return planes_evaluate(planes, box, box + 2, false) ? leeway(planes, (const double[]){1, 0})
                                                        : NAN;
}

static double error_on_box(const char *expression, double radius)
{
    return error_of(expression, radius, false);
}

static void curvature_sees_terms_cancel(void **unused)
{
    (void)unused;
    const char *expression = "(x + y)*(x - y) - x^2 + y^2 + u";
    assert_true(error_of(expression, 0.1, false) > 0.01);
    assert_true(error_of(expression, 0.1, true) < 1e-8);
}

static void smooth_errors_are_of_second_order(void **unused)
{
    (void)unused;
    static const char *const expressions[] = {
        "x*y",    "x/y",     "x^2",     "sin(x)*u", "cos(x)",      "tan(x)",   "exp(x)",
        "log(x)", "sqrt(x)", "tanh(x)", "x^y",      "atan2(x, y)", "abs(x*y)", "wrap(9*x*y)",
    };
    for (int i = 0; i < LENGTH(expressions); i++)
        assert_near(error_on_box(expressions[i], 0.02) / error_on_box(expressions[i], 0.01), 4,
                    0.4);
}

static void what_is_undefined_is_unbounded(void **unused)
{
    (void)unused;
    static const char *const expressions[] = {"1/u", "log(u)", "sqrt(u)", "tan(y)", "u^0.3"};
    for (int i = 0; i < LENGTH(expressions); i++)
        assert_true(isnan(error_on_box(expressions[i], 0.3)));
    assert_near(error_on_box("sign(u)", 0.3), 1, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_expressions_are_enclosed),
        cmocka_unit_test(smooth_errors_are_of_second_order),
        cmocka_unit_test(curvature_sees_terms_cancel),
        cmocka_unit_test(what_is_undefined_is_unbounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
