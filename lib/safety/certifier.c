#include "lib/safety/certifier.h"

#include "lib/safety/terminal.h"

/* A wider box than the last is tried once in this many periods: failing costs a whole rollout. */
#define WIDENING_PERIODS 4
#define COSTLY_WIDENING_PERIODS 32 /* after a long plan */
#define BOX_STEPS 3                /* what a box costs, in steps */
#define NARROWEST (FILTER_LEVELS - 1)
#define HINT_REFUSED FILTER_LEVELS

struct certifier {
    const struct filter *filter;
    struct rollout rollout;
    double *fallback_slots;
    int terminal_hint;
    int steps_rolled; /* for this request */
    struct certificate *certificate;
};

struct certifier *certifier_new(const struct filter *filter)
{
    CLEANUP(certifier_free_at_exit) struct certifier *certifier = calloc(1, sizeof *certifier);
    if (!certifier || !rollout_open(&certifier->rollout, filter) ||
        !(certifier->fallback_slots = fallback_slots(filter->fallback)) ||
        !(certifier->certificate = calloc(1, filter_certificate_size(filter))))
        return NULL;
    certifier->filter = filter;
    return TAKE(certifier);
}

void certifier_free(struct certifier *certifier)
{
    if (!certifier)
        return;
    rollout_close(&certifier->rollout);
    free(certifier->fallback_slots);
    free(certifier->certificate);
    free(certifier);
}

/* An input with a slew limit cannot jump into its box, so the box holds wherever it may be by then,
 * and no more than it can reach from there. */
static void choose_box(const struct filter *filter, const struct certify_request *request,
                       const double *around, int level, struct interval *box)
{
    for (int i = 0; i < filter->inputs; i++) {
        const struct signal *input = &filter->model->inputs[i];
        struct interval start = request->promised[i];
        double reach = input->slew * (double)(request->end - request->start) * filter->tick;
        if (level == NARROWEST)
            reach *= 0.5;
        double low = greater(input->min, start.low - reach * (1 + 1e-9));
        double high = lesser(input->max, start.high + reach * (1 + 1e-9));
        double wanted = clamp(around[i], input->min, input->max);
        box[i] = (struct interval){clamp(wanted - filter->box[level][i], low, high),
                                   clamp(wanted + filter->box[level][i], low, high)};
        if (isfinite(input->slew))
            box[i] = interval_hull(box[i], start);
    }
}

/* From the request to the plan's first sample. The plant feels each input `delay` ticks late, and
 * after a stall it keeps the last one before the box for up to `missed` more. */
static bool roll_box(struct certifier *certifier, const struct certify_request *request)
{
    const struct filter *filter = certifier->filter;
    struct rollout *rollout = &certifier->rollout;
    struct tube *tube = &rollout->tube;
    const struct interval *box = certifier->certificate->box;
    int n = filter->states;
    rollout->enclosure.valid = rollout->swept_any = false;
    tube_reset(tube, n + filter->inputs);
    copy_values(tube->centre, request->state, n);
    for (int i = 0; i < n; i++)
        tube_add_axis(tube, i, filter->estimate.error[i]);

    struct interval either[MAX_INPUTS];
    for (int i = 0; i < filter->inputs; i++)
        either[i] = interval_hull(request->promised[i], box[i]);
    int before = (int)(request->start - request->tick) + filter->delay;
    int within = (int)(request->end - request->start) - filter->delay - filter->missed;
    if (!rollout_coast(rollout, request->committed, before, false) ||
        !rollout_coast(rollout, either, filter->missed, false) ||
        !rollout_coast(rollout, box, within, true))
        return false;

    for (int i = 0; i < filter->inputs; i++) {
        tube->centre[n + i] = interval_middle(box[i]);
        tube_add_axis(tube, n + i, interval_reach(box[i], tube->centre[n + i]));
    }
    memcpy(certifier->certificate->region, rollout->swept, n * sizeof *rollout->swept);
    return true;
}

/* The centre follows the fallback, kept far enough inside the limits for the feedback to fit.
 * Fills the most that each input can change. */
