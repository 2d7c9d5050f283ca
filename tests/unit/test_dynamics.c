/* The integrators against closed forms, and the hash of a model. */
#include "lib/model/dynamics.h"
#include "tests/unit/support.h"

/* The greatest error after 2 s: a forced oscillator, and logistic growth. */
static double error_with(const char *method, double step)
{
    CLEANUP(rig_free_at_exit)
    struct rig *rig = rig_from("{rate: 1, model: {states: {x, v, p}, inputs: {u}, "
                               "integrator: {method: %s, step: %g}, "
                               "dynamics: {x: v, v: u - 4*x, p: p*(1 - p)}}}",
                               method, step);
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    double state[] = {1, 0, 0.1};
    dynamics_step(dynamics, state, &(double){2}, 2);
    return hypot(hypot(state[0] - 0.5 - 0.5 * cos(4), state[1] + sin(4)),
                 state[2] - 1 / (1 + 9 * exp(-2)));
}

static void rk4_is_of_fourth_order(void **context)
{
    (void)context;
    assert_near(error_with("rk4", 0.01), 0, 1e-8);
    assert_near(log2(error_with("rk4", 0.02) / error_with("rk4", 0.01)), 4, 0.05);
}

static void euler_is_of_first_order(void **context)
{
    (void)context;
    assert_near(error_with("euler", 0.001), 0, 5e-3);
    assert_near(log2(error_with("euler", 0.002) / error_with("euler", 0.001)), 1, 0.05);
}

/* Rates that are states, before and after their own; a quartic is exact under RK4. */
static void chains_integrate_in_any_order(void **context)
{
    (void)context;
    CLEANUP(rig_free_at_exit)
    struct rig *rig = rig_from("{rate: 1, model: {states: {b, a, d, c}, inputs: {u}, "
                               "integrator: {step: 1}, dynamics: {a: u, b: a, c: b, d: c}}}");
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    double state[4] = {0};
    dynamics_step(dynamics, state, &(double){24}, 1);
    const double expected[] = {12, 24, 1, 4};
    for (int i = 0; i < 4; i++)
        assert_near(state[i], expected[i], 1e-14);
}

static void the_default_step_suits_a_fast_mode(void **context)
{
    (void)context;
    CLEANUP(rig_free_at_exit)
    struct rig *rig =
        rig_from("{rate: 100, model: {states: {i}, inputs: {u}, dynamics: {i: 2000*(u - i)}}}");
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    double current = 0;
    dynamics_step(dynamics, &current, &(double){1}, 0.001);
    assert_near(current, 1 - exp(-2), 1e-5);
    dynamics_step(dynamics, &current, &(double){1}, 0.01);
    assert_near(current, 1, 1e-9);
}

static void a_saturated_state_stops_at_its_limit(void **context)
{
    (void)context;
    CLEANUP(rig_free_at_exit)
    struct rig *rig = rig_from("{rate: 100, model: {states: {x, v: {saturate: [-1, 1]}}, "
                               "inputs: {u}, dynamics: {x: v, v: u}}}");
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    double state[2] = {0};
    dynamics_step(dynamics, state, &(double){2}, 2);
    assert_near(state[1], 1, 0);
    assert_near(state[0], 0.25 + 1.5, 1e-9);
}

