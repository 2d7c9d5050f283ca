/* `koopman`: model-predictive control on a model from `ctrlctl fit`, at the model's own rate.
 *
 * What the model fails to predict is filtered into an offset, which moves both the prediction and
 * the point of rest. So at rest the model is exact, and a setpoint is reached whatever the load. */
#include "lib/math/matrix.h"
#include "lib/solvers/mpc.h"
#include "plugins/controllers/koopman/predictor.h"

/* A bound counts as broken when the plan passes it by this share of the state's scale. */
#define BOUND_TOLERANCE 1e-2

struct controller {
    struct settings settings;
    struct predictor predictor;
    struct mpc *mpc; /* one of these two */
    struct conjugate *conjugate;
    double offset_share;    /* of an error that one step takes up */
    double bound_tolerance; /* in the units of the finest state with a bound */
    uint64_t layout;        /* differs between instances whose memories mean different things */
};

/* Signals are in the model's order, less `turns`. */
struct memory {
    uint64_t layout;
    int measured; /* how many of the history's samples were measured, one period apart */
    double turns[MAX_STATES];
    double history[KOOPMAN_MAX_HISTORY];
    double offset[MAX_ROWS];
    union {
        struct qp_warm warm;
        double plan[CONJUGATE_MAX_VARIABLES];
    };
};

/* Brings the setpoint of a periodic state within half a turn of the state, and both to the data.
 * A setpoint beyond a bound is taken to be at it. */
static void find_goal(const struct settings *settings, const double *state, const double *setpoint,
                      uint64_t targets, struct goal *goal, double *turns)
{
    const struct koopman *model = settings->model;
    goal->pinned = 0;
    for (int i = 0; i < model->signals.state_count; i++) {
        int index = settings->states[i];
        double wanted = setpoint[index];
        if (model->signals.all[i].periodic)
            wanted += 2 * M_PI * rint((state[index] - wanted) / (2 * M_PI));
        turns[i] = koopman_turns(model, i, wanted);
        goal->setpoint[i] = clamp(wanted - turns[i], settings->problem.state_low[i],
                                  settings->problem.state_high[i]);
        goal->pinned |= (targets >> index & 1) << i;
    }
}

static void destroy(void *instance)
{
    struct controller *controller = instance;
    if (!controller)
        return;
    mpc_free(controller->mpc);
    conjugate_free(controller->conjugate);
    predictor_close(&controller->predictor);
    koopman_free(controller->settings.model);
    free(controller);
}
DEFINE_CLEANUP(struct controller *, destroy)

static int open_qp(struct controller *controller, struct error *error)
{
    const struct predictor *predictor = &controller->predictor;
    const struct conjugate_problem *problem = &controller->settings.problem;
    int n = controller->settings.model->signals.state_count;
    int m = controller->settings.model->signals.input_count;
    int order = predictor->order;
    CLEANUP(free_at_exit) double *e = calloc(order * predictor->rows, sizeof *e);
    CLEANUP(free_at_exit) double *last = calloc(order * order, sizeof *last);
    double q[MAX_STATES * MAX_STATES] = {0};
    double r[MAX_INPUTS * MAX_INPUTS] = {0};
    if (!e || !last)
        return FAIL_MEMORY(error);
    for (int row = 0; row < predictor->rows; row++)
        e[predictor_entry(predictor, row) * predictor->rows + row] = 1;
    for (int i = 0; i < n; i++)
        q[i * n + i] = last[i * order + i] = problem->q[i];
    for (int i = 0; i < m; i++)
        r[i * m + i] = problem->r[i];
    const struct mpc_problem linear = {
        .states = order,
        .inputs = m,
        .outputs = n,
        .disturbances = predictor->rows,
        .horizon = problem->horizon,
        .a = predictor->a,
        .b = predictor->b,
        .offset = predictor->c,
        .e = e,
        .q = q,
        .r = r,
        .terminal = problem->terminal ? NULL : last,
        .input_low = problem->input_low,
        .input_high = problem->input_high,
        .rate = problem->rate,
        .output_low = problem->state_low,
        .output_high = problem->state_high,
        .tracking = true,
        .iteration_limit = problem->iteration_limit,
    };
    return mpc_new(&linear, &controller->mpc, error);
}

