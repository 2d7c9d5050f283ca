/* The MPC on closed loops, from the state to the first input, beside DAQP if that was found. Each
 * step's time is its median over repeats, in which the solvers take turns. */
#include "lib/base/limits.h"
#include "lib/math/scalar.h"
#include "tools/bench/bench.h"
#include "tools/bench/mpc_peer.h"

#define REPEATS 15

/* With the reference's input. DAQP keeps its default tolerance, which is looser, and so faster. */
#define AGREEMENT 1e-6
#define PEER_AGREEMENT 0.05

enum {
    OURS,
    PEER_KEPT,
    PEER_SHIFTED
};

#ifdef HAVE_DAQP
#define SOLVERS 3
#else
#define SOLVERS 1
#endif

struct contest {
    const struct mpc_case *loop;
    struct mpc *mpc;
    struct qp_warm warm;
    struct peer *peers[SOLVERS];
    double *times;  /* solvers x steps x repeats, ns */
    double *active; /* at each step */
};

static int solve(struct contest *contest, int solver, const double *state, double *input)
{
#ifdef HAVE_DAQP
    if (solver != OURS)
        return peer_solve(contest->peers[solver], state, input);
#endif
    (void)solver;
    struct qp_result result =
        mpc_solve(contest->mpc, &(struct mpc_now){.state = state}, &contest->warm, input);
    return result.outcome == QP_SOLVED ? result.active : -1;
}

static int run_loop(struct contest *contest, int solver, int repeat, struct error *error)
{
    const struct mpc_case *loop = contest->loop;
    int m = loop->problem.inputs;
    double clock_cost = bench_clock_cost();
    for (int step = 0; step < loop->steps; step++) {
        double input[MAX_INPUTS];
        double state[MPC_MAX_STATES];
        copy_values(state, loop->states + step * loop->problem.states, loop->problem.states);
        int64_t start = bench_now();
        int active = solve(contest, solver, state, input);
        double time = (double)(bench_now() - start) - clock_cost;
        contest->times[(solver * loop->steps + step) * REPEATS + repeat] = time;
        if (solver == OURS)
            contest->active[step] = active;
        for (int i = 0; i < m; i++)
            if (active < 0 || !(fabs(input[i] - loop->inputs[step * m + i]) <=
                                (solver == OURS ? AGREEMENT : PEER_AGREEMENT)))
                return FAIL(error, -EDOM, "solver %d gave %g, not %g, at step %d", solver,
                            active < 0 ? NAN : input[i], loop->inputs[step * m + i], step);
    }
    return 0;
}

/* The median is of the steps with an active constraint; the rest is of all steps. */
static struct bench_summary summarize(const struct contest *contest, int solver, double *medians)
{
    int steps = contest->loop->steps;
    double *constrained = medians + steps;
    int count = 0;
    for (int step = 0; step < steps; step++) {
        medians[step] =
            bench_summarize(contest->times + (solver * steps + step) * REPEATS, REPEATS).median;
        if (contest->active[step] > 0)
            constrained[count++] = medians[step];
    }
    struct bench_summary summary = bench_summarize(medians, steps);
    summary.median = count ? bench_summarize(constrained, count).median : NAN;
    return summary;
}

/* Returns whether the targets are met. */
static bool report(const struct contest *contest, const char *name, double *scratch)
{
    static const char *const names[] = {"ctrld", "DAQP, active set kept", "DAQP, shifted"};
    struct bench_summary best = {INFINITY, INFINITY, INFINITY};
    struct bench_summary ours = summarize(contest, OURS, scratch);
    bench_print_heading(name, "ns");
    bench_print_row(names[OURS], ours);
    for (int solver = PEER_KEPT; solver < SOLVERS; solver++) {
        struct bench_summary peer = summarize(contest, solver, scratch);
        bench_print_row(names[solver], peer);
        best = (struct bench_summary){lesser(best.median, peer.median), lesser(best.p99, peer.p99),
                                      lesser(best.worst, peer.worst)};
    }
    if (SOLVERS == 1)
        return true;
    bool met = bench_print_ratio("constrained median, to DAQP's", ours.median / best.median, 0.5);
    met &= bench_print_ratio("p99, to DAQP's", ours.p99 / best.p99, 0.5);
    met &= bench_print_ratio("worst step, to DAQP's", ours.worst / best.worst, 1);
    return met;
}

static int compare(struct mpc_case *loop, const char *name, bool *met, struct error *error)
{
    CLEANUP(mpc_free_at_exit) struct mpc *mpc = NULL;
    TRY(mpc_new(&loop->problem, &mpc, error));
    struct contest contest = {.loop = loop, .mpc = mpc};
#ifdef HAVE_DAQP
    CLEANUP(peer_free_at_exit) struct peer *kept = peer_new(&loop->problem, false);
    CLEANUP(peer_free_at_exit) struct peer *shifted = peer_new(&loop->problem, true);
    if (!kept || !shifted)
        return FAIL(error, -EDOM, "DAQP refused the problem");
    contest.peers[PEER_KEPT] = kept;
    contest.peers[PEER_SHIFTED] = shifted;
#endif
    contest.times = mpc_case_array(loop, SOLVERS * loop->steps * REPEATS);
    contest.active = mpc_case_array(loop, loop->steps);
    for (int repeat = 0; repeat < REPEATS; repeat++)
        for (int solver = 0; solver < SOLVERS; solver++)
            TRY(run_loop(&contest, solver, repeat, error));
    *met &= report(&contest, name, mpc_case_array(loop, 2 * loop->steps));
    return 0;
}

static int run(bool *met, struct error *error)
{
    static const char *const names[] = {"cartpole-input", "cartpole-wall", "quadrotor"};
    static const struct {
        const char *name;
        int masses, inputs, lifted, horizon;
    } chains[] = {
        {"12 states, 3 inputs, 30 steps", 6, 3, 0, 30},
        {"60 states, 1 input, 100 steps", 3, 1, 54, 100},
    };
    const char *folder = getenv("CTRLD_DATA");
    if (!folder)
        puts("CTRLD_DATA does not name the folder of outside data, so its loops are left out.");
    for (int i = 0; folder && i < LENGTH(names); i++) {
        CLEANUP(mpc_case_close) struct mpc_case loop = {0};
        TRY(mpc_case_read(&loop, folder, names[i], error));
        TRY(compare(&loop, names[i], met, error));
    }
    for (int i = 0; i < LENGTH(chains); i++) {
        CLEANUP(mpc_case_close) struct mpc_case loop = {0};
        TRY(mpc_case_generate(&loop, chains[i].masses, chains[i].inputs, chains[i].lifted,
                              chains[i].horizon, error));
        TRY(compare(&loop, chains[i].name, met, error));
    }
    return 0;
}

int main(void)
{
    if (SOLVERS == 1)
        puts("DAQP was not found, so there are no ratios. See the option daqp_prefix.");
    puts("Medians are of the steps with an active constraint.");
    bool met = true;
    struct error error;
    if (run(&met, &error) < 0) {
        fprintf(stderr, "%s\n", error_text(&error, (char[ERROR_TEXT_SIZE]){0}));
        return 2;
    }
    return met ? 0 : 1;
}
