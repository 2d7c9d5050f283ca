#include "tools/fit/plot.h"

#include "lib/plot/panels.h"

struct drawing {
    struct watcher watcher; /* first, so that see() finds the rest */
    const struct koopman_signals *signals;
    int steps;
    int64_t seen;
    struct trace *traces; /* for each state, the logged and the predicted */
};

/* Held-out parts come in no order of time, so the runs are simply laid end to end. */
static void see(struct watcher *watcher, const double *row, const double *states)
{
    struct drawing *drawing = (struct drawing *)watcher;
    double time = (double)++drawing->seen * drawing->signals->period;
    for (int i = 0; i < drawing->signals->state_count; i++) {
        /* A run that diverges would squeeze all else into a line. */
        const struct koopman_signal *signal = &drawing->signals->all[i];
        double logged = row[SAMPLE_VALUES + i];
        double reach = signal->high - signal->low;
        struct trace *pair = drawing->traces + 2 * i;
        trace_add(pair, time, logged);
        trace_add(pair + 1, time, clamp(states[i], logged - reach, logged + reach));
        for (int j = 0; j < 2 && drawing->steps > 1 && drawing->seen % drawing->steps == 0; j++)
            trace_add(pair + j, time, NAN);
    }
}

int plot_predictions(struct fit *fit, struct series *other, int steps, double skip,
                     const char *path, struct error *error)
{
    const struct koopman_signals *signals = &fit->model->signals;
    int n = signals->state_count;
    CLEANUP(free_at_exit) struct trace *traces = calloc(n, 2 * sizeof *traces);
    if (!traces)
        return FAIL_MEMORY(error);
    struct drawing drawing = {{see}, signals, steps, 0, traces};
    struct errors errors;
    TRY(fit_validate(fit, other, steps, skip, &drawing.watcher, &errors, error));

    struct panel items[MAX_STATES];
    for (int i = 0; i < n; i++)
        items[i] = (struct panel){.name = signals->all[i].name,
                                  .unit = signals->all[i].unit,
                                  .line_count = 2,
                                  .lines = {{traces + 2 * i, "logged", 0, false},
                                            {traces + 2 * i + 1, "predicted", 1, true}}};
    char title[LABEL_SIZE];
    snprintf(title, sizeof title, "Free runs of %d steps on %s", steps,
             other ? "the validation logs" : "held-out samples");
    return panels_draw(&(struct panels){.count = n, .items = items},
                       &(struct figure){path, title, "time, run after run (s)", NULL}, error);
}