static bool steer(struct certifier *certifier, double *reference, double *change)
{
    const struct filter *filter = certifier->filter;
    struct tube *tube = &certifier->rollout.tube;
    int n = filter->states;
    int m = filter->inputs;
    fallback_apply(filter->fallback, certifier->fallback_slots, tube->centre, reference);
    for (int i = 0; i < m; i++) {
        const struct signal *input = &filter->model->inputs[i];
        double held = tube->centre[n + i];
        double feedback = tube->radius[n + m + i];
        double spread = tube_difference(tube, n + m + i, n + i);
        double room = input->slew * filter->ramp * filter->tick - spread;
        double low = greater(input->min + feedback, held - room);
        double high = lesser(input->max - feedback, held + room);
        if (!(low <= high && isfinite(reference[i] + feedback)))
            return rollout_refuse(&certifier->rollout, REASON_NO_AUTHORITY, i);
        tube->centre[n + m + i] = reference[i] = clamp(reference[i], low, high);
        change[i] = fabs(reference[i] - held) + spread;
    }
    return true;
}

/* One step of the plan. During the delay of the first, the plant still feels the box. */
static bool roll_step(struct certifier *certifier, int index)
{
    const struct filter *filter = certifier->filter;
    struct rollout *rollout = &certifier->rollout;
    int n = filter->states;
    int m = filter->inputs;
    struct plan_step step = plan_step_of(certifier->certificate, index, n, m);
    tube_reduce(&rollout->tube, rollout->most_generators, rollout->arena);
    copy_values(step.centre, rollout->tube.centre, n + m);
    copy_values(step.slope, rollout->enclosure.rate, n);

    /* The gate sees the estimate, and compares a late one with the centre moved along its slope. */
    double values[MAX_INPUTS];
    for (int i = 0; i < m; i++) {
        const double *gain = filter->tracking + i * (n + m);
        values[i] = dot_bound(gain, filter->estimate.error, n) +
                    filter->missed * filter->tick * rollout_rate_bound(rollout, gain, 0);
    }
    rollout_sample(rollout, filter->tracking, values);

    rollout->swept_any = false;
    if (!rollout_coast(rollout, index == 0 ? certifier->certificate->box : NULL, filter->delay,
                       false) ||
        !steer(certifier, step.input, values) || !rollout_move(rollout, values))
        return false;
    memcpy(step.region, rollout->swept, n * sizeof *step.region);
    return true;
}

/* If the tube lies in the terminal set, writes the step that its controller repeats. */
static bool arrive(struct certifier *certifier, int index)
{
    const struct filter *filter = certifier->filter;
    const struct terminal *terminal = filter->terminal;
    struct rollout *rollout = &certifier->rollout;
    int n = filter->states;
    int m = filter->inputs;
    struct plan_step step = plan_step_of(certifier->certificate, index, n, m);
    copy_values(step.centre, terminal->centre, n + m);
    for (int i = 0; i < n; i++)
        if (filter->constraints->turning >> i & 1)
            step.centre[i] +=
                2 * M_PI * rint((rollout->tube.centre[i] - step.centre[i]) / (2 * M_PI));
    if (!terminal_holds(terminal, &rollout->tube, step.centre, &certifier->terminal_hint))
        return false;

    struct interval inputs[MAX_INPUTS];
    terminal_box(filter, step.centre, terminal->reach, step.region, inputs);
    zero_values(step.slope, n);
    copy_values(step.input, terminal->centre + n, m);
    return rollout_admits(rollout, step.region, inputs);
}

static bool try_box(struct certifier *certifier, const struct certify_request *request,
                    const double *around, int level)
{
    const struct filter *filter = certifier->filter;
    struct certificate *certificate = certifier->certificate;
    certificate->hint.level = level;
    choose_box(filter, request, around, level, certificate->box);
    certificate->steps = 0;
    certifier->steps_rolled += BOX_STEPS;
    if (!roll_box(certifier, request))
        return false;
    /* The terminal set's proof takes the input as held during a delay, so the box cannot end in it.
     */
    while (certificate->steps < filter->steps) {
        certifier->steps_rolled++;
        if (!roll_step(certifier, certificate->steps++))
            return false;
        if (filter->terminal && arrive(certifier, certificate->steps))
            return true;
    }
    return !filter->terminal || rollout_refuse(&certifier->rollout, REASON_NO_ARRIVAL, 0);
}