static void lanes_step_as_doubles_do(void **context)
{
    (void)context;
    for (int euler = 0; euler < 2; euler++) {
        CLEANUP(rig_free_at_exit)
        struct rig *rig =
            rig_from("{rate: 20, model: {parameters: {k: 9}, states: {w: {saturate: [-2, 2]}, a}, "
                     "inputs: {u}, disturbances: {d}, integrator: {method: %s}, "
                     "dynamics: {a: w, w: k*sin(a) + u*cos(a) + d}}}",
                     euler ? "euler" : "rk4");
        CLEANUP(dynamics_free_at_exit)
        struct dynamics *dynamics = dynamics_new(rig->model, &(double){7});
        CLEANUP(free_at_exit) struct lanes *slots = dynamics_lanes(dynamics);
        double cases[LANE_COUNT][4];
        for (int lane = 0; lane < LANE_COUNT; lane++)
            for (int i = 0; i < 4; i++)
                slots[i].lane[lane] = cases[lane][i] = 2 * sin(4 * lane + i);
        dynamics_step_lanes(rig->model, slots, 0.3);
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            dynamics_disturb(dynamics, &cases[lane][3]);
            dynamics_step(dynamics, cases[lane], &cases[lane][2], 0.3);
            for (int i = 0; i < 2; i++)
                assert_near(slots[i].lane[lane], cases[lane][i], 1e-12);
        }
    }
}

#define SIGNALS "states: {x, v}, inputs: {u}"
#define EQUATIONS "dynamics: {x: v, v: u/m - k*sin(x)*cos(x)}"
#define REFERENCE "parameters: {k: 2.5, m: 3}, " SIGNALS ", " EQUATIONS

static bool hashes_alike(const char *model)
{
    CLEANUP(rig_free_at_exit) struct rig *first = rig_from("{rate: 1, model: {%s}}", REFERENCE);
    CLEANUP(rig_free_at_exit) struct rig *second = rig_from("{rate: 50, model: {%s}}", model);
    return strcmp(first->model->hash, second->model->hash) == 0;
}

/* Artefacts store the hash: if this value changes, every one of them is refused. */
static void the_hash_is_pinned(void **context)
{
    (void)context;
    CLEANUP(rig_free_at_exit) struct rig *rig = rig_from("{rate: 1, model: {%s}}", REFERENCE);
    assert_string_equal(rig->model->hash,
                        "96aeac5a3184f32f66b1d9497d99103cf97eca3b04bb8e0177905c11a374bce4");
}

static void the_hash_ignores_layout(void **context)
{
    (void)context;
    assert_true(hashes_alike(EQUATIONS
                             ", inputs: {u: {unit: N}}, states: {v, x}, "
                             "parameters: {m: 3.0, spare: 1, k: {value: 25e-1, range: [2, 3]}}"));
    assert_true(hashes_alike("parameters: {k: 2.5, m: 3}, " SIGNALS
                             ", define: {c: cos(x), idle: v*v}, "
                             "dynamics: {v: (u / m) - c * (sin(x) * k), x: v}"));
}

static void the_hash_follows_the_equations(void **context)
{
    (void)context;
    assert_false(
        hashes_alike("parameters: {k: 2.5000000000000004, m: 3}, " SIGNALS ", " EQUATIONS));
    assert_false(hashes_alike("parameters: {k: 3, m: 2.5}, " SIGNALS ", " EQUATIONS));
    assert_false(hashes_alike("parameters: {k: 2.5, m: 3}, " SIGNALS
                              ", dynamics: {x: v, v: k*sin(x)*cos(x) - u/m}"));
    assert_false(hashes_alike("parameters: {k: 2.5, m: 3}, " SIGNALS
                              ", dynamics: {x: v, v: u/m - k*sin(x)*cos(v)}"));
    assert_false(hashes_alike("parameters: {k: 2.5, m: 3}, states: {x, v: {saturate: [-1, 1]}}, "
                              "inputs: {u}, " EQUATIONS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rk4_is_of_fourth_order),
        cmocka_unit_test(euler_is_of_first_order),
        cmocka_unit_test(chains_integrate_in_any_order),
        cmocka_unit_test(the_default_step_suits_a_fast_mode),
        cmocka_unit_test(a_saturated_state_stops_at_its_limit),
        cmocka_unit_test(lanes_step_as_doubles_do),
        cmocka_unit_test(the_hash_is_pinned),
        cmocka_unit_test(the_hash_ignores_layout),
        cmocka_unit_test(the_hash_follows_the_equations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
