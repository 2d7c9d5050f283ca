#include "lib/safety/invariant.h"

#include "lib/safety/terminal.h"

#define MAX_POWERS 20000
#define MAX_POWER_WORK 4e9
/* Neighbouring faces are merged, at the cost of this share of their bound. */
#define MERGE_LOSS 0.02
#define ROUNDING (1 - 1e-9)

/* The faces are those of the states, the inputs in force, the inputs' changes and the new inputs.
 */
static int count_faces(const struct filter *filter)
{
    return filter->states + 3 * filter->inputs;
}

bool prover_open(struct prover *prover, const struct filter *filter)
{
    int point = filter->states + filter->inputs;
    *prover = (struct prover){.filter = filter};
    copy_values(prover->centre, filter->fallback->regulator.state, filter->states);
    copy_values(prover->centre + filter->states, filter->fallback->regulator.input, filter->inputs);
    if (!rollout_open(&prover->rollout, filter))
        return false;
    prover->rollout.fixed = true;
    size_t columns = prover->rollout.tube.capacity + PROBE_COUNT + 1;
    prover->probes = calloc((size_t)point * PROBE_COUNT, sizeof(double));
    prover->step = calloc(point * columns, sizeof(double));
    prover->faces = calloc((size_t)count_faces(filter) * point, sizeof(double));
    prover->product = calloc(count_faces(filter) * columns, sizeof(double));
    return prover->probes && prover->step && prover->faces && prover->product;
}

void prover_close(struct prover *prover)
{
    rollout_close(&prover->rollout);
    free(prover->probes);
    free(prover->step);
    free(prover->faces);
    free(prover->product);
}

/* The most by which the gate's feedback can differ from -K z. From a sample that is `late`, it goes
 * back along the linear model: z - late J z, so that the late gain is -K J. What remains is the
 * uncertain part of the rate, and the rate's change in that short time. */
static double feedback_error(struct prover *prover, const double *gain, double *late_gain)
{
    const struct filter *filter = prover->filter;
    const struct enclosure *enclosure = &prover->rollout.enclosure;
    int n = filter->states;
    int point = n + filter->inputs;
    double late = filter->missed * filter->tick;
    double rate_at_rest = dot(gain, enclosure->rate, n);
    for (int j = 0; j < point; j++) {
        late_gain[j] = 0;
        for (int i = 0; i < n; i++)
            late_gain[j] -= gain[i] * planes_slopes(enclosure->planes, i)[j];
        rate_at_rest -= late_gain[j] * (prover->centre[j] - enclosure->planes->middle[j]);
    }
    return dot_bound(gain, filter->estimate.error, n) +
           late * (fabs(rate_at_rest) + rollout_rate_bound(&prover->rollout, gain, point) +
                   dot_bound(late_gain, filter->estimate.error, n) +
                   late / 2 * dot_bound(late_gain, enclosure->speed, n));
}

/* Rolls the identity through one step, which leaves F in its place and appends W. */
static bool roll_identity(struct prover *prover, const double *gain, const double *reach)
{
    const struct filter *filter = prover->filter;
    struct tube *tube = &prover->rollout.tube;
    int n = filter->states;
    int m = filter->inputs;
    int point = n + m;
    double errors[MAX_INPUTS];
    for (int i = 0; i < m; i++) {
        errors[i] = feedback_error(prover, gain + i * point, prover->late_gain + i * point);
        prover->inset[n + i] = errors[i] + 2e-9 * model_input_scale(filter->model, i);
        prover->inset[point + i] = prover->inset[n + i];
    }
    tube_reset(tube, point);
    copy_values(tube->centre, prover->centre, point);
    for (int i = 0; i < point; i++)
        tube_add_axis(tube, i, reach[i]);
    rollout_sample(&prover->rollout, gain, errors);
    copy_values(tube->centre + point, prover->centre + n, m);
    return rollout_coast(&prover->rollout, NULL, filter->delay, false) &&
           rollout_move(&prover->rollout, reach + point);
}

/* Fills `step`, `inset` and the faces for k = 0. False if the box itself is not safe. */
static bool prepare(struct prover *prover, const double *gain, const double *reach)
{
    const struct filter *filter = prover->filter;
    const struct tube *tube = &prover->rollout.tube;
    int n = filter->states;
    int m = filter->inputs;
    int point = n + m;
    struct interval states[MAX_STATES];
    struct interval inputs[MAX_INPUTS];
    terminal_box(filter, prover->centre, reach, states, inputs);
    if (!rollout_admits(&prover->rollout, states, inputs) ||
        !enclosure_linearise(&prover->rollout.enclosure, states, inputs) ||
        !roll_identity(prover, gain, reach))
        return false;
    for (int i = 0; i < n; i++)
        prover->inset[i] = enclosure_inset(&prover->rollout.enclosure, i,
                                           (filter->divisor + filter->missed) * filter->tick) +
                           1e-12 * fabs(prover->centre[i]);

    /* What the step does to the centre is one more generator. */
    prover->columns = tube->count + PROBE_COUNT + 1;
    for (int i = 0; i < point; i++) {
        double *row = prover->step + i * prover->columns;
        for (int j = 0; j < point; j++)
            row[j] = tube->row[i][j] / reach[j];
        copy_values(row + point, prover->probes + i * PROBE_COUNT, PROBE_COUNT);
        copy_values(row + point + PROBE_COUNT, tube->row[i] + point, tube->count - point);
        row[prover->columns - 1] = tube->centre[i] - prover->centre[i];
    }
    matrix_identity(prover->faces, point);
    for (int i = 0; i < m; i++)
        for (int j = 0; j < point; j++) {
            prover->faces[(point + i) * point + j] = gain[i * point + j] + (j == n + i);
            prover->faces[(point + m + i) * point + j] = gain[i * point + j];
        }
    return true;
}

