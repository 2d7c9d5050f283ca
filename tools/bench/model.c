/* One step of a model's integrator: the tape, on doubles and on lanes, beside the same equations
 * written by hand. Usage: bench_model CARTPOLE.yaml QUADROTOR.yaml */
#include "lib/config/rig.h"
#include "lib/model/dynamics.h"
#include "tools/bench/bench.h"

#define STEPS 256 /* in one timing; each starts from the last, as in a simulation */
#define ROUNDS 2000
#define TARGET 3.0

typedef void rate_function(const double *parameters, const double *state, const double *input,
                           double *rate);
typedef void run_function(const double *parameters, double *state, const double *input, double h);

static inline void cartpole_rate(const double *parameters, const double *state, const double *input,
                                 double *rate)
{
    double pole = parameters[1];
    double length = parameters[2];
    double per_mass = 1 / (parameters[0] + pole);
    double sine;
    double cosine;
    sincos(state[2], &sine, &cosine);
    double a = (input[0] + pole * length * state[3] * state[3] * sine) * per_mass;
    double alpha = (parameters[3] * sine - a * cosine) /
                   (length * 4 / 3 - length * pole * per_mass * (cosine * cosine));
    rate[0] = state[1];
    rate[1] = a - pole * length * per_mass * cosine * alpha;
    rate[2] = state[3];
    rate[3] = alpha;
}

static inline void quadrotor_rate(const double *parameters, const double *state,
                                  const double *input, double *rate)
{
    const double *inertia = parameters + 3;
    const double *spin = state + 9;
    double sines[3];
    double cosines[3];
    for (int i = 0; i < 3; i++) {
        sincos(state[6 + i], &sines[i], &cosines[i]);
        rate[i] = state[3 + i];
    }
    double lift = input[0] * (1 / parameters[0]);
    double drag = parameters[2];
    rate[3] = lift * (cosines[0] * sines[1] * cosines[2] + sines[0] * sines[2]) - drag * state[3];
    rate[4] = lift * (cosines[0] * sines[1] * sines[2] - sines[0] * cosines[2]) - drag * state[4];
    rate[5] = lift * cosines[0] * cosines[1] - parameters[1] - drag * state[5];
    rate[8] = (spin[1] * sines[0] + spin[2] * cosines[0]) / cosines[1];
    rate[6] = spin[0] + rate[8] * sines[1];
    rate[7] = spin[1] * cosines[0] - spin[2] * sines[0];
    rate[9] = (input[1] + (inertia[1] - inertia[2]) * spin[1] * spin[2]) * (1 / inertia[0]);
    rate[10] = (input[2] + (inertia[2] - inertia[0]) * spin[2] * spin[0]) * (1 / inertia[1]);
    rate[11] = (input[3] + (inertia[0] - inertia[1]) * spin[0] * spin[1]) * (1 / inertia[2]);
}

/* Inlined, so that the compiler knows the equations and the size and hoists what is constant. */
static inline __attribute__((always_inline)) void
runge_kutta(rate_function *rate, int count, const double *restrict parameters,
            double *restrict state, const double *restrict input, double h)
{
    for (int step = 0; step < STEPS; step++) {
        double k[4][12];
        double point[12];
        rate(parameters, state, input, k[0]);
#pragma GCC unroll 3
        for (int stage = 1; stage < 4; stage++) {
#pragma GCC unroll 12
            for (int i = 0; i < count; i++)
                point[i] = state[i] + (stage < 3 ? h / 2 : h) * k[stage - 1][i];
            rate(parameters, point, input, k[stage]);
        }
#pragma GCC unroll 12
        for (int i = 0; i < count; i++)
            state[i] += h / 6 * (k[0][i] + 2 * (k[1][i] + k[2][i]) + k[3][i]);
    }
}

__attribute__((flatten)) static void run_cartpole(const double *parameters, double *state,
                                                  const double *input, double h)
{
    runge_kutta(cartpole_rate, 4, parameters, state, input, h);
}

__attribute__((flatten)) static void run_quadrotor(const double *parameters, double *state,
                                                   const double *input, double h)
{
    runge_kutta(quadrotor_rate, 12, parameters, state, input, h);
}

