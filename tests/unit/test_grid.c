/* Interpolation on a grid, at its seams and edges, and what a table does with NaN. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/learning/qtable.h"

static struct grid make_grid(void)
{
    struct grid grid = {
        .axis_count = 4,
        .axes = {{.kind = AXIS_LINE, .nodes = 2, .low = -0.1, .high = 0.7},
                 {.kind = AXIS_CIRCLE, .nodes = 7, .low = 1, .high = 1 + 2 * M_PI},
                 {.kind = AXIS_ARC, .nodes = 4, .low = 3, .high = 4},
                 {.kind = AXIS_LINE, .nodes = 5, .low = -3, .high = 30}},
    };
    grid_finish(&grid);
    return grid;
}

static void test_each_node_is_found_exactly(void **state)
{
    (void)state;
    struct grid grid = make_grid();
    assert_int_equal(grid.node_count, 2 * 7 * 4 * 5);
    for (int node = 0; node < grid.node_count; node++) {
        double point[GRID_MAX_AXES];
        int nodes[GRID_MAX_CORNERS];
        double weights[GRID_MAX_CORNERS];
        grid_node(&grid, node, point);
        point[1] += 2 * M_PI * (node % 5 - 2);
        point[2] -= 2 * M_PI * (node % 3);
        assert_false(grid_confine(&grid, point));
        struct cell cell = grid_locate(&grid, point);
        grid_corners(&grid, 4, &cell, nodes, weights);
        double share = 0;
        for (int k = 0; k < GRID_MAX_CORNERS; k++)
            share += nodes[k] == node ? weights[k] : 0;
        assert_true(fabs(share - 1) < 1e-6);
    }
}

static void test_any_state_gets_corners_whose_mean_it_is(void **state)
{
    (void)state;
    static const double wild[] = {NAN, INFINITY, -INFINITY, 1e300, -1e18, 5, -5};
    struct grid grid = make_grid();
    struct random random = {1};
    for (int round = 0; round < 20000; round++) {
        double point[GRID_MAX_AXES];
        int nodes[GRID_MAX_CORNERS];
        double weights[GRID_MAX_CORNERS];
        grid_draw(&grid, &random, point);
        if (round % 2)
            point[random_below(&random, 4)] = wild[random_below(&random, LENGTH(wild))];
        bool lost = !all_finite(point, 4);
        assert_true(grid_confine(&grid, point) >= lost);
        struct cell cell = grid_locate(&grid, point);
        grid_corners(&grid, 4, &cell, nodes, weights);
        double offset[GRID_MAX_AXES] = {0};
        for (int k = 0; k < GRID_MAX_CORNERS; k++) {
            double corner[GRID_MAX_AXES];
            assert_in_range(nodes[k], 0, grid.node_count - 1);
            assert_true(weights[k] >= -1e-12);
            grid_node(&grid, nodes[k], corner);
            for (int i = 0; i < 4; i++)
                offset[i] +=
                    weights[k] * (i == 1 ? wrap_angle(corner[i] - point[i]) : corner[i] - point[i]);
        }
        for (int i = 0; i < 4; i++)
            assert_true(fabs(offset[i]) < 1e-6);
    }
}

static void test_a_table_has_no_action_for_nan(void **state)
{
    (void)state;
    struct qtable table = {
        .grid = {.axis_count = 1, .axes = {{.nodes = 3, .low = 0, .high = 2}}},
        .action_count = 2,
        .values = (float[]){0, 1, 1, 1, 1, 0},
    };
    grid_finish(&table.grid);
    assert_int_equal(qtable_choose(&table, (double[]){-9}, NULL), 0);
    assert_int_equal(qtable_choose(&table, (double[]){1}, NULL), 0);
    assert_int_equal(qtable_choose(&table, (double[]){2}, NULL), 1);
    assert_int_equal(qtable_choose(&table, (double[]){1e300}, NULL), 1);
    assert_int_equal(qtable_choose(&table, (double[]){2}, (double[]){2}), 0);
    assert_int_equal(qtable_choose(&table, (double[]){NAN}, NULL), -1);
    assert_int_equal(qtable_choose(&table, (double[]){INFINITY}, NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_node_is_found_exactly),
        cmocka_unit_test(test_any_state_gets_corners_whose_mean_it_is),
        cmocka_unit_test(test_a_table_has_no_action_for_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