/* The half-width that a face belongs to. */
static int owner(const struct filter *filter, int face)
{
    return face < filter->states + 2 * filter->inputs ? face : face - 2 * filter->inputs;
}

static bool is_held_input(const struct filter *filter, int face)
{
    return face >= filter->states && face < filter->states + filter->inputs;
}

/* Moves the faces on to the next k, and adds W's support along each to `used`. Leaves the faces'
 * products with the probes in `product`. False when that has taken too long. */
static bool next_power(struct prover *prover, int power, double *used)
{
    int point = prover->filter->states + prover->filter->inputs;
    int faces = count_faces(prover->filter);
    double work = (double)faces * point * prover->columns;
    matrix_multiply(prover->product, prover->faces, prover->step, faces, point, prover->columns);
    for (int face = 0; face < faces; face++) {
        const double *row = prover->product + face * prover->columns;
        copy_values(prover->faces + face * point, row, point);
        for (int j = point + PROBE_COUNT; j < prover->columns; j++)
            used[face] += fabs(row[j]);
    }
    prover->work += work + 40 * faces * PROBE_COUNT;
    return power < MAX_POWERS && power * work < MAX_POWER_WORK;
}

bool prover_survey(struct prover *prover, const double *gain, const double *reach, double *needed)
{
    const struct filter *filter = prover->filter;
    int point = filter->states + filter->inputs;
    double used[MAX_REACH + MAX_INPUTS] = {0};
    if (!prepare(prover, gain, reach))
        return false;
    for (int power = 0;; power++) {
        double left = 0;
        for (int i = 0; i < point; i++)
            left = greater(left, dot_bound(prover->faces + i * point, reach, point) / reach[i]);
        if (left < 0.01)
            break;
        if (!(left < 1e12) || !next_power(prover, power, used))
            return false;
    }
    for (int face = 0; face < count_faces(filter); face++)
        needed[owner(filter, face)] = used[face] + prover->inset[owner(filter, face)];
    return true;
}

struct face_list {
    double *rows; /* each is followed by its bound */
    int count;
};

static void face_list_close(struct face_list *list)
{
    free(list->rows);
}

/* Adds a face to the set. One that is nearly the last of its family only tightens that one, so the
 * set that is kept lies within the set that is proved. `last` is that face's row, or -1. */
static bool keep_face(struct face_list *list, int *last, double *floor, const double *face,
                      double bound, const double *box, int point)
{
    if (*last >= 0) {
        double *row = list->rows + *last * (point + 1);
        double merged = bound;
        for (int j = 0; j < point; j++)
            merged -= fabs(face[j] - row[j]) * box[j];
        if (merged >= *floor) {
            row[point] = lesser(row[point], merged * ROUNDING);
            return true;
        }
    }
    double *rows = reallocarray(list->rows, list->count + 1, (point + 1) * sizeof *rows);
    if (!rows)
        return false;
    list->rows = rows;
    *last = list->count++;
    *floor = bound * (1 - MERGE_LOSS);
    copy_values(rows + *last * (point + 1), face, point);
    rows[*last * (point + 1) + point] = bound * ROUNDING;
    return true;
}

double prover_prove(struct prover *prover, const double *gain, const double *reach,
                    struct terminal *terminal)
{
    const struct filter *filter = prover->filter;
    int point = filter->states + filter->inputs;
    int faces = count_faces(filter);
    if (!prepare(prover, gain, reach))
        return -INFINITY;
    double bounds[MAX_REACH + MAX_INPUTS];
    double used[MAX_REACH + MAX_INPUTS] = {0};
    double floors[MAX_REACH + MAX_INPUTS];
    int last[MAX_REACH + MAX_INPUTS];
    for (int face = 0; face < faces; face++) {
        int index = owner(filter, face);
        bounds[face] = reach[index] - (is_held_input(filter, face) ? 0 : prover->inset[index]);
        last[face] = -1;
    }

    CLEANUP(face_list_close) struct face_list list = {0};
    double crowding[PROBE_COUNT] = {0}; /* the inverse of the extent */
    for (int power = 0;; power++) {
        double left[MAX_REACH + MAX_INPUTS];
        bool closed = power > 0;
        for (int face = 0; face < faces; face++) {
            const double *row = prover->faces + face * point;
            left[face] = bounds[face] - used[face];
            if (!(left[face] > 0))
                return -INFINITY;
            /* After a step the input in force is the new input, whose faces are there already. */
            bool implied = power > 0 && (is_held_input(filter, face) ||
                                         dot_bound(row, bounds, point) <= left[face] * ROUNDING);
            closed &= implied;
            if (terminal && !implied &&
                !keep_face(&list, power > 1 ? &last[face] : &(int){-1}, &floors[face], row,
                           left[face], bounds, point))
                return -INFINITY;
        }
        if (closed)
            break;
        if (!next_power(prover, power, used))
            return -INFINITY;
        for (int face = 0; face < faces; face++) {
            const double *along = prover->product + face * prover->columns + point;
            double inverse = 1 / left[face];
            for (int j = 0; j < PROBE_COUNT; j++)
                crowding[j] = greater(crowding[j], fabs(along[j]) * inverse);
        }
    }
    if (terminal && !terminal_set_rows(terminal, list.rows, list.count, point))
        return -INFINITY;
    double size = 0;
    for (int j = 0; j < PROBE_COUNT; j++)
        size -= log(crowding[j]) / PROBE_COUNT;
    return size;
}
