#include "plugins/controllers/koopman/settings.h"

#include "lib/config/fields.h"
#include "lib/control/equilibrium.h"
#include "plugins/controllers/koopman/bounds.h"

#define DEFAULT_HORIZON 50
#define MAX_ITERATIONS 100000
#define OFFSET_PERIODS 10 /* the default time constant of the offset's estimate */

/* The controller steers to a rest, so it cannot hold a speed if its model has the position too. */
static int check_drift(const struct rig *rig, uint64_t covered, const struct node *file,
                       struct error *error)
{
    const struct model *model = rig->model;
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(model, NULL);
    CLEANUP(arena_close) struct arena arena = arena_new(model->state_count + model->input_count);
    if (!dynamics || !arena.next)
        return FAIL_MEMORY(error);
    uint64_t unread = 0;
    for (int i = 0; i < model->state_count; i++)
        unread |= (uint64_t)!tape_uses(model->dynamics, i) << i;
    double state[MAX_STATES];
    double input[MAX_INPUTS] = {0};
    copy_values(state, rig->setpoint, model->state_count);
    uint64_t suspects = unread & covered & ~rig->targets;
    int drifting = equilibrium_find(dynamics, rig->targets, ~suspects, state, input, arena);
    if (drifting < 0)
        return 0;
    return REFUSE(error, file, "fit again without it in --states",
                  "the model has a state that the setpoint keeps moving: '%s' never rests",
                  model->states[drifting].name);
}

static int read_model(struct settings *settings, struct host *host)
{
    const struct rig *rig = host->rig;
    struct error *error = &host->error;
    const struct node *file;
    CLEANUP(free_at_exit) char *path = NULL;
    TRY(field_require(host->block, "model", "FILE.safetensors", &file, error));
    TRY(field_path(file, &path, error));
    if (koopman_load(path, &settings->model, error) < 0) {
        if (access(path, F_OK) < 0)
            error_remedy(error, "make it with 'ctrlctl fit LOG... -o %s'", path);
        return node_blame(file, error);
    }
    struct koopman_signals *signals = &settings->model->signals;
    if (koopman_bind(settings->model, rig->model, settings->states, settings->inputs, error) < 0)
        return node_blame(file, error);
    if (signals->under_dob && field_is_off(rig_block(rig, "dob")))
        return REFUSE(error, file, "turn the DOB on, or fit again on the applied inputs",
                      "the model describes the plant under a DOB, and this rig has none");
    uint64_t covered = 0;
    for (int i = 0; i < signals->state_count; i++) {
        covered |= (uint64_t)1 << settings->states[i];
        /* A CSV log does not say which states are angles. */
        signals->all[i].periodic = rig->model->states[settings->states[i]].periodic;
    }
    if (rig->targets && !(rig->targets & covered))
        return REFUSE(error, file, "fit again with them in --states",
                      "the model has none of the states that the setpoint names");
    TRY(check_drift(rig, covered, file, error));
    return host->public.require_period(&host->public, signals->period);
}

/* Sorts a {STATE: ...} mapping into the model's order. */
static int index_states(const struct settings *settings, const struct model *rig,
                        const struct node *map, const struct node **items, struct error *error)
{
    const struct node *all[MAX_STATES];
    TRY(model_index(rig, KIND_STATE, map, all, error));
    for (int i = 0; i < settings->model->signals.state_count; i++)
        items[i] = TAKE(all[settings->states[i]]);
    for (int i = 0; i < rig->state_count; i++)
        if (all[i])
            return REFUSE(error, all[i], "leave it out, or fit again with it in --states",
                          "the fitted model has no state '%s'", rig->states[i].name);
    return 0;
}

static int read_states(struct settings *settings, struct host *host)
{
    const struct model *rig = host->rig->model;
    struct error *error = &host->error;
    struct conjugate_problem *problem = &settings->problem;
    const struct node *q = node_get(host->block, "Q");
    const struct node *bounds = node_get(host->block, "bounds");
    bool unbounded = bounds && field_is_off(bounds);
    const struct node *weights[MAX_STATES] = {0};
    const struct node *ranges[MAX_STATES] = {0};
    TRY(index_states(settings, rig, q, weights, error));
    TRY(index_states(settings, rig, unbounded ? NULL : bounds, ranges, error));
    bool weighted = false;
    for (int i = 0; i < settings->model->signals.state_count; i++) {
        problem->q[i] = q ? 0 : pow(signal_scale(settings->model, i), -2);
        TRY(field_number(rig, weights[i], NOT_NEGATIVE, &problem->q[i], error));
        weighted |= problem->q[i] > 0;

        double low = -INFINITY;
        double high = INFINITY;
        if (!unbounded)
            TRY(bounds_of_state(host->rig, settings->states[i],
                                settings->model->signals.all[i].mean, &low, &high, error));
        TRY(field_range(rig, ranges[i], &low, &high, error));
        double turns =
            isfinite(low + high) ? koopman_turns(settings->model, i, (low + high) / 2) : 0;
        problem->state_low[i] = low - turns;
        problem->state_high[i] = high - turns;
    }
    if (q && !weighted)
        return REFUSE(error, q, "give a state a weight above zero", "no state has any weight");
    return 0;
}