static int open_solver(struct controller *controller, const struct rig *rig, struct error *error)
{
    static const double no_offset[MAX_ROWS];
    const struct settings *settings = &controller->settings;
    struct predictor *predictor = &controller->predictor;
    struct goal goal;
    double turns[MAX_STATES];
    double state[MAX_STATES];
    double input[MAX_INPUTS];
    find_goal(settings, rig->setpoint, rig->setpoint, rig->targets, &goal, turns);
    TRY(predictor_open(predictor, settings, error));
    if (settings->solver == SOLVER_QP ? !predictor_fix(predictor, &goal)
                                      : !predictor_rest(predictor, &goal, no_offset, state, input))
        return FAIL_WITH(error, -EINVAL,
                         "fit on data about the setpoint, without the states that never rest",
                         "no input holds the fitted model at rest near the setpoint");
    if (settings->solver == SOLVER_QP)
        TRY(open_qp(controller, error));
    else
        TRY(conjugate_new(settings->model, &settings->problem, state, input, &controller->conjugate,
                          error));
    return 0;
}

/* The QP refuses a model that is too large or too ill-conditioned to condense. Unless it was asked
 * for, conjugate gradients then take its place. */
static int choose_solver(struct controller *controller, struct host *host)
{
    struct settings *settings = &controller->settings;
    int result = open_solver(controller, host->rig, &host->error);
    if (result != -EINVAL || settings->solver != SOLVER_QP || node_get(host->block, "solver"))
        return result;
    json_object_set_new(host->report, "not_qp", json_string(host->error.cause));
    host->error = (struct error){0};
    predictor_close(&controller->predictor);
    settings->solver = SOLVER_CG;
    return open_solver(controller, host->rig, &host->error);
}

static void derive_constants(struct controller *controller)
{
    const struct settings *settings = &controller->settings;
    const struct koopman *model = settings->model;
    controller->offset_share = -expm1(-settings->offset_bandwidth * model->signals.period);
    controller->bound_tolerance = INFINITY;
    for (int i = 0; i < model->signals.state_count; i++)
        if (isfinite(settings->problem.state_low[i]) || isfinite(settings->problem.state_high[i]))
            controller->bound_tolerance =
                lesser(controller->bound_tolerance, BOUND_TOLERANCE * signal_scale(model, i));

    /* Fowler, Noll and Vo's hash of the weights that predict the states. */
    const unsigned char *bytes = (const unsigned char *)model->weights;
    controller->layout = 1 + settings->solver + 2 * (controller->offset_share > 0);
    for (size_t i = 0; i < sizeof(double) * model->signals.state_count * model->width; i++)
        controller->layout = (controller->layout ^ bytes[i]) * 0x100000001b3;
}

static int create(const struct ctrld_host *public, void **instance, size_t *memory_size)
{
    struct host *host = host_of(public);
    CLEANUP(destroy_at_exit) struct controller *controller = calloc(1, sizeof *controller);
    if (!controller)
        return FAIL_MEMORY(&host->error);
    TRY(settings_read(&controller->settings, host));
    TRY(choose_solver(controller, host));
    derive_constants(controller);
    bool terminal = controller->mpc ? mpc_has_riccati_terminal(controller->mpc)
                                    : conjugate_has_terminal(controller->conjugate);
    json_object_update_new(host->report, settings_describe(&controller->settings));
    json_object_set_new(host->report, "terminal", json_boolean(terminal));
    *instance = TAKE(controller);
    *memory_size = sizeof(struct memory);
    return 0;
}

static void forget_plan(struct memory *memory)
{
    memset(memory->plan, 0, sizeof memory->plan);
}

/* Moves the history on by one period, and learns from how well the model foresaw it. */
static void advance(struct controller *controller, struct memory *memory, const double *state,
                    const double *input)
{
    struct predictor *predictor = &controller->predictor;
    const struct koopman *model = controller->settings.model;
    double expected[MAX_ROWS];
    predictor_step(predictor, memory->history, input, expected);
    koopman_push(model, state, input, memory->history);
    if (memory->measured < model->delays) {
        memory->measured++;
        return;
    }
    const double *lifted = predictor_lift(predictor, memory->history);
    for (int row = 0; row < predictor->rows; row++) {
        double miss = lifted[predictor_entry(predictor, row)] - expected[row];
        memory->offset[row] += controller->offset_share * (miss - memory->offset[row]);
    }
}

/* After any other time than one period, the history is sampled afresh along straight lines: from
 * the newest sample to `state` under `input`, and before that between its own samples. */
