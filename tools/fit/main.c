/* ctrlctl-fit: what `ctrlctl fit` runs. */
#include <cblas.h>

#include "lib/fitting/dictionary.h"
#include "lib/fitting/fit.h"
#include "lib/fitting/notes.h"
#include "lib/plot/figure.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/report.h"
#include "tools/fit/plot.h"
#include "tools/fit/request.h"

#define UNIT_MIX_UP 300.0 /* a ratio of periods that is likelier to be one of units */

struct job {
    const struct arguments *arguments;
    struct request request;
    struct series logs;
    struct series validation;
    struct series *other; /* the validation logs, or NULL */
    struct fit fit;
    json_t *notes;
};

static void job_close(struct job *job)
{
    fit_close(&job->fit);
    series_close(&job->validation);
    series_close(&job->logs);
    request_close(&job->request);
    json_decref(job->notes);
}

/* Interpolation makes no samples, so the model can be no faster than its validation logs. */
static int reconcile_periods(struct job *job, double *period, double validated, struct error *error)
{
    double ratio = validated / *period;
    if (!(ratio < UNIT_MIX_UP && ratio > 1 / UNIT_MIX_UP))
        return FAIL_WITH(
            error, -EINVAL, "if a log's time is in milliseconds, name its column time_ms",
            "samples are %g s apart in the logs to fit, and %g s in those to validate on", *period,
            validated);
    if (ratio * LEAST_RATIO <= 1)
        return 0;
    if (job->request.signals.period == 0)
        NOTE(job->notes,
             "the period is %g s, that of a validation log, though the others have %g s", validated,
             *period);
    *period = validated;
    return 0;
}

static int read_logs(struct job *job, struct error *error)
{
    const struct arguments *arguments = job->arguments;
    const struct columns *columns = &job->request.columns;
    struct koopman_signals *signals = &job->request.signals;
    CLEANUP(logs_close) struct logs fitted = {0};
    CLEANUP(logs_close) struct logs validated = {0};
    TRY(logs_read(&fitted, (const char *const *)arguments->operands, arguments->operand_count,
                  columns, signals, job->notes, error));
    double period = logs_period(&fitted);
    if (arguments->repeated_count > 0) {
        job->other = &job->validation;
        TRY(logs_read(&validated, arguments->repeated, arguments->repeated_count, columns, signals,
                      job->notes, error));
        TRY(reconcile_periods(job, &period, logs_period(&validated), error));
    }
    if (signals->period == 0)
        signals->period = period;
    TRY(series_resample(&job->logs, &fitted, signals, NULL, job->notes, error));
    if (period >= 1 && columns->period == 0)
        NOTE(job->notes,
             "the samples are taken to be %g s apart; if the time is in milliseconds, "
             "name its column time_ms",
             period);
    if (!job->other)
        return 0;
    return series_resample(job->other, &validated, &job->logs.signals, &job->logs, job->notes,
                           error);
}

static json_t *number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *by_state(const struct koopman *model, const struct errors *errors,
                        double (*measure)(const struct errors *errors, int state))
{
    json_t *object = json_object();
    for (int i = 0; i < model->signals.state_count; i++)
        json_object_set_new(object, model->signals.all[i].name, number(measure(errors, i)));
    return object;
}

static json_t *describe_weights(const struct koopman *model)
{
    json_t *rows = json_object();
    for (int i = 0; i < model->signals.state_count; i++) {
        json_t *row = json_object();
        char room[KOOPMAN_LABEL_SIZE];
        for (int j = 0; j < model->width; j++) {
            const char *label = koopman_label(model, j, room);
            /* A term that was given twice has its weight once. */
            double weight = json_number_value(json_object_get(row, label));
            json_object_set_new(row, label, number(weight + model->weights[i * model->width + j]));
        }
        json_object_set_new(rows, model->signals.all[i].name, row);
    }
    return rows;
}

static json_t *describe(const struct job *job, const struct errors *errors, int steps, bool written)
{
    const struct fit *fit = &job->fit;
    const struct koopman *model = fit->model;
    const char *path = written ? option_text(job->arguments, "output") : NULL;
    json_t *report = json_pack(
        "{s:o?, s:s, s:f, s:I, s:I, s:i, s:O, s:s, s:f, s:i, s:i, s:o}", "file", json_string(path),
        "plant", model->signals.under_dob ? "dob" : "raw", "period", model->signals.period,
        "samples", (json_int_t)job->logs.spool.count, "stretches", (json_int_t)job->logs.stretches,
        "delays", model->delays, "terms", model->terms, "form",
        model->linear ? "linear" : "nonlinear", "ridge", fit->design.ridge, "columns", fit->columns,
        "rank", fit->subset.count, "spectral_radius", number(fit->radius));
    json_object_update_new(report,
                           json_pack("{s:s, s:i, s:I, s:o, s:o}", "validated_on",
                                     job->other ? "validation logs" : "held-out samples", "steps",
                                     steps, "starts", (json_int_t)errors->starts, "rmse",
                                     by_state(model, errors, prediction_rmse), "rmse_without_model",
                                     by_state(model, errors, prediction_naive_rmse)));
    if (option_text(job->arguments, "coefficients"))
        json_object_set_new(report, "coefficients", describe_weights(model));
    return report;
}

