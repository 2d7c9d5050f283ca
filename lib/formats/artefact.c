#include "lib/formats/artefact.h"

#include <sha2.h>

#define TEST_STATES "test.states"
#define TEST_INPUTS "test.inputs"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tensor *)a)->name, ((const struct tensor *)b)->name);
}

/* Sorts the tensors by name, and hashes their bytes in that order. */
static void find_checksum(struct tensor *tensors, int count, char checksum[HASH_TEXT_SIZE])
{
    SHA2_CTX context;
    SHA256Init(&context);
    qsort(tensors, count, sizeof *tensors, by_name);
    for (int i = 0; i < count; i++)
        SHA256Update(&context, tensors[i].data, tensor_bytes(&tensors[i]));
    SHA256End(&context, checksum);
}

/* [[NAME, UNIT], ...] as text, since metadata holds nothing else. */
static json_t *list_signals(const struct signal *signals, int count)
{
    json_auto_t *list = json_array();
    for (int i = 0; i < count; i++)
        if (json_array_append_new(list, json_pack("[ss]", signals[i].name, signals[i].unit)) < 0)
            return NULL;
    CLEANUP(free_at_exit) char *text = json_dumps(list, JSON_COMPACT);
    return json_string(text);
}

int artefact_store(const struct artefact_kind *kind, double period, const char *command,
                   json_t *own, struct tensor *tensors, int count, const char *path,
                   struct error *error)
{
    char checksum[HASH_TEXT_SIZE];
    find_checksum(tensors, count, checksum);
    json_auto_t *metadata =
        json_pack("{s:s, s:o, s:o, s:s, s:s}", "kind", kind->name, "version",
                  json_sprintf("%d", kind->version), "period", json_sprintf("%.15g", period),
                  "command", command, "checksum", checksum);
    if (json_object_update(metadata, own) < 0)
        return FAIL(error, -EINVAL, "cannot describe %s: a name is not UTF-8", path);
    CLEANUP(output_close) struct output output = {0};
    TRY(output_open(&output, path, error));
    TRY(safetensors_write(output.stream, metadata, tensors, count, error));
    return output_commit(&output, error);
}

int artefact_write(const struct artefact_draft *draft, const char *path, struct error *error)
{
    const struct model *model = draft->model;
    int n = model->state_count;
    int m = model->input_count;
    int cases = draft->test_count;
    int count = draft->tensor_count;
    CLEANUP(free_at_exit) double *answers = calloc(cases, m * sizeof *answers);
    CLEANUP(free_at_exit) struct tensor *tensors = calloc(count + 2, sizeof *tensors);
    if (!answers || !tensors)
        return FAIL_MEMORY(error);
    for (int i = 0; i < cases; i++)
        draft->policy.apply(draft->policy.context, draft->test_states + i * n, answers + i * m);
    memcpy(tensors, draft->tensors, count * sizeof *tensors);
    tensors[count++] = (struct tensor){TEST_STATES, TENSOR_F64, 2, {cases, n}, draft->test_states};
    tensors[count++] = (struct tensor){TEST_INPUTS, TENSOR_F64, 2, {cases, m}, answers};

    json_auto_t *metadata =
        json_pack("{s:o, s:o, s:s}", "states", list_signals(model->states, n), "inputs",
                  list_signals(model->inputs, m), "model", model->hash);
    return artefact_store(draft->kind, draft->period, draft->command, metadata, tensors, count,
                          path, error);
}

const char *artefact_text(const struct artefact *artefact, const char *key)
{
    return safetensors_text(&artefact->file, key) ?: "";
}

int artefact_bad_metadata(const struct artefact *artefact, const char *key, struct error *error)
{
    return FAIL_WITH(error, -EINVAL, "make it again", "%s has no proper '%s' in its metadata",
                     artefact->file.path, key);
}

int artefact_load(struct artefact *artefact, const char *path, const struct artefact_kind *kind,
                  struct error *error)
{
    TRY(safetensors_open(&artefact->file, path, error));
    struct safetensors *file = &artefact->file;
    char version[16];
    char checksum[HASH_TEXT_SIZE];
    if (strcmp(artefact_text(artefact, "kind"), kind->name) != 0)
        return FAIL_WITH(error, -EINVAL, "name another file", "%s is of kind '%.32s', not '%s'",
                         file->path, safetensors_text(file, "kind") ?: "unknown", kind->name);
    snprintf(version, sizeof version, "%d", kind->version);
    if (strcmp(artefact_text(artefact, "version"), version) != 0)
        return FAIL_WITH(error, -EINVAL, "make it again",
                         "%s has format version '%.16s', and this ctrld reads version %s",
                         file->path, artefact_text(artefact, "version"), version);
    find_checksum(file->tensors, file->count, checksum);
    if (strcmp(artefact_text(artefact, "checksum"), checksum) != 0)
        return FAIL_WITH(error, -EINVAL, "copy or make the file again",
                         "%s is damaged: its checksum is wrong", file->path);
    json_auto_t *period = json_loads(artefact_text(artefact, "period"), JSON_DECODE_ANY, NULL);
    artefact->period = json_number_value(period);
    if (!(artefact->period > 0))
        return artefact_bad_metadata(artefact, "period", error);
    artefact->command = safetensors_text(file, "command");
    return artefact->command ? 0 : artefact_bad_metadata(artefact, "command", error);
}

