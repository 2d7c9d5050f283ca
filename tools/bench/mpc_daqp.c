/* DAQP reduces a QP to a least-distance problem whose bounds are affine in the state. That map, and
 * the one to the first input, are found once by probing, so a step is one product (by the kernel
 * that ours uses) and DAQP's inner loop. Limits on inputs are its simple bounds. */
#include <daqp/api.h>
#include <daqp/utils.h>

#include "lib/math/matrix.h"
#include "lib/solvers/kernels.h"
#include "tools/bench/mpc_peer.h"

struct peer {
    struct mpc_case memory;
    const struct mpc_problem *problem;
    bool shift;
    int bounded; /* states */
    DAQPProblem qp;
    DAQPWorkspace work;
    int senses[QP_MAX_ROWS];

    double *gradient;                      /* f, on the state */
    double *free_response;                 /* the bounded states, on the state */
    const double *columns[MPC_MAX_STATES]; /* what each state takes from the scaled bounds */
    double *upper;                         /* those bounds at the origin */
    double *lower;
    double *change;
    double *feedback; /* the first input, on the state */
    double *recovery; /* and on the least-distance point */
};

static void subtract_from(double *values, double factor, const double *others, int count)
{
    for (int i = 0; i < count; i++)
        values[i] -= factor * others[i];
}

/* Takes z, the state as a matrix on (first state, inputs), through step `step`. */
static void predict(const struct mpc_problem *problem, int step, double *z, double *spare,
                    int width)
{
    int n = problem->states;
    int m = problem->inputs;
    matrix_multiply(spare, problem->a, z, n, n, width);
    copy_values(z, spare, n * width);
    for (int i = 0; i < n; i++)
        copy_values(z + i * width + n + step * m, problem->b + i * m, m);
}

static void condense(struct peer *peer)
{
    const struct mpc_problem *problem = peer->problem;
    DAQPProblem *qp = &peer->qp;
    int n = problem->states;
    int m = problem->inputs;
    int width = n + qp->n;
    double *z = mpc_case_array(&peer->memory, 2 * n * width);
    double *weighted = z + n * width;
    for (int i = 0; i < n; i++)
        z[i * width + i] = 1;
    for (int step = 0, row = 0; step < problem->horizon; step++) {
        predict(problem, step, z, weighted, width);
        matrix_multiply(weighted, step + 1 == problem->horizon ? problem->terminal : problem->q, z,
                        n, n, width);
        for (int i = 0; i < n; i++)
            for (int j = 0; j < qp->n; j++) {
                subtract_from(peer->gradient + j * n, -z[i * width + n + j], weighted + i * width,
                              n);
                subtract_from(qp->H + j * qp->n, -z[i * width + n + j], weighted + i * width + n,
                              qp->n);
            }
        for (int i = 0; i < m; i++) {
            subtract_from(qp->H + (step * m + i) * qp->n + step * m, -1, problem->r + i * m, m);
            peer->upper[step * m + i] = problem->input_high[i];
            peer->lower[step * m + i] = problem->input_low[i];
        }
        for (int i = 0; i < n; i++)
            if (isfinite(problem->output_high[i])) {
                copy_values(peer->free_response + (qp->n + row) * n, z + i * width, n);
                copy_values(qp->A + row * qp->n, z + i * width + n, qp->n);
                peer->upper[qp->n + row] = problem->output_high[i];
                peer->lower[qp->n + row++] = problem->output_low[i];
            }
    }
}

/* Poses the QP with bounds of zero, at the state that is one in `state`. */
static void pose_unit(struct peer *peer, int state)
{
    int n = peer->problem->states;
    for (int j = 0; j < peer->qp.n; j++)
        peer->qp.f[j] = peer->gradient[j * n + state];
    for (int i = 0; i < peer->qp.m; i++) {
        peer->qp.bupper[i] = -peer->free_response[i * n + state];
        peer->qp.blower[i] = peer->qp.bupper[i] - 1;
    }
    daqp_update_ldp(DAQP_UPDATE_v | DAQP_UPDATE_d, &peer->work, &peer->qp);
}

/* Writes, as column `column` of `map`, the first input at the point that is one in `unit`. */
static void probe_input(struct peer *peer, int unit, double *map, int column, int columns)
{
    for (int j = 0; j < peer->qp.n; j++)
        peer->work.u[j] = j == unit;
    ldp2qp_solution(&peer->work);
    for (int i = 0; i < peer->problem->inputs; i++)
        map[i * columns + column] = peer->work.x[i];
}

