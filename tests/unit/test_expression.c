/* Random expressions, whose values are worked out as their text is written, against every way of
 * running a tape. */
#include "lib/base/random.h"
#include "lib/model/dynamics.h"
#include "lib/model/tape_interval.h"
#include "tests/unit/support.h"

#define SAMPLES 1500
#define VARIABLES 4 /* x and y are states, u an input, k a parameter */
#define PARAMETER 0.75

enum binding {
    SUM,
    PRODUCT,
    SIGNED,
    POWER,
    ATOM,
};

struct writer {
    struct random random;
    const double *point;
    char text[4096];
    bool delicate; /* near a kink, a pole or the edge of a domain, or very large */
};

static void put(struct writer *writer, const char *text)
{
    size_t used = strlen(writer->text);
    snprintf(writer->text + used, sizeof writer->text - used, "%s%s", text,
             random_below(&writer->random, 4) ? "" : " ");
}

static double away_from_zero(struct writer *writer, double value)
{
    writer->delicate |= !(fabs(value) > 0.05);
    return value;
}

static double write_any(struct writer *writer, enum binding least, int depth);

static double write_leaf(struct writer *writer)
{
    static const char *const texts[] = {"x", "y",  "u",  "k",     "0", "1",
                                        "2", ".5", "3.", "15e-1", "pi"};
    static const double constants[] = {0, 1, 2, 0.5, 3, 1.5, M_PI};
    int choice =
        random_below(&writer->random, random_below(&writer->random, 2) ? 3 : LENGTH(texts));
    put(writer, texts[choice]);
    return choice < VARIABLES ? writer->point[choice] : constants[choice - VARIABLES];
}

static double unary_value(struct writer *writer, int function, double a)
{
    double (*const plain[])(double) = {sin, cos, exp, tanh, tan, log, sqrt, fabs};
    if (function >= 4)
        away_from_zero(writer, function == 4 ? cos(a) : function == 9 ? cos(a / 2) : a);
    return function < LENGTH(plain) ? plain[function](a)
           : function == 8          ? copysign(1, a)
                                    : remainder(a, 2 * M_PI);
}

static double write_call(struct writer *writer, int depth)
{
    static const char *const names[] = {"sin", "cos",  "exp",  "tanh",  "tan", "log", "sqrt",
                                        "abs", "sign", "wrap", "atan2", "min", "max", "clamp"};
    int function = random_below(&writer->random, LENGTH(names));
    double values[3] = {0};
    put(writer, names[function]);
    for (int i = 0; i < (function < 10 ? 1 : function < 13 ? 2 : 3); i++) {
        put(writer, i ? "," : "(");
        values[i] = write_any(writer, SUM, depth);
    }
    put(writer, ")");
    if (function < 10)
        return unary_value(writer, function, values[0]);
    if (function == 10)
        return atan2(away_from_zero(writer, values[0]), values[1]);
    away_from_zero(writer, values[0] - values[1]);
    double larger = fmax(values[0], values[1]);
    if (function < 13)
        return function == 11 ? fmin(values[0], values[1]) : larger;
    away_from_zero(writer, larger - values[2]);
    return fmin(larger, values[2]);
}

static double write_power(struct writer *writer, int depth)
{
    static const char *const texts[] = {"-2", "-1", "0", "1", "2", "3", "4", "5"};
    double base = away_from_zero(writer, write_any(writer, ATOM, depth));
    put(writer, random_below(&writer->random, 4) ? "^" : "**");
    int whole = random_below(&writer->random, 2 * LENGTH(texts));
    if (whole < LENGTH(texts)) {
        put(writer, texts[whole]);
        return pow(base, whole - 2);
    }
    writer->delicate |= base < 0;
    return pow(base, write_any(writer, SIGNED, depth));
}

/* Sums and products group from the left, so only their right operands must bind more tightly. */
static double write_chain(struct writer *writer, enum binding binding, int depth)
{
    double left = write_any(writer, binding, depth);
    bool inverse = random_below(&writer->random, 2);
    put(writer, binding == SUM ? (inverse ? "-" : "+") : (inverse ? "/" : "*"));
    double right = write_any(writer, binding + 1, depth);
    if (binding == SUM)
        return inverse ? left - right : left + right;
    return inverse ? left / away_from_zero(writer, right) : left * right;
}