enum contender {
    BY_HAND,
    ON_DOUBLES,
    ON_LANES,
    CONTENDERS,
};

struct contest {
    const struct rig *rig;
    run_function *by_hand;
    struct dynamics *dynamics;
    struct lanes *lanes;
};

/* Returns the ns for one step of one case, and leaves the last state. */
static double time_steps(const struct contest *contest, enum contender contender, double *state)
{
    const struct model *model = contest->rig->model;
    double h = contest->rig->period;
    const double input[MAX_INPUTS] = {2, 0.001, -0.002, 0.001};
    double parameters[MAX_PARAMETERS] = {0};
    for (int i = 0; i < model->parameter_count; i++)
        parameters[i] = model->parameters[i].value;
    for (int i = 0; i < model->state_count; i++)
        state[i] = 0.1 + 0.02 * i;
    for (int i = 0; i < model->state_count + model->input_count; i++)
        for (int lane = 0; lane < LANE_COUNT; lane++)
            contest->lanes[i].lane[lane] =
                i < model->state_count ? state[i] : input[i - model->state_count];

    int64_t start = bench_now();
    if (contender == BY_HAND)
        contest->by_hand(parameters, state, input, h);
    for (int step = 0; contender == ON_DOUBLES && step < STEPS; step++)
        dynamics_step(contest->dynamics, state, input, h);
    for (int step = 0; contender == ON_LANES && step < STEPS; step++)
        dynamics_step_lanes(model, contest->lanes, h);
    double elapsed = (double)(bench_now() - start) / STEPS;

    for (int i = 0; contender == ON_LANES && i < model->state_count; i++)
        state[i] = contest->lanes[i].lane[LANE_COUNT - 1];
    return contender == ON_LANES ? elapsed / LANE_COUNT : elapsed;
}

/* The contenders take turns, so that all meet the same machine. */
static int compare(const struct contest *contest, struct error *error)
{
    static const char *const names[] = {"by hand in C", "tape", "tape on lanes, each case"};
    static double times[CONTENDERS][ROUNDS];
    double states[CONTENDERS][MAX_STATES] = {0};
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < CONTENDERS; i++)
            times[i][round] = time_steps(contest, i, states[i]);

    struct bench_summary summaries[CONTENDERS];
    bench_print_heading(contest->rig->name, "ns");
    for (int i = 0; i < CONTENDERS; i++) {
        for (int j = 0; j < contest->rig->model->state_count; j++)
            if (!(fabs(states[i][j] - states[BY_HAND][j]) < 1e-10))
                return FAIL(error, -EDOM, "'%s' ends in another state", names[i]);
        summaries[i] = bench_summarize(times[i], ROUNDS);
        bench_print_row(names[i], summaries[i]);
    }
    return bench_print_ratio("tape / by hand",
                             summaries[ON_DOUBLES].median / summaries[BY_HAND].median, TARGET);
}

/* Returns whether the target was met, or a negative errno. */
static int measure(const char *path, run_function *by_hand, struct error *error)
{
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    TRY(rig_load(path, NULL, 0, &rig, error));
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(rig->model, NULL);
    CLEANUP(free_at_exit) struct lanes *lanes = dynamics ? dynamics_lanes(dynamics) : NULL;
    if (!lanes)
        return FAIL_MEMORY(error);
    return compare(&(struct contest){rig, by_hand, dynamics, lanes}, error);
}

int main(int argc, char **argv)
{
    run_function *const by_hand[] = {run_cartpole, run_quadrotor};
    if (argc != 1 + LENGTH(by_hand)) {
        fputs("Usage: bench_model CARTPOLE.yaml QUADROTOR.yaml\n", stderr);
        return 2;
    }
    bool met = true;
    for (int i = 0; i < LENGTH(by_hand); i++) {
        struct error error;
        char text[ERROR_TEXT_SIZE];
        int result = measure(argv[1 + i], by_hand[i], &error);
        if (result < 0)
            fprintf(stderr, "%s\n", error_text(&error, text));
        met &= result > 0;
    }
    return !met;
}
