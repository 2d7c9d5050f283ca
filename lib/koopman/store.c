/* A fitted model as an artefact. docs/fitting.md has the layout. */
#include "lib/base/random.h"
#include "lib/formats/artefact.h"
#include "lib/koopman/koopman.h"

#define TEST_COUNT 4
#define TEST_TOLERANCE 1e-9 /* of the sum of the magnitudes that make up an answer */

static const struct artefact_kind kind = {"koopman", 1};

enum {
    LOW,
    HIGH,
    MEAN,
    PERIODIC,
    FACT_COUNT,
};

static int row_count(const struct koopman *model)
{
    return model->signals.state_count + (model->linear ? model->term_count : 0);
}

static json_t *as_text(const json_t *value)
{
    CLEANUP(free_at_exit) char *text = json_dumps(value, JSON_COMPACT);
    return json_string(text);
}

static json_t *list_signals(const struct koopman_signal *signals, int count)
{
    json_auto_t *list = json_array();
    for (int i = 0; i < count; i++)
        if (json_array_append_new(list, json_pack("[ss]", signals[i].name, signals[i].unit)) < 0)
            return NULL;
    return as_text(list);
}

/* Points (h, u) within the range of the data, and the states that follow them. */
static void make_tests(struct koopman *model, double *points, double *answers)
{
    const struct koopman_signals *signals = &model->signals;
    struct random random = {0};
    for (int k = 0; k < TEST_COUNT; k++) {
        double *point = points + k * (model->history_size + signals->input_count);
        double next[KOOPMAN_MAX_HISTORY];
        for (int i = 0; i < signals->state_count + signals->input_count; i++)
            for (int lag = 0; lag < model->delays; lag++)
                point[koopman_column(model, i, lag)] =
                    random_uniform(&random, signals->all[i].low, signals->all[i].high);
        koopman_step(model, point, point + model->history_size, next);
        for (int i = 0; i < signals->state_count; i++)
            answers[k * signals->state_count + i] = isfinite(next[i]) ? next[i] : 0;
    }
}

int koopman_save(struct koopman *model, const char *command, const char *path, struct error *error)
{
    const struct koopman_signals *signals = &model->signals;
    int n = signals->state_count;
    int m = signals->input_count;
    double facts[MAX_STATES + MAX_INPUTS][FACT_COUNT];
    double points[TEST_COUNT * (KOOPMAN_MAX_HISTORY + MAX_INPUTS)];
    double answers[TEST_COUNT * MAX_STATES];
    for (int i = 0; i < n + m; i++) {
        const struct koopman_signal *signal = &signals->all[i];
        copy_values(facts[i], (double[]){signal->low, signal->high, signal->mean, signal->periodic},
                    FACT_COUNT);
    }
    make_tests(model, points, answers);
    struct tensor tensors[] = {
        {"weights", TENSOR_F64, 2, {row_count(model), model->width}, model->weights},
        {"signals", TENSOR_F64, 2, {n + m, FACT_COUNT}, facts},
        {"test.points", TENSOR_F64, 2, {TEST_COUNT, model->history_size + m}, points},
        {"test.states", TENSOR_F64, 2, {TEST_COUNT, n}, answers},
    };
    json_auto_t *metadata = json_pack(
        "{s:o, s:o, s:o, s:o, s:s, s:s}", "states", list_signals(signals->all, n), "inputs",
        list_signals(signals->all + n, m), "delays", json_sprintf("%d", model->delays), "terms",
        as_text(model->terms), "form", model->linear ? "linear" : "nonlinear", "plant",
        signals->under_dob ? "dob" : "raw");
    return artefact_store(&kind, signals->period, command, metadata, tensors, LENGTH(tensors), path,
                          error);
}

static json_t *parse(const struct artefact *artefact, const char *key)
{
    return json_loads(artefact_text(artefact, key), JSON_DECODE_ANY, NULL);
}

/* Returns their number. */
static int read_names(const struct artefact *artefact, const char *key, int limit,
                      struct koopman_signal *signals, struct error *error)
{
    json_auto_t *list = parse(artefact, key);
    int count = (int)json_array_size(list);
    if (count < 1 || count > limit)
        return artefact_bad_metadata(artefact, key, error);
    for (int i = 0; i < count; i++) {
        const char *name;
        const char *unit;
        if (json_unpack(json_array_get(list, i), "[ss!]", &name, &unit) < 0 ||
            snprintf(signals[i].name, MAX_NAME, "%s", name) >= MAX_NAME ||
            snprintf(signals[i].unit, MAX_NAME, "%s", unit) >= MAX_NAME)
            return artefact_bad_metadata(artefact, key, error);
    }
    return count;
}