/* Writes an expression with no more brackets than it needs, and returns its value. */
static double write_any(struct writer *writer, enum binding least, int depth)
{
    enum binding binding = depth == 0 ? ATOM : random_below(&writer->random, ATOM + 1);
    put(writer, binding < least ? "(" : "");
    double value;
    if (binding == ATOM) {
        value = depth == 0 ? write_leaf(writer) : write_call(writer, depth - 1);
    } else if (binding == POWER) {
        value = write_power(writer, depth - 1);
    } else if (binding == SIGNED) {
        put(writer, "-");
        value = -write_any(writer, SIGNED, depth - 1);
    } else {
        value = write_chain(writer, binding, depth - 1);
    }
    put(writer, binding < least ? ")" : "");
    writer->delicate |= !(fabs(value) < 30);
    return value;
}

struct sample {
    uint64_t seed;
    double point[VARIABLES];
    double value;
    struct writer writer;
    struct rig *rig;
    struct dynamics *dynamics;
};

static double write_at(struct writer *writer, uint64_t seed, const double *point)
{
    *writer = (struct writer){.random = {seed}, .point = point};
    return write_any(writer, SUM, 1 + (int)(seed % 4));
}

static void for_each_sample(void (*check)(const struct sample *sample))
{
    struct random random = {7};
    for (int count = 0; count < SAMPLES;) {
        struct sample sample = {.seed = random_bits(&random), .point[3] = PARAMETER};
        for (int i = 0; i < 3; i++)
            sample.point[i] = random_uniform(&random, -2, 3);
        sample.value = write_at(&sample.writer, sample.seed, sample.point);
        if (sample.writer.delicate)
            continue;
        sample.rig = rig_from("{rate: 1, model: {parameters: {k: {value: %g, range: [0.7, 0.8]}}, "
                              "states: {x, y}, inputs: {u}, integrator: {step: 1}, "
                              "dynamics: {x: '%s', y: x}}}",
                              PARAMETER, sample.writer.text);
        sample.dynamics = dynamics_new(sample.rig->model, NULL);
        check(&sample);
        dynamics_free(sample.dynamics);
        rig_free(sample.rig);
        count++;
    }
}

static void compare(const struct sample *sample, double actual, double expected, double tolerance)
{
    if (!(fabs(actual - expected) <= tolerance * (1 + fabs(expected))))
        fail_msg("%s at x=%.17g y=%.17g u=%.17g: %.17g, not %.17g", sample->writer.text,
                 sample->point[0], sample->point[1], sample->point[2], actual, expected);
}

static void check_value(const struct sample *sample)
{
    double rate[2];
    dynamics_rate(sample->dynamics, sample->point, sample->point + 2, rate);
    compare(sample, rate[0], sample->value, 1e-11);
}

static void check_slopes(const struct sample *sample)
{
    double a[4];
    double b[2];
    double b_alone[2];
    dynamics_linearise(sample->dynamics, sample->point, sample->point + 2, a, b, NULL);
    dynamics_linearise(sample->dynamics, sample->point, sample->point + 2, NULL, b_alone, NULL);
    compare(sample, b_alone[0], b[0], 1e-14);
    const double slopes[3] = {a[0], a[1], b[0]};
    for (int i = 0; i < 3; i++) {
        struct writer writer;
        double point[VARIABLES];
        copy_values(point, sample->point, VARIABLES);
        point[i] += 1e-6;
        double above = write_at(&writer, sample->seed, point);
        point[i] -= 2e-6;
        compare(sample, slopes[i], (above - write_at(&writer, sample->seed, point)) / 2e-6, 1e-5);
    }
}

static void check_lanes(const struct sample *sample)
{
    const struct tape *tape = sample->rig->model->dynamics;
    struct lanes *slots = dynamics_lanes(sample->dynamics);
    for (int i = 0; i < 3; i++)
        for (int lane = 0; lane < LANE_COUNT; lane++)
            slots[i].lane[lane] = sample->point[i] + 1e-7 * lane;
    lanes_run(tape, slots);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        double state[2] = {slots[0].lane[lane], slots[1].lane[lane]};
        double rate[2];
        dynamics_rate(sample->dynamics, state, &slots[2].lane[lane], rate);
        compare(sample, slots[tape->outputs[0]].lane[lane], rate[0], 1e-11);
    }
    free(slots);
}

static int known_enclosures;