/* Whether the tries so far have taken no more than this share of the horizon. */
static bool has_time(const struct certifier *certifier, double share)
{
    return certifier->steps_rolled <= share * certifier->filter->steps + BOX_STEPS;
}

/* Boxes around the wanted input: perhaps a wider one than the last, the same, then the narrowest.
 */
static bool try_wanted(struct certifier *certifier, const struct certify_request *request)
{
    const double *wanted = request->wanted;
    int last = request->hint.level < NARROWEST ? request->hint.level : NARROWEST;
    bool costly = 2 * request->hint.steps > certifier->filter->steps;
    int periods = costly ? COSTLY_WIDENING_PERIODS : WIDENING_PERIODS;
    bool widen = request->hint.level == last && last > 0 &&
                 request->tick / certifier->filter->divisor % periods == 1;
    if (widen && try_box(certifier, request, wanted, last - 1))
        return true;
    if (try_box(certifier, request, wanted, last))
        return true;
    return last < NARROWEST && (request->tick == request->start || has_time(certifier, 1)) &&
           try_box(certifier, request, wanted, NARROWEST);
}

/* The narrowest box, part of the way from the fallback's input to the wanted one. From period to
 * period that part feels its way to the most that is safe, down to the fallback's input itself. */
static bool try_compromise(struct certifier *certifier, const struct certify_request *request,
                           double *share)
{
    const struct filter *filter = certifier->filter;
    double safe[MAX_INPUTS];
    fallback_apply(filter->fallback, certifier->fallback_slots, request->state, safe);
    /* With no terminal set the stored plan runs out, so a new one is worth more time. */
    for (double retreat = 0.8; has_time(certifier, filter->terminal ? 0.6 : 1);
         retreat *= retreat) {
        double around[MAX_INPUTS] = {0};
        for (int i = 0; i < filter->inputs; i++) {
            around[i] = clamp(safe[i], filter->model->inputs[i].min, filter->model->inputs[i].max);
            around[i] += *share * (request->wanted[i] - around[i]);
        }
        if (try_box(certifier, request, around, NARROWEST)) {
            *share += lesser(0.05, (1 - *share) / 4);
            return true;
        }
        if (*share == 0)
            break;
        *share = greater(0, *share * retreat - 0.05);
    }
    return false;
}

const struct certificate *certify(struct certifier *certifier,
                                  const struct certify_request *request)
{
    struct certificate *certificate = certifier->certificate;
    certifier->steps_rolled = certifier->terminal_hint = 0;
    certificate->hint.share = request->hint.share;
    bool granted = try_wanted(certifier, request);
    if (!granted) {
        granted = request->tick < request->start &&
                  try_compromise(certifier, request, &certificate->hint.share);
        certificate->hint.level = HINT_REFUSED;
    }
    certificate->hint.steps = certifier->filter->terminal ? certificate->steps : 0;
    certificate->tick = request->tick;
    certificate->start = request->start;
    certificate->end = request->end;
    certificate->guarantee = granted ? filter_guarantee(certifier->filter) : GUARANTEE_OFF;
    certificate->refusal = granted ? (struct cause){0} : certifier->rollout.refusal;
    certificate->refusal.tick = request->tick;
    return certificate;
}

const struct certificate *certify_standing(struct certifier *certifier, const double *state,
                                           const double *applied, int level)
{
    const struct filter *filter = certifier->filter;
    struct certify_request request = {.end = filter->latency + filter->divisor,
                                      .hint.level = level};
    copy_values(request.state, state, filter->states);
    fallback_apply(filter->fallback, certifier->fallback_slots, state, request.wanted);
    for (int i = 0; i < filter->inputs; i++)
        request.committed[i] = request.promised[i] = interval_point(applied[i]);
    return certify(certifier, &request);
}
