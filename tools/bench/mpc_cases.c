#include "tools/bench/mpc_cases.h"

#include <limits.h>

#include "lib/base/random.h"
#include "lib/math/riccati.h"

#define EPISODES 20
#define EPISODE_STEPS 150
#define PERIOD 0.1

double *mpc_case_array(struct mpc_case *loop, int count)
{
    double *values = calloc(count, sizeof *values);
    if (!values || loop->array_count == LENGTH(loop->arrays))
        abort();
    return loop->arrays[loop->array_count++] = values;
}

void mpc_case_close(struct mpc_case *loop)
{
    while (loop->array_count > 0)
        free(loop->arrays[--loop->array_count]);
}

int mpc_case_tensor(struct mpc_case *loop, const struct safetensors *file, const char *name,
                    int rows, int columns, const double **values, struct error *error)
{
    const struct tensor *tensor;
    TRY(safetensors_require(file, name, columns ? 2 : 1, (int64_t[]){rows, columns}, &tensor,
                            error));
    double *copy = mpc_case_array(loop, (int)tensor_count(tensor));
    for (int i = 0; i < tensor_count(tensor); i++)
        copy[i] = tensor_at(tensor, i);
    *values = copy;
    return 0;
}

/* Bounds no state yet. */
static double *add_bounds(struct mpc_case *loop)
{
    int n = loop->problem.states;
    double *bounds = mpc_case_array(loop, 2 * n);
    for (int i = 0; i < 2 * n; i++)
        bounds[i] = i < n ? -INFINITY : INFINITY;
    loop->problem.output_low = bounds;
    loop->problem.output_high = bounds + n;
    loop->problem.hard_outputs = true;
    return bounds;
}

static int read_bounds(struct mpc_case *loop, const struct safetensors *file, struct error *error)
{
    int n = loop->problem.states;
    double *bounds = add_bounds(loop);
    const struct tensor *indices;
    const struct tensor *limits;
    if (safetensors_require(file, "bounded_states", 1, (int64_t[]){ANY_SIZE}, &indices, error) < 0)
        return 0;
    TRY(safetensors_require(file, "x_max", 1, indices->shape, &limits, error));
    for (int i = 0; i < tensor_count(indices); i++) {
        int state = (int)clamp(tensor_at(indices, i), 0, n - 1);
        bounds[state] = -tensor_at(limits, i);
        bounds[n + state] = tensor_at(limits, i);
    }
    return 0;
}

int mpc_case_read(struct mpc_case *loop, const char *folder, const char *name, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/mpc/%s.safetensors", folder, name);
    CLEANUP(safetensors_close) struct safetensors file = {0};
    TRY(safetensors_open(&file, path, error));
    const struct tensor *b;
    const struct tensor *states;
    TRY(safetensors_require(&file, "B", 2, (int64_t[]){ANY_SIZE, ANY_SIZE}, &b, error));
    TRY(safetensors_require(&file, "states", 2, (int64_t[]){ANY_SIZE, ANY_SIZE}, &states, error));
    const char *horizon = safetensors_text(&file, "horizon");

    struct mpc_problem *problem = &loop->problem;
    int n = problem->states = problem->outputs = (int)b->shape[0];
    int m = problem->inputs = (int)b->shape[1];
    problem->horizon = horizon ? (int)strtol(horizon, NULL, 10) : 0;
    loop->steps = (int)states->shape[0];
    TRY(mpc_case_tensor(loop, &file, "A", n, n, &problem->a, error));
    TRY(mpc_case_tensor(loop, &file, "B", n, m, &problem->b, error));
    TRY(mpc_case_tensor(loop, &file, "Q", n, n, &problem->q, error));
    TRY(mpc_case_tensor(loop, &file, "R", m, m, &problem->r, error));
    TRY(mpc_case_tensor(loop, &file, "P", n, n, &problem->terminal, error));
    TRY(mpc_case_tensor(loop, &file, "u_min", m, 0, &problem->input_low, error));
    TRY(mpc_case_tensor(loop, &file, "u_max", m, 0, &problem->input_high, error));
    TRY(mpc_case_tensor(loop, &file, "states", loop->steps, n, &loop->states, error));
    TRY(mpc_case_tensor(loop, &file, "u0", loop->steps, m, &loop->inputs, error));
    return read_bounds(loop, &file, error);
}