static void probe(struct peer *peer)
{
    int n = peer->problem->states;
    int width = round_up(peer->qp.m, QUAD);
    copy_values(peer->upper, peer->work.dupper, peer->qp.m);
    copy_values(peer->lower, peer->work.dlower, peer->qp.m);
    for (int j = 0; j < peer->qp.n; j++)
        probe_input(peer, j, peer->recovery, j, peer->qp.n);
    for (int i = 0; i < n; i++) {
        double *column = peer->change + (2 + i) * width;
        pose_unit(peer, i);
        subtract_from(column, 1, peer->work.dupper, peer->qp.m);
        peer->columns[i] = column;
        probe_input(peer, -1, peer->feedback, i, n);
    }
}

struct peer *peer_new(const struct mpc_problem *problem, bool shift)
{
    CLEANUP(peer_free_at_exit) struct peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;
    peer->problem = problem;
    peer->shift = shift;
    int n = problem->states;
    for (int i = 0; i < n; i++)
        peer->bounded += isfinite(problem->output_high[i]) != 0;
    int variables = problem->horizon * problem->inputs;
    int rows = variables + problem->horizon * peer->bounded;
    struct mpc_case *memory = &peer->memory;
    peer->qp = (DAQPProblem){.n = variables, .m = rows, .ms = variables, .sense = peer->senses};
    peer->qp.H = mpc_case_array(memory, variables * variables);
    peer->qp.f = mpc_case_array(memory, variables);
    peer->qp.A = mpc_case_array(memory, rows * variables);
    peer->qp.bupper = mpc_case_array(memory, rows);
    peer->qp.blower = mpc_case_array(memory, rows);
    peer->gradient = mpc_case_array(memory, variables * n);
    peer->free_response = mpc_case_array(memory, rows * n);
    peer->upper = mpc_case_array(memory, rows);
    peer->lower = mpc_case_array(memory, rows);
    peer->feedback = mpc_case_array(memory, problem->inputs * n);
    peer->recovery = mpc_case_array(memory, problem->inputs * variables);
    /* The change, a row of zeros, then the columns. */
    peer->change = aligned_values((2 + n) * round_up(rows, QUAD));

    condense(peer);
    copy_values(peer->qp.bupper, peer->upper, rows);
    copy_values(peer->qp.blower, peer->lower, rows);
    if (!peer->change || setup_daqp(&peer->qp, &peer->work, NULL) < 0)
        return NULL;
    probe(peer);
    return TAKE(peer);
}

void peer_free(struct peer *peer)
{
    if (!peer)
        return;
    free_daqp_workspace(&peer->work);
    free_daqp_ldp(&peer->work);
    free(peer->change);
    mpc_case_close(&peer->memory);
    free(peer);
}

static void shift_active_set(struct peer *peer)
{
    DAQPWorkspace *work = &peer->work;
    int rows[QP_MAX_VARIABLES + 1];
    int count = 0;
    for (int i = 0; i < work->n_active; i++) {
        int row = work->WS[i];
        bool simple = row < work->ms;
        int earlier = row - (simple ? peer->problem->inputs : peer->bounded);
        if (earlier >= (simple ? 0 : work->ms)) {
            peer->senses[count] = work->sense[row];
            rows[count++] = earlier;
        }
        work->sense[row] = 0;
    }
    reset_daqp_workspace(work);
    for (int i = 0; i < count; i++)
        work->sense[rows[i]] = peer->senses[i];
    if (count > 0)
        daqp_activate_constraints(work);
}

SIMD_KERNEL int peer_solve(struct peer *peer, const double *state, double *input)
{
    DAQPWorkspace *work = &peer->work;
    int n = peer->problem->states;
    int width = round_up(work->m, QUAD);
    subtract_rows(peer->change, peer->change + width, peer->columns, state, n, width);
#pragma omp simd
    for (int i = 0; i < work->m; i++) {
        work->dupper[i] = peer->upper[i] + peer->change[i];
        work->dlower[i] = peer->lower[i] + peer->change[i];
    }
    if (peer->shift && work->n_active > 0)
        shift_active_set(peer);
    work->reuse_ind = 0;
    if (daqp_ldp(work) != DAQP_EXIT_OPTIMAL)
        return -1;

    for (int i = 0; i < peer->problem->inputs; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int j = 0; j < work->n; j++)
            sum += peer->recovery[i * work->n + j] * work->u[j];
        input[i] = sum + dot(peer->feedback + i * n, state, n);
    }
    return work->n_active;
}
