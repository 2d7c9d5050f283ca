/* `pid`: loops from states to inputs, summed on each input:
 *
 *     input = sum(kp error - kd rate) + integral + offset,    integral' = sum(ki error)
 *
 * The integral is kept in the input's unit, so a new ki changes only how it grows. The offset is
 * the jump that a start or new gains would cause; it runs out in `blend` seconds. */
#include "lib/config/fields.h"
#include "lib/plugin/host.h"

#define MAX_LOOPS 128
#define LOOP_KEYS "state input kp ki kd filter"
#define DEFAULT_BLEND 0.1 /* s */
#define BLEND_PERIODS 5   /* the default blend lasts at least so many */

struct loop {
    int state;
    int input;
    double kp;
    double ki;
    double kd;
    double filter; /* s: the time constant of the derivative's low-pass */
};

struct pid {
    const struct model *model;
    double blend;
    bool driven[MAX_INPUTS];
    bool integrates[MAX_INPUTS];
    int loop_count;
    struct loop loops[MAX_LOOPS];
};

/* Its size is the same for any settings, so that every retuning keeps it. */
struct memory {
    double measured[MAX_STATES];
    double output[MAX_INPUTS];
    double integral[MAX_INPUTS];
    double jump[MAX_INPUTS];
    double blended; /* s since the jump */
    struct derivative {
        int state; /* plus one; 0 while unused */
        double rate;
    } derivatives[MAX_LOOPS];
};

/* A signal named by `key`, or else by `name`, or else the only one of its kind. */
static int read_signal(const struct model *model, enum kind kind, const struct node *block,
                       const char *key, const char *name, struct error *error)
{
    const struct node *node = node_get(block, key);
    if (!node && !name && model_count(model, kind) == 1)
        return 0;
    if (!name)
        TRY(field_require(block, key, model->signals[model->first[kind]].name, &node, error));
    TRY(field_expect(node, NODE_TEXT, error));
    int index = model_find(model, kind, node ? node->text : name, error);
    return index < 0 ? node_blame(node ?: block, error) : index;
}

static int read_loop(struct pid *pid, struct host *host, const struct node *block, const char *name)
{
    const struct model *model = pid->model;
    struct error *error = &host->error;
    struct loop *loop = &pid->loops[pid->loop_count++];
    TRY(loop->state = read_signal(model, KIND_STATE, block, "state", name, error));
    TRY(loop->input = read_signal(model, KIND_INPUT, block, "input", NULL, error));
    if (!node_get(block, "kp") && !node_get(block, "ki") && !node_get(block, "kd"))
        return REFUSE(error, block, "give kp, ki or kd", "the loop on '%s' has no gain",
                      model->states[loop->state].name);
    TRY(field_number(model, node_get(block, "kp"), ANY_NUMBER, &loop->kp, error));
    TRY(field_number(model, node_get(block, "ki"), ANY_NUMBER, &loop->ki, error));
    TRY(field_number(model, node_get(block, "kd"), ANY_NUMBER, &loop->kd, error));
    /* A tenth of the derivative time, but never so long that it lags a fast plant. */
    double period = host->public.period;
    double tenth = loop->kp != 0 ? fabs(loop->kd / loop->kp) / 10 : INFINITY;
    loop->filter = clamp(tenth, period / 2, 10 * period);
    TRY(field_number(model, node_get(block, "filter"), NOT_NEGATIVE, &loop->filter, error));
    pid->driven[loop->input] = true;
    pid->integrates[loop->input] |= loop->ki != 0;
    return 0;
}

static int read_loops(struct pid *pid, struct host *host)
{
    struct error *error = &host->error;
    const struct node *loops = node_get(host->block, "loops");
    TRY(host_check_keys(host, loops ? "loops blend" : LOOP_KEYS " loops blend"));
    if (!loops)
        return read_loop(pid, host, host->block, NULL);
    if (loops->count < 1 || loops->count > MAX_LOOPS)
        return REFUSE(error, loops, "write {STATE: {kp: 1, ki: 0, kd: 0}, ...}",
                      "'loops' must hold 1 to %d loops", MAX_LOOPS);
    for (int i = 0; i < loops->count; i++) {
        const struct node *block = loops->items[i];
        TRY(field_keys(block, LOOP_KEYS, error));
        TRY(read_loop(pid, host, block, block->key));
    }
    return 0;
}

static void describe(const struct pid *pid, json_t *report)
{
    json_t *loops = json_array();
    for (const struct loop *loop = pid->loops; loop < pid->loops + pid->loop_count; loop++)
        json_array_append_new(loops,
                              json_pack("{s:s, s:s, s:f, s:f, s:f, s:f}", "state",
                                        pid->model->states[loop->state].name, "input",
                                        pid->model->inputs[loop->input].name, "kp", loop->kp, "ki",
                                        loop->ki, "kd", loop->kd, "filter", loop->filter));
    json_object_update_new(report, json_pack("{s:o, s:f}", "loops", loops, "blend", pid->blend));
}

