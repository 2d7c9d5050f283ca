/* What `ctrlctl check` prints of the filter's design. */
#include "lib/safety/scales.h"

static json_t *describe_gain(const struct filter *filter, const double *gain)
{
    const struct model *model = filter->model;
    json_t *rows = json_object();
    for (int i = 0; i < filter->inputs; i++) {
        const double *row = gain + i * (filter->states + filter->inputs);
        json_t *entries = model_describe(model, KIND_STATE, row);
        json_object_update_new(entries, model_describe(model, KIND_INPUT, row + filter->states));
        json_object_set_new(rows, model->inputs[i].name, entries);
    }
    return rows;
}

static json_t *describe_terminal(const struct filter *filter)
{
    const struct terminal *terminal = filter->terminal;
    if (!terminal)
        return NULL;
    return json_pack("{s:i, s:o, s:o}", "faces", 2 * terminal->row_count, "within",
                     model_describe(filter->model, KIND_STATE, terminal->reach), "gain",
                     describe_gain(filter, terminal->gain));
}

static const char *explain(const struct filter *filter)
{
    if (!filter->estimate.known)
        return "no bound on the estimate's error could be derived; declare safety.estimate_error";
    if (!filter->fallback->rests)
        return "the fallback comes to rest nowhere, so there is no terminal set";
    if (!filter->terminal)
        return "no terminal set could be proved; narrower bounds and ranges, wider input limits or "
               "a "
               "higher safety.rate may give one";
    if (!filter->reaches_setpoint)
        return "the setpoint cannot be certified, so the filter will hold the plant short of it";
    if (filter->steps * scales_step_cost(filter) > filter->latency * filter->tick)
        return "a long plan may take more than the latency, and be lost; lower safety.rate";
    return NULL;
}

json_t *filter_describe(const struct filter *filter)
{
    const struct model *model = filter->model;
    double period = filter->divisor * filter->tick;
    return json_pack(
        "{s:s, s:s, s:s*, s:f, s:f, s:f, s:i, s:o, s:o*, s:o, s:o*}", "filter", "robust",
        "guarantee", guarantee_name(filter_guarantee(filter)), "note", explain(filter), "rate",
        1 / period, "horizon", filter->steps * period, "latency", filter->latency * filter->tick,
        "missed_ticks", filter->missed, "box",
        model_describe(model, KIND_INPUT, filter->box[FILTER_LEVELS - 1]), "estimate_error",
        filter->inexact ? model_describe(model, KIND_STATE, filter->estimate.error) : NULL,
        "tracking_gain", describe_gain(filter, filter->tracking), "terminal_set",
        describe_terminal(filter));
}