static void resample(const struct koopman *model, struct memory *memory, const double *state,
                     const double *input, double periods)
{
    int n = model->signals.state_count;
    double old[KOOPMAN_MAX_HISTORY];
    copy_values(old, memory->history, model->history_size);
    copy_values(memory->history, state, n);
    for (int lag = 1; lag < model->delays; lag++) {
        double age = lag - periods;
        int newer = age > 0 ? (int)lesser(age, model->delays - 2) : 0;
        for (int i = 0; i < n + model->signals.input_count; i++) {
            double from =
                i >= n && newer == 0 ? input[i - n] : old[koopman_column(model, i, newer)];
            if (age > 0)
                from += (age - newer) * (old[koopman_column(model, i, newer + 1)] - from);
            else if (i < n)
                from += -age / periods * (state[i] - from);
            memory->history[koopman_column(model, i, lag)] = from;
        }
    }
    memory->measured = 1;
}

static void observe(struct controller *controller, struct memory *memory,
                    const struct ctrld_step *now, const double *turns)
{
    const struct settings *settings = &controller->settings;
    const struct koopman *model = settings->model;
    double state[MAX_STATES];
    double input[MAX_INPUTS];
    for (int i = 0; i < model->signals.state_count; i++) {
        state[i] = now->state[settings->states[i]] - turns[i];
        for (int lag = 0; turns[i] != memory->turns[i] && lag < model->delays; lag++)
            memory->history[koopman_column(model, i, lag)] += memory->turns[i] - turns[i];
    }
    const double *received = model->signals.under_dob ? now->mean_request : now->mean_applied;
    for (int i = 0; i < model->signals.input_count; i++)
        input[i] = received[settings->inputs[i]];

    double periods = now->dt / model->signals.period;
    if (now->flags & CTRLD_FIRST || memory->layout != controller->layout) {
        memset(memory, 0, sizeof *memory);
        memory->layout = controller->layout;
        memory->measured = 1;
        koopman_rest(model, state, input, memory->history);
    } else if (fabs(periods - 1) <= 1e-5) {
        advance(controller, memory, state, input);
    } else {
        resample(model, memory, state, input, periods);
    }
    copy_values(memory->turns, turns, model->signals.state_count);
    if (now->flags & CTRLD_RETUNED)
        forget_plan(memory);
}

static enum ctrld_solve solve(struct controller *controller, struct memory *memory,
                              const struct goal *goal, const double *previous, double *input)
{
    struct predictor *predictor = &controller->predictor;
    double rest[MAX_STATES];
    double holding[MAX_INPUTS];
    bool rests = predictor_rest(predictor, goal, memory->offset, rest, holding);
    struct qp_result result;
    if (controller->mpc) {
        const struct mpc_now now = {predictor_lift(predictor, memory->history), previous, rest,
                                    holding, memory->offset};
        result = mpc_solve(controller->mpc, &now, &memory->warm, input);
    } else {
        const struct conjugate_now now = {memory->history, previous, rest, holding, memory->offset};
        result = conjugate_solve(controller->conjugate, &now, memory->plan, input);
    }
    if (result.outcome == QP_INVALID || !rests) {
        zero_values(memory->offset, predictor->rows);
        memory->measured = 0;
        return CTRLD_SOLVE_FAILED;
    }
    if (result.softened > controller->bound_tolerance)
        return CTRLD_SOLVE_RELAXED;
    return result.outcome == QP_SOLVED ? CTRLD_SOLVE_OPTIMAL : CTRLD_SOLVE_UNFINISHED;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *output)
{
    struct controller *controller = instance;
    const struct settings *settings = &controller->settings;
    const struct koopman_signals *signals = &settings->model->signals;
    struct goal goal;
    double turns[MAX_STATES];
    find_goal(settings, now->state, now->setpoint, now->targets, &goal, turns);
    observe(controller, memory, now, turns);

    double previous[MAX_INPUTS];
    double input[MAX_INPUTS];
    for (int i = 0; i < signals->input_count; i++) {
        int index = settings->inputs[i];
        previous[i] = now->applied[index] + (signals->under_dob ? now->disturbance[index] : 0);
    }
    *now->solve = solve(controller, memory, &goal, previous, input);

    /* A model of the raw plant already allows for all that the DOB would take off: add it back. */
    for (int i = 0; i < signals->input_count; i++) {
        int index = settings->inputs[i];
        output[index] = input[i] + (signals->under_dob ? 0 : now->disturbance[index]);
    }
    return 0;
}

static const struct ctrld_controller controller = {create, step, destroy};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "koopman", &controller, NULL};
