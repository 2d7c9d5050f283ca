#include "lib/safety/gate.h"

#include "lib/math/matrix.h"

#define RETRY_LATENCIES 10

void gate_store(const struct filter *filter, struct gate_state *gate,
                const struct certificate *certificate)
{
    memcpy(&gate->plan, certificate,
           certificate_size(certificate->steps, filter->states, filter->inputs));
    if (certificate->tick < gate->trusted_from)
        gate->plan.guarantee = GUARANTEE_HEURISTIC;
    gate->has_plan = true;
    gate->hint = certificate->hint;
    gate->step = 0;
}

bool gate_collect(const struct filter *filter, struct gate_state *gate, int64_t tick,
                  const struct certificate *offered, struct cause *refusal)
{
    if (!gate->awaiting || tick < gate->due)
        return false;
    /* It is now or never: from this tick on, the input is no longer what the request promised. */
    gate->awaiting = false;
    *refusal = (struct cause){REASON_NONE, 0, tick};
    if (!offered || offered->tick != gate->asked || tick > gate->due + filter->missed) {
        refusal->reason = REASON_CERTIFIER_LATE;
    } else if (offered->guarantee == GUARANTEE_OFF) {
        *refusal = offered->refusal;
        gate->hint = offered->hint;
    } else {
        gate_store(filter, gate, offered);
    }
    return true;
}

/* The plan's step at a tick, from 1; 0 in the box. */
static int64_t step_at(const struct filter *filter, const struct certificate *plan, int64_t tick)
{
    return tick < plan->end ? 0 : (tick - plan->end) / filter->divisor + 1;
}

static struct plan_step record_of(const struct filter *filter, const struct certificate *plan,
                                  int64_t step)
{
    int index = step > plan->steps ? plan->steps : (int)step - 1;
    return plan_step_of(plan, index, filter->states, filter->inputs);
}

struct cause gate_check(const struct filter *filter, const struct gate_state *gate, int64_t tick,
                        const double *state)
{
    const struct certificate *plan = &gate->plan;
    int64_t step = step_at(filter, plan, tick);
    if (step > plan->steps && !filter->terminal)
        return (struct cause){REASON_PLAN_ENDED, 0, tick};
    const struct interval *region = step == 0 ? plan->region : record_of(filter, plan, step).region;
    for (int i = 0; filter->estimate.known && i < filter->states; i++)
        if (!interval_meets(region[i], interval_around(state[i], filter->estimate.error[i])))
            return (struct cause){REASON_LEFT_TUBE, i, tick};
    return (struct cause){REASON_NONE, 0, tick};
}

/* Sets where the input goes in a step that began `late` seconds ago. */
static void begin_step(const struct filter *filter, struct gate_state *gate, double late,
                       const double *state, const double *applied)
{
    int n = filter->states;
    int size = n + filter->inputs;
    struct plan_step record = record_of(filter, &gate->plan, gate->step);
    bool terminal = gate->step > gate->plan.steps;
    const double *gain = terminal ? filter->terminal->gain : filter->tracking;
    double offset[MAX_POINT];
    for (int i = 0; i < size; i++)
        offset[i] = i < n ? state[i] - record.centre[i] - late * record.slope[i]
                          : applied[i - n] - record.centre[i];
    for (int i = 0; i < filter->inputs; i++) {
        double feedback = dot(gain + i * size, offset, size);
        if (terminal)
            feedback += late * dot(filter->terminal->late_gain + i * size, offset, size);
        /* While the assumptions hold, the certificate has proved that these limits never bind. */
        const struct signal *input = &filter->model->inputs[i];
        double reach = input->slew * filter->ramp * filter->tick;
        gate->from[i] = applied[i];
        gate->to[i] = clamp(clamp(record.input[i] - feedback, input->min, input->max),
                            applied[i] - reach, applied[i] + reach);
    }
}

static void follow_plan(const struct filter *filter, struct gate_state *gate, int64_t tick,
                        const double *state, const double *applied, double *input)
{
    int64_t step = step_at(filter, &gate->plan, tick);
    int phase = (int)((tick - gate->plan.end) % filter->divisor);
    if (step != gate->step) {
        gate->step = step;
        begin_step(filter, gate, phase * filter->tick, state, applied);
    }
    for (int i = 0; i < filter->inputs; i++) {
        bool ramping = isfinite(filter->model->inputs[i].slew) && phase + 1 < filter->ramp;
        input[i] = ramping
                       ? gate->from[i] + (gate->to[i] - gate->from[i]) * (phase + 1) / filter->ramp
                       : gate->to[i];
    }
}