/* The states are the positions, the speeds, then the lifted ones. */
static void build_chain(struct mpc_case *loop, int masses, struct random *random,
                        struct arena arena)
{
    struct mpc_problem *problem = &loop->problem;
    int n = problem->states;
    int m = problem->inputs;
    double *a = arena_take(&arena, n * n);
    double *b = arena_take(&arena, n * m);
    double *q = mpc_case_array(loop, n * n);
    double *r = mpc_case_array(loop, m * m);
    double *limits = mpc_case_array(loop, 2 * m);
    double *bounds = add_bounds(loop);
    for (int i = 0; i < masses; i++) {
        a[i * n + masses + i] = 1;
        a[(masses + i) * n + masses + i] = -0.1;
        for (int j = 0; j < masses; j++)
            a[(masses + i) * n + j] = i == j ? -2 : abs(i - j) == 1;
        q[i * n + i] = 10;
        q[(masses + i) * n + masses + i] = 1;
    }
    for (int i = 2 * masses; i < n; i++) {
        a[i * n + i] = -random_uniform(random, 1, 8);
        for (int j = 0; j < masses; j++) {
            a[i * n + j] = random_normal(random);
            a[(masses + j) * n + i] = 0.02 * random_normal(random);
        }
    }
    for (int i = 0; i < m; i++) {
        int mass = i * masses / m;
        b[(masses + mass) * m + i] = 1;
        r[i * m + i] = 0.1;
        limits[i] = -1;
        limits[m + i] = 1;
        bounds[mass] = -1;
        bounds[n + mass] = 1;
    }
    double *sampled = mpc_case_array(loop, n * (n + m));
    matrix_discretise(sampled, sampled + n * n, a, b, n, m, PERIOD, arena);
    problem->a = sampled;
    problem->b = sampled + n * n;
    problem->q = q;
    problem->r = r;
    problem->input_low = limits;
    problem->input_high = limits + m;
}

/* Returns whether every step was solved. Each step writes the next one's state. */
static bool run_episode(const struct mpc_problem *problem, struct mpc *mpc, double *state,
                        double *input)
{
    int n = problem->states;
    int m = problem->inputs;
    struct qp_warm warm = {0};
    for (int step = 0; step < EPISODE_STEPS; step++, state += n, input += m) {
        if (mpc_solve(mpc, &(struct mpc_now){.state = state}, &warm, input).outcome != QP_SOLVED)
            return false;
        for (int i = 0; i < n; i++)
            state[n + i] = dot(problem->a + i * n, state, n) + dot(problem->b + i * m, input, m);
    }
    return true;
}

int mpc_case_generate(struct mpc_case *loop, int masses, int inputs, int lifted, int horizon,
                      struct error *error)
{
    int n = 2 * masses + lifted;
    struct mpc_problem *problem = &loop->problem;
    *problem =
        (struct mpc_problem){.states = n, .inputs = inputs, .outputs = n, .horizon = horizon};
    struct random random = {1};
    CLEANUP(arena_close) struct arena arena = arena_new(n + inputs);
    if (!arena.next)
        return FAIL_MEMORY(error);
    build_chain(loop, masses, &random, arena);
    double *terminal = mpc_case_array(loop, n * (n + inputs));
    if (!riccati_solve(terminal + n * n, terminal, problem->a, problem->b, problem->q, problem->r,
                       n, inputs, arena))
        return FAIL(error, -EINVAL, "the chain cannot be stabilised");
    problem->terminal = terminal;

    CLEANUP(mpc_free_at_exit) struct mpc *mpc = NULL;
    TRY(mpc_new(problem, &mpc, error));
    loop->steps = EPISODES * EPISODE_STEPS;
    double *states = mpc_case_array(loop, (loop->steps + 1) * n);
    double *answers = mpc_case_array(loop, loop->steps * inputs);
    for (int step = 0, tries = 0; step < loop->steps; tries++) {
        if (tries == 100 * EPISODES)
            return FAIL(error, -EINVAL, "too few starts of the chain are feasible");
        for (int i = 0; i < n; i++)
            states[step * n + i] = i < 2 * masses ? random_uniform(&random, -1, 1) : 0;
        if (run_episode(problem, mpc, states + step * n, answers + step * inputs))
            step += EPISODE_STEPS;
    }
    loop->states = states;
    loop->inputs = answers;
    return 0;
}