static int create(const struct ctrld_host *public, void **instance, size_t *memory_size)
{
    struct host *host = host_of(public);
    CLEANUP(free_at_exit) struct pid *pid = calloc(1, sizeof *pid);
    if (!pid)
        return FAIL_MEMORY(&host->error);
    pid->model = host->rig->model;
    pid->blend = greater(DEFAULT_BLEND, BLEND_PERIODS * public->period);
    TRY(read_loops(pid, host));
    TRY(field_number(pid->model, node_get(host->block, "blend"), NOT_NEGATIVE, &pid->blend,
                     &host->error));
    describe(pid, host->report);
    *instance = TAKE(pid);
    *memory_size = sizeof(struct memory);
    return 0;
}

/* Sums the proportional and derivative terms, and the integral's growth, for each input. */
static void run_loops(const struct pid *pid, struct memory *memory, const struct ctrld_step *now,
                      double *direct, double *growth)
{
    const struct model *model = pid->model;
    for (int i = 0; i < model->input_count; i++) {
        direct[i] = pid->driven[i] ? 0 : model->inputs[i].stop_value;
        growth[i] = 0;
    }
    for (int i = 0; i < pid->loop_count; i++) {
        const struct loop *loop = &pid->loops[i];
        struct derivative *derivative = &memory->derivatives[i];
        double measured = now->state[loop->state];
        double error = model_difference(model, loop->state, now->setpoint[loop->state], measured);
        double slope = (measured - memory->measured[loop->state]) / now->dt;
        /* The low-pass is exact for a measurement that moves in a line between steps. */
        if (derivative->state == loop->state + 1 && loop->filter > 0)
            derivative->rate -= expm1(-now->dt / loop->filter) * (slope - derivative->rate);
        else
            *derivative = (struct derivative){loop->state + 1, slope};
        direct[loop->input] += loop->kp * error - loop->kd * derivative->rate;
        growth[loop->input] += loop->ki * error * now->dt;
    }
    copy_values(memory->measured, now->state, model->state_count);
}

/* Whether a limit or the filter kept the last output from going the way of `growth`. */
static bool is_blocked(const struct memory *memory, const struct ctrld_step *now, int input,
                       double growth)
{
    double shortfall = memory->output[input] - now->applied[input] - now->compensation[input];
    double rounding = 1e-12 * (fabs(now->applied[input]) + fabs(now->compensation[input]));
    return fabs(shortfall) > rounding ? shortfall * growth > 0 : now->flags & CTRLD_OVERRIDDEN;
}

/* Takes over from the input in effect. At a start the integral takes the part of it that the other
 * terms do not supply, and never more: a load is carried, and an error is not cancelled. */
static void take_over(const struct pid *pid, struct memory *memory, const struct ctrld_step *now,
                      const double *direct)
{
    bool first = now->flags & CTRLD_FIRST;
    for (int i = 0; i < pid->model->input_count; i++) {
        double present = now->applied[i] + now->compensation[i];
        if (!pid->integrates[i])
            memory->integral[i] = 0;
        else if (first)
            memory->integral[i] =
                clamp(present - direct[i], lesser(0, present), greater(0, present));
        bool smooth = !first || pid->integrates[i];
        memory->jump[i] = smooth ? present - direct[i] - memory->integral[i] : 0;
    }
    memory->blended = 0;
    for (int i = pid->loop_count; i < MAX_LOOPS; i++)
        memory->derivatives[i].state = 0;
}

static int step(void *instance, void *kept, const struct ctrld_step *now, double *input)
{
    const struct pid *pid = instance;
    struct memory *memory = kept;
    int m = pid->model->input_count;
    double direct[MAX_INPUTS];
    double growth[MAX_INPUTS];
    if (now->flags & CTRLD_FIRST)
        copy_values(memory->measured, now->state, pid->model->state_count);
    run_loops(pid, memory, now, direct, growth);
    for (int i = 0; i < m; i++)
        if (!(now->flags & CTRLD_FIRST) && !is_blocked(memory, now, i, growth[i]))
            memory->integral[i] += growth[i];
    memory->blended += now->dt;
    if (now->flags & (CTRLD_FIRST | CTRLD_RETUNED))
        take_over(pid, memory, now, direct);

    double share = memory->blended < pid->blend ? 1 - memory->blended / pid->blend : 0;
    for (int i = 0; i < m; i++)
        input[i] = memory->output[i] = direct[i] + memory->integral[i] + share * memory->jump[i];
    return 0;
}

static const struct ctrld_controller controller = {create, step, free};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "pid", &controller, NULL};
