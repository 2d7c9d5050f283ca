#include "lib/chain/excitation.h"

#include "lib/base/random.h"
#include "lib/config/fields.h"

#define LONGEST 1e9   /* s */
#define LARGEST 1e100 /* amplitude, so that no value overflows */

static int read_ticks(const struct rig *rig, const struct node *node, double least, int64_t *ticks,
                      struct error *error)
{
    double seconds = 0;
    TRY(field_number(rig->model, node, least * (1 - 1e-6), LONGEST, &seconds, error));
    if (node)
        *ticks = llrint(seconds * rig->rate);
    return 0;
}

static int read_amplitude(const struct model *model, const struct node *block, double *amplitude,
                          struct error *error)
{
    const struct node *node;
    TRY(field_require(block, "amplitude", "{INPUT: 0.1}", &node, error));
    if (node->kind == NODE_TEXT && model->input_count == 1)
        return field_number(model, node, 0, LARGEST, amplitude, error);
    return model_values(model, KIND_INPUT, node, 0, LARGEST, amplitude, error);
}

static int read_chirp(const struct rig *rig, const struct node *block, struct excitation *chirp,
                      struct error *error)
{
    const struct node *node;
    TRY(field_keys(block, "signal amplitude start duration from to sweep", error));
    TRY(field_require(block, "duration", "20", &node, error));
    TRY(field_require(block, "from", "0.1", &node, error));
    TRY(field_number(rig->model, node, 1 / LONGEST, rig->rate / 2, &chirp->from, error));
    TRY(field_require(block, "to", "10", &node, error));
    TRY(field_number(rig->model, node, 1 / LONGEST, rig->rate / 2, &chirp->to, error));
    chirp->from *= rig->period;
    chirp->to *= rig->period;
    return field_choice(node_get(block, "sweep"), "log linear", &chirp->linear, error);
}

static int read_random(const struct rig *rig, const struct node *block,
                       struct excitation *excitation, struct error *error)
{
    int seed = 0;
    TRY(field_keys(block, "signal amplitude start duration hold seed", error));
    TRY(field_whole(node_get(block, "seed"), 0, INT32_MAX, &seed, error));
    excitation->seed = seed;
    return read_ticks(rig, node_get(block, "hold"), rig->period, &excitation->hold, error);
}

int excitation_read(const struct rig *rig, const struct node *block, struct excitation *result,
                    struct error *error)
{
    if (field_is_off(block)) {
        *result = (struct excitation){0};
        return 0;
    }
    const struct node *signal;
    int choice = 0;
    TRY(field_keys(block, "signal amplitude start duration from to sweep hold seed", error));
    TRY(field_require(block, "signal", "chirp", &signal, error));
    TRY(field_choice(signal, "chirp prbs noise", &choice, error));
    struct excitation excitation = {.signal = EXCITATION_CHIRP + choice, .hold = 1};
    if (excitation.signal == EXCITATION_CHIRP)
        TRY(read_chirp(rig, block, &excitation, error));
    else
        TRY(read_random(rig, block, &excitation, error));
    TRY(read_amplitude(rig->model, block, excitation.amplitude, error));
    TRY(read_ticks(rig, node_get(block, "start"), 0, &excitation.delay, error));
    TRY(read_ticks(rig, node_get(block, "duration"), rig->period, &excitation.duration, error));
    *result = excitation;
    return 0;
}

json_t *excitation_describe(const struct rig *rig, const struct excitation *excitation)
{
    static const char *const names[] = {"off", "chirp", "prbs", "noise"};
    if (excitation->signal == EXCITATION_OFF)
        return NULL;
    json_t *report = json_pack(
        "{s:s, s:o, s:f, s:o*}", "signal", names[excitation->signal], "amplitude",
        model_describe(rig->model, KIND_INPUT, excitation->amplitude), "start",
        (double)excitation->delay / rig->rate, "duration",
        excitation->duration ? json_real((double)excitation->duration / rig->rate) : NULL);
    json_object_update_new(
        report,
        excitation->signal == EXCITATION_CHIRP
            ? json_pack("{s:f, s:f, s:s}", "from", excitation->from * rig->rate, "to",
                        excitation->to * rig->rate, "sweep", excitation->linear ? "linear" : "log")
            : json_pack("{s:f, s:I}", "hold", (double)excitation->hold / rig->rate, "seed",
                        (json_int_t)excitation->seed));
    return report;
}

/* The integral of the frequency over `time` ticks. */
static double chirp_cycles(const struct excitation *chirp, double time)
{
    double share = time / (double)chirp->duration;
    if (chirp->linear)
        return time * (chirp->from + (chirp->to - chirp->from) * share / 2);
    double growth = log(chirp->to / chirp->from) * share;
    return time * chirp->from * (growth == 0 ? 1 : expm1(growth) / growth);
}

/* A generator for one value of one input, unrelated to that of any other. */
static struct random random_at(const struct excitation *excitation, int input, int64_t index)
{
    struct random random = {excitation->seed * MAX_INPUTS + input};
    random.state = random_bits(&random) + index;
    random.state = random_bits(&random);
    return random;
}

double excitation_value(const struct excitation *excitation, int input, int64_t age)
{
    double amplitude = excitation->amplitude[input];
    int64_t time = age - excitation->delay;
    if (amplitude == 0 || time < 0 || excitation_is_over(excitation, age))
        return 0;
    if (excitation->signal == EXCITATION_CHIRP) {
        double cycles = chirp_cycles(excitation, (double)time);
        return amplitude * sin(2 * M_PI * (cycles - floor(cycles)));
    }
    struct random random = random_at(excitation, input, time / excitation->hold);
    if (excitation->signal == EXCITATION_PRBS)
        return random_below(&random, 2) ? amplitude : -amplitude;
    return amplitude * random_normal(&random);
}

bool excitation_is_sound(const struct excitation *excitation, int inputs)
{
    const int64_t longest = (int64_t)(LONGEST * MAX_RATE);
    bool timed = excitation->delay >= 0 && excitation->delay <= longest &&
                 excitation->duration >= 0 && excitation->duration <= longest;
    for (int i = 0; i < inputs; i++)
        if (!(fabs(excitation->amplitude[i]) <= LARGEST))
            return false;
    if (excitation->signal == EXCITATION_CHIRP)
        return timed && excitation->duration > 0 && excitation->from >= DBL_MIN &&
               excitation->from <= 1 && excitation->to >= DBL_MIN && excitation->to <= 1;
    return timed && excitation->hold > 0 &&
           (excitation->signal == EXCITATION_PRBS || excitation->signal == EXCITATION_NOISE);
}