bool gate_pass(const struct filter *filter, struct gate_state *gate, int64_t tick,
               const double *state, const double *applied, double *input)
{
    double allowed[MAX_INPUTS];
    bool in_box = gate->has_plan && tick < gate->plan.end;
    if (gate->has_plan && !in_box)
        follow_plan(filter, gate, tick, state, applied, allowed);
    else
        copy_values(allowed, input, filter->inputs);

    bool changed = false;
    for (int i = 0; i < filter->inputs; i++) {
        if (in_box)
            allowed[i] = clamp(allowed[i], gate->plan.box[i].low, gate->plan.box[i].high);
        if (gate->awaiting)
            allowed[i] = clamp(allowed[i], gate->promised[i].low, gate->promised[i].high);
        changed |= allowed[i] != input[i];
        input[i] = allowed[i];
    }
    return changed;
}

void history_hull(const struct history *history, int input_count, int64_t first, int64_t last,
                  struct interval *hull)
{
    for (int64_t tick = first; tick <= last; tick++) {
        const double *row = history->inputs + history_row(tick, input_count);
        for (int i = 0; i < input_count; i++)
            hull[i] = tick == first ? interval_point(row[i])
                                    : interval_hull(hull[i], interval_point(row[i]));
    }
}

/* What one input may do until the new box starts. A period's requests come at its first tick and
 * its boxes and steps start `latency` later, so none starts in between. */
static struct interval promise(const struct filter *filter, const struct gate_state *gate,
                               int input, double applied, double wanted, int64_t ticks_left)
{
    struct interval range = interval_point(wanted);
    if (gate->has_plan)
        range = gate->step == 0 ? gate->plan.box[input] : interval_point(gate->to[input]);
    range = interval_hull(range, interval_point(applied));
    double slew = filter->model->inputs[input].slew;
    if (ticks_left == 0)
        return interval_point(applied);
    return interval_common(interval_around(applied, slew * ticks_left * filter->tick * (1 + 1e-9)),
                           range);
}

/* A request is made at the first tick of a period. With no plan it is also made in between, for a
 * box that ends in step with the periods again. Returns the box's first tick, or -1. */
static int64_t schedule(const struct filter *filter, struct gate_state *gate, int64_t tick,
                        int64_t *end)
{
    int64_t period_start = tick - tick % filter->divisor;
    int64_t start = period_start + filter->latency;
    bool regular = tick >= gate->next_request && tick < start;
    gate->next_request = period_start + filter->divisor;
    *end = start + filter->divisor;
    if (gate->awaiting || !(regular || (!gate->has_plan && tick >= gate->next_retry)))
        return -1;
    gate->next_retry = tick + RETRY_LATENCIES * filter->latency;
    if (regular)
        return start;
    start = tick + filter->latency;
    while (*end - filter->latency < start || *end - start <= filter->delay + filter->missed)
        *end += filter->divisor;
    return start;
}

bool gate_request(const struct filter *filter, struct gate_state *gate, int64_t tick,
                  const double *state, const double *wanted, const struct history *history,
                  struct certify_request *request)
{
    int64_t start = schedule(filter, gate, tick, &request->end);
    if (start < 0)
        return false;

    int m = filter->inputs;
    const double *applied = history->inputs + history_row(tick, m);
    request->tick = gate->asked = tick;
    request->start = gate->due = start;
    request->hint = gate->hint;
    copy_values(request->state, state, filter->states);
    copy_values(request->wanted, wanted, m);
    history_hull(history, m, tick - filter->delay, tick, request->committed);
    for (int i = 0; i < m; i++) {
        gate->promised[i] = promise(filter, gate, i, applied[i], wanted[i], start - tick - 1);
        request->promised[i] = gate->promised[i];
        request->committed[i] = interval_hull(request->committed[i], gate->promised[i]);
    }
    gate->awaiting = true;
    return true;
}