/* The user's horizon may be one at which no model of an unstable plant is any good: the verdict is
 * taken at the fit's own. */
static int judge(struct job *job, const struct errors *reported, int steps, struct error *error)
{
    struct fit *fit = &job->fit;
    struct errors errors = *reported;
    if (fit->steps < steps)
        TRY(fit_validate(fit, job->other, fit->steps, job->request.skip, NULL, &errors, error));
    return fit_judge(fit, &errors, fit->steps, job->notes, error);
}

static int save(struct job *job, struct error *error)
{
    const char *path = option_text(job->arguments, "output");
    CLEANUP(free_at_exit) char *command = request_describe(job->arguments);
    if (!command)
        return FAIL_MEMORY(error);
    return path ? koopman_save(job->fit.model, command, path, error) : 0;
}

/* Leaves a report even for a model that it refuses. */
static int work(struct job *job, json_t **report, struct error *error)
{
    struct request *request = &job->request;
    const char *basis = option_text(job->arguments, "basis");
    const char *plot = option_text(job->arguments, "plot");
    TRY(request_read(request, job->arguments, error));
    if (plot)
        TRY(figure_check(plot, error));
    TRY(read_logs(job, error));
    TRY(richness_check_ranges(&job->logs, error));
    if (basis) {
        request->wishes.terms = json_array();
        TRY(dictionary_parse(basis, &job->logs, request->wishes.terms, error));
    }
    TRY(fit_run(&job->fit, &job->logs, &request->wishes, request->steps, job->notes, error));

    struct errors errors;
    int steps = request->steps ?: job->fit.steps;
    TRY(fit_validate(&job->fit, job->other, steps, request->skip, NULL, &errors, error));
    if (plot)
        TRY(plot_predictions(&job->fit, job->other, steps, request->skip, plot, error));
    int result = judge(job, &errors, steps, error);
    if (result == 0)
        result = save(job, error);
    *report = describe(job, &errors, steps, result == 0);
    return result;
}

static int run(const struct arguments *arguments)
{
    /* A second thread gains little on such matrices, and a loop may be running on that core. */
    openblas_set_num_threads(1);
    CLEANUP(job_close) struct job job = {.arguments = arguments, .notes = json_array()};
    struct error error;
    char text[ERROR_TEXT_SIZE];
    json_t *report = NULL;
    int result = work(&job, &report, &error);
    for (size_t i = 0; i < json_array_size(job.notes); i++)
        fprintf(stderr, "note: %s\n", json_string_value(json_array_get(job.notes, i)));
    if (!report)
        return report_failure(arguments, result < 0 ? result : FAIL_MEMORY(&error), &error);
    if (arguments->json)
        json_object_set(report, "notes", job.notes);
    if (arguments->json && result < 0)
        json_object_set_new(report, "error", json_string(error_text(&error, text)));
    report_result(arguments, report);
    fflush(stdout);
    if (result < 0)
        fprintf(stderr, "ctrlctl: %s\n", error_text(&error, text));
    return result == 0 ? EXIT_DONE : result == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

static const struct command command = {
    .name = "fit",
    .operands = "LOG...",
    .summary = FIT_SUMMARY,
    .details = "A log is CSV or a recording. What is not given is chosen by the error on held-out\n"
               "samples. A model that predicts hardly better than none is not written.",
    .min_operands = 1,
    .max_operands = -1,
    .repeatable = "validate",
    .options =
        {
            {"states", 0, "A,B", "the measured columns; NAME=COLUMN renames one"},
            {"inputs", 0, "U", "the columns of the applied inputs"},
            {"output", 'o', "FILE", "the model to write"},
            {"period", 0, "S", "the model's sample time (default: that of the logs)"},
            {"delays", 0, "N", "samples that the model sees, the present one included"},
            {"basis", 0, "TERM,TERM", "expressions, poly:DEGREE, rbf:COUNT, or linear"},
            {"form", 0, "WORD", "linear (lifted once) or nonlinear (at each step)"},
            {"ridge", 0, "R", "regularisation, relative to each column's spread"},
            {"periodic", 0, "A,B", "states that are angles in radians"},
            {"time", 0, "COLUMN", "the time in seconds (default: t or time)"},
            {"under-dob", 0, NULL, "the inputs are requests to a disturbance observer"},
            {"validate", 0, "LOG...", "logs to report the error on"},
            {"steps", 0, "N", "how far ahead to predict (default: about 50)"},
            {"skip", 0, "S", "start no prediction in a log's first seconds"},
            {"plot", 0, "FILE", "draw prediction against truth (.png, .svg, .pdf)"},
            {"coefficients", 0, NULL, "print the weights"},
        },
    .run = run,
};

int main(int argc, char **argv)
{
    return command_finish(command_main(&command, argc, argv));
}
