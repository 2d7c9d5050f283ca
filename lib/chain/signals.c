#include "lib/chain/signals.h"

void signals_label(const struct model *model, int index, char name[SIGNAL_NAME_SIZE],
                   char unit[SIGNAL_NAME_SIZE])
{
    const struct signal time = {.name = "t", .unit = "s"};
    const struct signal override = {.name = "override"};
    const struct signal shadow = {.name = "shadow.compute_ns", .unit = "ns"};
    const struct {
        const struct signal *signals;
        int count;
        const char *suffix;
        const char *per;
    } groups[] = {
        {&time, 1, "", ""},
        {model->states, model->state_count, "", ""},
        {model->inputs, model->input_count, "", ""},
        {model->inputs, model->input_count, ".requested", ""},
        {model->inputs, model->input_count, ".disturbance", ""},
        {&override, 1, "", ""},
        {model->states, model->state_count, ".setpoint", ""},
        {model->states, model->state_count, ".unmatched", "/s"},
        {model->inputs, model->input_count, ".shadow", ""},
        {model->inputs, model->input_count, ".divergence", ""},
        {&shadow, 1, "", ""},
    };
    int group = 0;
    while (group < LENGTH(groups) - 1 && index >= groups[group].count)
        index -= groups[group++].count;
    const struct signal *signal = &groups[group].signals[index];
    snprintf(name, SIGNAL_NAME_SIZE, "%s%s", signal->name, groups[group].suffix);
    snprintf(unit, SIGNAL_NAME_SIZE, "%s%s", signal->unit,
             signal->unit[0] ? groups[group].per : "");
}

static double *append(double *values, const double *more, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = more[i];
    return values + count;
}

void signals_fill(const struct chain *chain, const struct tick_state *state,
                  const double *plant_state, double *values)
{
    int n = chain->model->state_count;
    int m = chain->model->input_count;
    *values++ = (double)state->tick / chain->rig->rate;
    values = append(values, plant_state, n);
    values = append(values, state->applied, m);
    values = append(values, state->requested, m);
    values = append(values, state->dob.estimate, m);
    *values++ = state->override;
    values = append(values, state->setpoint, n);
    append(values, state->dob.unmatched, n);
}