/* Returns the number of signals. */
static int bind_signals(const struct artefact *artefact, const struct model *model, enum kind kind,
                        int *indices, struct error *error)
{
    const char *path = artefact->file.path;
    const char *key = kind == KIND_STATE ? "states" : "inputs";
    json_auto_t *list = json_loads(artefact_text(artefact, key), 0, NULL);
    int count = (int)json_array_size(list);
    uint64_t bound = 0;
    for (int i = 0; i < count; i++) {
        const char *name;
        const char *unit;
        if (json_unpack(json_array_get(list, i), "[ss!]", &name, &unit) < 0)
            return artefact_bad_metadata(artefact, key, error);
        int index = model_find(model, kind, name, error);
        if (index < 0)
            return FAIL_WITH(error, -EINVAL, "make it again for this rig",
                             "%s was made for other signals: %s", path, error->cause);
        const char *own = model->signals[model->first[kind] + index].unit;
        if (strcmp(unit, own) != 0)
            return FAIL_WITH(error, -EINVAL, "make it again for this rig",
                             "%s has '%s' in '%.48s', but the rig has it in '%s'", path, name, unit,
                             own);
        if (bound >> index & 1)
            return artefact_bad_metadata(artefact, key, error);
        bound |= UINT64_C(1) << index;
        indices[i] = index;
    }
    if (count == 0)
        return artefact_bad_metadata(artefact, key, error);
    if (kind == KIND_INPUT && count < model->input_count)
        return FAIL_WITH(error, -EINVAL, "make it again for this rig",
                         "%s says nothing of the input '%s'", path,
                         model->inputs[__builtin_ctzll(~bound)].name);
    return count;
}

int artefact_open(struct artefact *artefact, const char *path, const struct artefact_kind *kind,
                  const struct model *model, bool other_model, struct error *error)
{
    TRY(artefact_load(artefact, path, kind, error));
    TRY(artefact->state_count = bind_signals(artefact, model, KIND_STATE, artefact->states, error));
    TRY(artefact->input_count = bind_signals(artefact, model, KIND_INPUT, artefact->inputs, error));
    if (other_model || strcmp(artefact_text(artefact, "model"), model->hash) == 0)
        return 0;
    return FAIL_WITH(error, -EINVAL,
                     "make it again for this rig, or add '" ARTEFACT_ACCEPT_KEY
                     ": true' beside its name",
                     "%s was made for other equations or parameters (model %.12s, not %.12s), by "
                     "'%.200s'",
                     path, artefact_text(artefact, "model"), model->hash, artefact->command);
}

int artefact_verify(const struct artefact *artefact, struct artefact_policy policy,
                    double tolerance, struct error *error)
{
    const struct safetensors *file = &artefact->file;
    int n = artefact->state_count;
    int m = artefact->input_count;
    const struct tensor *states;
    const struct tensor *inputs;
    TRY(safetensors_require(file, TEST_STATES, 2, (int64_t[]){ANY_SIZE, n}, &states, error));
    int64_t cases = states->shape[0];
    TRY(safetensors_require(file, TEST_INPUTS, 2, (int64_t[]){cases, m}, &inputs, error));
    if (cases < 1 || cases > ARTEFACT_MAX_TESTS)
        return FAIL(error, -EINVAL, "%s must have 1 to %d test vectors", file->path,
                    ARTEFACT_MAX_TESTS);
    for (int k = 0; k < cases; k++) {
        double state[MAX_STATES] = {0};
        double input[MAX_INPUTS];
        for (int i = 0; i < n; i++)
            state[artefact->states[i]] = tensor_at(states, k * n + i);
        policy.apply(policy.context, state, input);
        for (int i = 0; i < m; i++) {
            double got = input[artefact->inputs[i]];
            double expected = tensor_at(inputs, k * m + i);
            if (!(fabs(got - expected) <= tolerance * greater(1, fabs(expected))))
                return FAIL_WITH(error, -EINVAL, "make it again for this rig",
                                 "%s fails its test vector %d: it gives %g where it once gave %g",
                                 file->path, k + 1, got, expected);
        }
    }
    return 0;
}

void artefact_close(struct artefact *artefact)
{
    safetensors_close(&artefact->file);
}