static int read_inputs(struct settings *settings, struct host *host)
{
    const struct model *rig = host->rig->model;
    const struct koopman_signals *signals = &settings->model->signals;
    struct conjugate_problem *problem = &settings->problem;
    const struct node *weights[MAX_INPUTS];
    TRY(model_index(rig, KIND_INPUT, node_get(host->block, "R"), weights, &host->error));
    for (int i = 0; i < signals->input_count; i++) {
        const struct signal *input = &rig->inputs[settings->inputs[i]];
        problem->r[i] = pow(signal_scale(settings->model, signals->state_count + i), -2);
        TRY(field_number(rig, weights[settings->inputs[i]], POSITIVE, &problem->r[i],
                         &host->error));
        problem->input_low[i] = input->min;
        problem->input_high[i] = input->max;
        problem->rate[i] = input->slew * signals->period;
    }
    return 0;
}

/* The longest horizon that the QP is sure to take. */
static int longest_horizon(const struct koopman *model)
{
    int m = model->signals.input_count;
    int by_variables = QP_MAX_VARIABLES / m;
    int by_rows = QP_MAX_ROWS / (2 * m + model->signals.state_count);
    return by_variables < by_rows ? by_variables : by_rows;
}

static int read_solver(struct settings *settings, const struct node *block, struct error *error)
{
    const struct koopman *model = settings->model;
    struct conjugate_problem *problem = &settings->problem;
    int solver = model->linear ? SOLVER_QP : SOLVER_CG;
    TRY(field_choice(node_get(block, "solver"), "qp cg", &solver, error));
    settings->solver = solver;
    problem->horizon = (int)lesser(DEFAULT_HORIZON, longest_horizon(model));
    problem->terminal = true;
    settings->offset_bandwidth = 1 / (OFFSET_PERIODS * model->signals.period);
    TRY(field_whole(node_get(block, "horizon"), 1, CONJUGATE_MAX_VARIABLES, &problem->horizon,
                    error));
    TRY(field_whole(node_get(block, "iterations"), 1, MAX_ITERATIONS, &problem->iteration_limit,
                    error));
    TRY(field_flag(node_get(block, "terminal"), &problem->terminal, error));
    return field_number(NULL, node_get(block, "offset_bandwidth"), NOT_NEGATIVE,
                        &settings->offset_bandwidth, error);
}

int settings_read(struct settings *settings, struct host *host)
{
    TRY(host_check_keys(host,
                        "model horizon Q R bounds terminal solver iterations offset_bandwidth"));
    TRY(read_model(settings, host));
    TRY(read_states(settings, host));
    TRY(read_inputs(settings, host));
    return read_solver(settings, host->block, &host->error);
}

static json_t *describe_edge(double edge)
{
    return isfinite(edge) ? json_real(edge) : json_null();
}

json_t *settings_describe(const struct settings *settings)
{
    const struct koopman_signals *signals = &settings->model->signals;
    const struct conjugate_problem *problem = &settings->problem;
    json_t *q = json_object();
    json_t *r = json_object();
    json_t *bounds = json_object();
    for (int i = 0; i < signals->state_count; i++) {
        json_object_set_new(q, signals->all[i].name, json_real(problem->q[i]));
        if (isfinite(problem->state_low[i]) || isfinite(problem->state_high[i]))
            json_object_set_new(bounds, signals->all[i].name,
                                json_pack("[o, o]", describe_edge(problem->state_low[i]),
                                          describe_edge(problem->state_high[i])));
    }
    for (int i = 0; i < signals->input_count; i++)
        json_object_set_new(r, signals->all[signals->state_count + i].name,
                            json_real(problem->r[i]));
    return json_pack("{s:s, s:i, s:o, s:o, s:o, s:f, s:s}", "solver",
                     settings->solver == SOLVER_QP ? "qp" : "cg", "horizon", problem->horizon, "Q",
                     q, "R", r, "bounds", bounds, "offset_bandwidth", settings->offset_bandwidth,
                     "describes", signals->under_dob ? "the plant under its DOB" : "the raw plant");
}