/* Boxes from a hair's width to several turns, so that kinks and poles do fall inside. */
static void check_enclosure(const struct sample *sample, const struct tape *tape)
{
    const struct model *model = sample->rig->model;
    struct random random = {sample->seed};
    struct interval box[3];
    for (int i = 0; i < 3; i++)
        box[i] = interval_around(sample->point[i], pow(10, random_uniform(&random, -4, 1)));
    struct interval *ranges = interval_slots(model, tape);
    interval_evaluate(model, tape, ranges, box, box + 2);
    for (int trial = 0; trial < 20; trial++) {
        double *slots = model_slots(model, tape, &(double){random_uniform(&random, 0.7, 0.8)});
        for (int i = 0; i < 3; i++)
            slots[i] = trial < 8 ? (trial >> i & 1 ? box[i].low : box[i].high)
                                 : random_uniform(&random, box[i].low, box[i].high);
        tape_run(tape, tape->body, slots);
        for (int i = 0; i < tape->output_count; i++) {
            struct interval range = ranges[tape->outputs[i]];
            double value = slots[tape->outputs[i]];
            if (!isnan(range.low) && !interval_within(interval_point(value), range))
                fail_msg("%s: output %d is %.17g, outside [%.17g, %.17g]", sample->writer.text, i,
                         value, range.low, range.high);
        }
        free(slots);
    }
    known_enclosures += !isnan(ranges[tape->outputs[0]].low);
    free(ranges);
}

static void check_enclosures(const struct sample *sample)
{
    check_enclosure(sample, sample->rig->model->dynamics);
    check_enclosure(sample, sample->rig->model->jacobian);
}

static int periodic_count;

static void check_period(const struct sample *sample)
{
    const struct tape *tape = sample->rig->model->dynamics;
    if (!tape_is_periodic(tape, 1) || !tape_uses(tape, 1))
        return;
    double rate[2];
    double turned[2] = {sample->point[0], sample->point[1] + 2 * M_PI};
    dynamics_rate(sample->dynamics, turned, sample->point + 2, rate);
    compare(sample, rate[0], sample->value, 1e-9);
    periodic_count++;
}

static void values_follow_the_grammar(void **context)
{
    (void)context;
    for_each_sample(check_value);
}

static void jacobians_match_finite_differences(void **context)
{
    (void)context;
    for_each_sample(check_slopes);
}

static void lanes_match_doubles(void **context)
{
    (void)context;
    for_each_sample(check_lanes);
}

static void intervals_enclose_doubles(void **context)
{
    (void)context;
    for_each_sample(check_enclosures);
    assert_true(known_enclosures > 2 * SAMPLES * 3 / 4);
}

static void what_is_called_periodic_is(void **context)
{
    (void)context;
    for_each_sample(check_period);
    assert_true(periodic_count > 10);
}

static void periods_are_recognised(void **context)
{
    (void)context;
    static const struct {
        const char *text;
        bool periodic;
    } cases[] = {
        {"sin(x)*cos(x)^2", true}, {"cos(2*x - y + k)", true},
        {"tan(-x)", true},         {"abs(wrap(x - 1))", true},
        {"y + u", true},           {"x", false},
        {"sin(x/2)", false},       {"sin(k*x)", false},
        {"sin(x*y)", false},       {"sin(x^2)", false},
        {"sin(1.5*x)", false},     {"x*sin(x)", false},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        struct rig *rig = rig_from("{rate: 1, model: {parameters: {k: 2}, states: {x, y}, "
                                   "inputs: {u}, dynamics: {x: y, y: '%s'}}}",
                                   cases[i].text);
        if (tape_is_periodic(rig->model->dynamics, 0) != cases[i].periodic)
            fail_msg("%s", cases[i].text);
        rig_free(rig);
    }
}

/* Any text gives a term or an error with a cause; the sanitizers watch the rest. */
static void scrambled_text_is_handled(void **context)
{
    (void)context;
    static const char *const pieces[] = {"(",   ")",      "-",    "+",  "*",   "/", "^",
                                         ",",   " ",      "1",    ".",  "e",   "<", "=",
                                         "min", "clamp(", "sin(", "pi", "\xc3"};
    struct random random = {3};
    int accepted = 0;
    for (int i = 0; i < 30000; i++) {
        char text[128] = "";
        char *end = text;
        for (int count = random_below(&random, 10); count > 0; count--)
            end = stpcpy(end, pieces[random_below(&random, LENGTH(pieces))]);
        struct scope scope = {.graph = graph_new()};
        struct error error = {0};
        int term = -1;
        int result =
            (i % 2 ? expression_parse : expression_parse_inequality)(&scope, text, &term, &error);
        assert_true(result == 0 ? term >= 0 && term < scope.graph->count
                                : result == -EINVAL && error.cause[0]);
        accepted += result == 0;
        graph_free(scope.graph);
    }
    assert_true(accepted > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_follow_the_grammar),
        cmocka_unit_test(jacobians_match_finite_differences),
        cmocka_unit_test(lanes_match_doubles),
        cmocka_unit_test(intervals_enclose_doubles),
        cmocka_unit_test(what_is_called_periodic_is),
        cmocka_unit_test(periods_are_recognised),
        cmocka_unit_test(scrambled_text_is_handled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
