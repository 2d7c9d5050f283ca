/* The whole step of the `koopman` plugin, with each solver, while it takes the cart of
 * config/pole.yaml from -1 to 0 with a horizon of 50. Each step's time is its median over runs. */
#include "lib/koopman/koopman.h"
#include "lib/model/dynamics.h"
#include "lib/plugin/controller.h"
#include "tools/bench/bench.h"

#define STEPS 1500
#define RUNS 7
#define TARGET 100.0 /* us */

static const struct {
    const char *name;
    const char *sets[3];
} cases[] = {
    {"cg", {"controller.solver=cg"}},
    {"cg, no terminal cost", {"controller.solver=cg", "controller.terminal=false"}},
    {"cg, bounded", {"controller.solver=cg", "controller.bounds={v: [-0.2, 0.2]}"}},
    {"cg, slew", {"controller.solver=cg", "model.inputs.u.slew=0.02"}},
    {"qp", {"controller.solver=qp"}},
    {"qp, bounded", {"controller.solver=qp", "controller.bounds={v: [-0.2, 0.2]}"}},
    {"qp, slew", {"controller.solver=qp", "model.inputs.u.slew=0.02"}},
};

/* What a fit on that rig finds. */
static int save_model(const char *path, struct error *error)
{
    static const struct koopman_signals signals = {
        .state_count = 4,
        .input_count = 1,
        .period = 0.02,
        .all = {{"x", "", false, -5, 5, 0},
                {"v", "", false, -5, 5, 0},
                {"theta", "", true, -5, 5, 0},
                {"omega", "", false, -5, 5, 0},
                {"u", "", false, -1, 1, 0}},
    };
    static const double weights[4][8] = {
        {1, 0.02}, {0, 1, 0, 0, 2}, {0, 0, 1, 0.02}, {0, 0, 0, 1, 0, 0, 0.196 / 1.1, -2 / 1.1}};
    json_auto_t *terms = json_pack("[s, s]", "sin(theta)", "u*cos(theta)");
    CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
    TRY(koopman_new(&signals, 1, terms, &model, error));
    memcpy(model->weights, weights, sizeof weights);
    model->linear = false;
    return koopman_save(model, "bench_koopman", path, error);
}

/* Returns where the cart ends. */
static double run(const struct controller *controller, void *memory, struct dynamics *plant,
                  double times[STEPS][RUNS], int number)
{
    struct controller_call call = {.dt = 0.02, .flags = CTRLD_FIRST, .targets = 1, .state = {-1}};
    for (int step = 0; step < STEPS; step++) {
        struct controller_result result;
        int64_t start = bench_now();
        controller_run(controller, memory, &call, &result);
        times[step][number] = (double)(bench_now() - start) / 1000;
        dynamics_step(plant, call.state, result.input, call.dt);
        call.applied[0] = call.mean_applied[0] = result.input[0];
        call.flags = 0;
    }
    return call.state[0];
}

static int measure(const char *rig_path, const char *block, int index,
                   struct bench_summary *summary, struct error *error)
{
    const char *sets[] = {block, cases[index].sets[0], cases[index].sets[1]};
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(controller_free_at_exit) struct controller *controller = NULL;
    TRY(rig_load(rig_path, sets, sets[2] ? 3 : 2, &rig, error));
    TRY(controller_of_rig(rig, &controller, error));
    CLEANUP(free_at_exit) void *memory = controller_memory(controller);
    CLEANUP(dynamics_free_at_exit) struct dynamics *plant = dynamics_new(rig->model, NULL);
    if (!memory || !plant)
        return FAIL_MEMORY(error);
    static double times[STEPS][RUNS];
    static double medians[STEPS];
    for (int number = 0; number < RUNS; number++)
        if (!(fabs(run(controller, memory, plant, times, number)) < 0.01))
            return FAIL(error, -EDOM, "%s: the cart did not come home", cases[index].name);
    for (int step = 0; step < STEPS; step++)
        medians[step] = bench_summarize(times[step], RUNS).median;
    *summary = bench_summarize(medians, STEPS);
    bench_print_row(cases[index].name, *summary);
    return 0;
}

static int measure_all(const char *rig_path, const char *model_path, struct error *error)
{
    char block[256];
    snprintf(block, sizeof block,
             "controller={plugin: koopman, model: %s, horizon: 50, "
             "Q: {x: 1, v: 1, theta: 100, omega: 1}, R: {u: 100}}",
             model_path);
    TRY(save_model(model_path, error));
    struct bench_summary summaries[LENGTH(cases)];
    bench_print_heading("A step of the koopman plugin", "us");
    for (int i = 0; i < LENGTH(cases); i++)
        TRY(measure(rig_path, block, i, &summaries[i], error));
    return !bench_print_ratio("cg's p99 over 100 us, with or without a terminal cost",
                              greater(summaries[0].p99, summaries[1].p99) / TARGET, 1);
}

int main(int count, char **arguments)
{
    char path[] = "/tmp/ctrld-bench-XXXXXX";
    CLEANUP(close_at_exit) int file = count == 2 ? mkstemp(path) : -1;
    if (file < 0) {
        fputs("usage: bench_koopman pole.yaml, with a /tmp that it may write to\n", stderr);
        return 2;
    }
    struct error error = {0};
    int result = measure_all(arguments[1], path, &error);
    unlink(path);
    char text[ERROR_TEXT_SIZE];
    if (result < 0)
        fprintf(stderr, "%s\n", error_text(&error, text));
    return result != 0;
}