/* 0 or 1, for the word that the key has. */
static int read_choice(const struct artefact *artefact, const char *key, const char *no,
                       const char *yes, struct error *error)
{
    const char *text = artefact_text(artefact, key);
    if (strcmp(text, no) != 0 && strcmp(text, yes) != 0)
        return artefact_bad_metadata(artefact, key, error);
    return strcmp(text, yes) == 0;
}

static int read_signals(const struct artefact *artefact, struct koopman_signals *signals,
                        struct error *error)
{
    int n;
    int m;
    int under_dob;
    const struct tensor *facts;
    TRY(n = read_names(artefact, "states", MAX_STATES, signals->all, error));
    TRY(m = read_names(artefact, "inputs", MAX_INPUTS, signals->all + n, error));
    TRY(under_dob = read_choice(artefact, "plant", "raw", "dob", error));
    TRY(safetensors_require(&artefact->file, "signals", 2, (int64_t[]){n + m, FACT_COUNT}, &facts,
                            error));
    for (int i = 0; i < n + m; i++) {
        signals->all[i].low = tensor_at(facts, i * FACT_COUNT + LOW);
        signals->all[i].high = tensor_at(facts, i * FACT_COUNT + HIGH);
        signals->all[i].mean = tensor_at(facts, i * FACT_COUNT + MEAN);
        signals->all[i].periodic = tensor_at(facts, i * FACT_COUNT + PERIODIC) != 0;
    }
    signals->state_count = n;
    signals->input_count = m;
    signals->period = artefact->period;
    signals->under_dob = under_dob;
    return 0;
}

static int verify(struct koopman *model, const struct safetensors *file, struct error *error)
{
    int n = model->signals.state_count;
    int size = model->history_size + model->signals.input_count;
    const struct tensor *points;
    const struct tensor *answers;
    TRY(safetensors_require(file, "test.points", 2, (int64_t[]){TEST_COUNT, size}, &points, error));
    TRY(safetensors_require(file, "test.states", 2, (int64_t[]){TEST_COUNT, n}, &answers, error));
    for (int k = 0; k < TEST_COUNT; k++) {
        double point[KOOPMAN_MAX_HISTORY + MAX_INPUTS] = {0};
        for (int j = 0; j < size; j++)
            point[j] = tensor_at(points, k * size + j);
        koopman_step(model, point, point + model->history_size, point);
        for (int i = 0; i < n; i++) {
            double scale = 0;
            for (int j = 0; j < model->width; j++)
                scale += fabs(model->weights[i * model->width + j] * model->regressors[j]);
            double expected = tensor_at(answers, k * n + i);
            /* Zero stands for a point outside the domain of some term. */
            if (isfinite(point[i]) ? fabs(point[i] - expected) > TEST_TOLERANCE * scale
                                   : expected != 0)
                return FAIL_WITH(error, -EINVAL, "fit it again",
                                 "%s fails its test vector %d: it gives %g where it once gave %g",
                                 file->path, k + 1, point[i], expected);
        }
    }
    return 0;
}

int koopman_load(const char *path, struct koopman **result, struct error *error)
{
    CLEANUP(artefact_close) struct artefact artefact = {0};
    CLEANUP(koopman_free_at_exit) struct koopman *model = NULL;
    struct koopman_signals signals = {0};
    int linear;
    TRY(artefact_load(&artefact, path, &kind, error));
    TRY(read_signals(&artefact, &signals, error));
    TRY(linear = read_choice(&artefact, "form", "nonlinear", "linear", error));
    json_auto_t *delays = parse(&artefact, "delays");
    json_auto_t *terms = parse(&artefact, "terms");
    if (!json_is_array(terms) ||
        koopman_new(&signals, (int)json_integer_value(delays), terms, &model, error) < 0 ||
        (linear && model->terms_use_inputs))
        return artefact_bad_metadata(&artefact, "terms", error);
    model->linear |= linear;

    const struct tensor *weights;
    TRY(safetensors_require(&artefact.file, "weights", 2,
                            (int64_t[]){row_count(model), model->width}, &weights, error));
    for (int i = 0; i < row_count(model) * model->width; i++)
        model->weights[i] = tensor_at(weights, i);
    TRY(verify(model, &artefact.file, error));
    *result = TAKE(model);
    return 0;
}
