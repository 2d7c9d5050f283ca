#include "lib/formats/safetensors.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie");

#define METADATA "__metadata__"

#define DAMAGED(error, file, format, ...)                                                          \
    FAIL_WITH(error, -EINVAL, "copy or make the file again",                                       \
              "%s is not a sound safetensors file: " format, (file)->path, ##__VA_ARGS__)

static const struct {
    const char *name;
    int size;
} types[] = {
    [TENSOR_F64] = {"F64", 8},         [TENSOR_F32] = {"F32", 4},
    [TENSOR_I64] = {"I64", 8},         [TENSOR_I32] = {"I32", 4},
    [TENSOR_F16] = {"F16", 2},         [TENSOR_BF16] = {"BF16", 2},
    [TENSOR_F8_E4M3] = {"F8_E4M3", 1}, [TENSOR_F8_E5M2] = {"F8_E5M2", 1},
    [TENSOR_I16] = {"I16", 2},         [TENSOR_I8] = {"I8", 1},
    [TENSOR_U64] = {"U64", 8},         [TENSOR_U32] = {"U32", 4},
    [TENSOR_U16] = {"U16", 2},         [TENSOR_U8] = {"U8", 1},
    [TENSOR_BOOL] = {"BOOL", 1},
};

int64_t tensor_count(const struct tensor *tensor)
{
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return count;
}

int64_t tensor_bytes(const struct tensor *tensor)
{
    return tensor_count(tensor) * types[tensor->type].size;
}

double tensor_at(const struct tensor *tensor, int64_t index)
{
#define ELEMENT(type)                                                                              \
    (*(type *)memcpy(&(type){0}, (const char *)tensor->data + index * sizeof(type), sizeof(type)))
    switch (tensor->type) {
    case TENSOR_F64:
        return ELEMENT(double);
    case TENSOR_F32:
        return ELEMENT(float);
    case TENSOR_I64:
        return (double)ELEMENT(int64_t);
    case TENSOR_I32:
        return ELEMENT(int32_t);
    default:
        return NAN;
    }
}

/* Accepts only sizes whose product, empty dimensions apart, cannot overflow. */
static bool read_shape(const json_t *shape, struct tensor *tensor)
{
    if (!json_is_array(shape) || json_array_size(shape) > TENSOR_MAX_RANK)
        return false;
    int64_t room = SAFETENSORS_MAX_BYTES;
    tensor->rank = (int)json_array_size(shape);
    for (int i = 0; i < tensor->rank; i++) {
        const json_t *size = json_array_get(shape, i);
        tensor->shape[i] = json_integer_value(size);
        if (!json_is_integer(size) || tensor->shape[i] < 0 || tensor->shape[i] > room)
            return false;
        room /= tensor->shape[i] ?: 1;
    }
    return true;
}

static int read_entry(struct safetensors *file, const char *name, json_t *entry, const char *data,
                      int64_t size, struct error *error)
{
    const char *type;
    json_t *shape;
    json_int_t begin;
    json_int_t end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) < 0)
        return DAMAGED(error, file, "'%.64s' lacks a proper dtype, shape or data_offsets", name);
    struct tensor tensor = {.name = name};
    while (strcmp(types[tensor.type].name, type) != 0)
        if (++tensor.type == LENGTH(types))
            return DAMAGED(error, file, "'%.64s' has the unknown type '%.16s'", name, type);
    if (!read_shape(shape, &tensor))
        return DAMAGED(error, file, "'%.64s' has a bad shape, or more than %d dimensions", name,
                       TENSOR_MAX_RANK);
    if (begin < 0 || end < begin || end > size)
        return DAMAGED(error, file, "'%.64s' lies outside it, so it may be cut short", name);
    if (end - begin != tensor_bytes(&tensor))
        return DAMAGED(error, file, "the size of '%.64s' does not fit its shape", name);
    tensor.data = data + begin;
    file->tensors[file->count++] = tensor;
    return 0;
}

static int check_metadata(const struct safetensors *file, json_t *metadata, struct error *error)
{
    const char *key;
    json_t *value;
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return DAMAGED(error, file, "its metadata is not a mapping");
    json_object_foreach(metadata, key, value)
    {
        if (!json_is_string(value))
            return DAMAGED(error, file, "the metadata '%.64s' is not text", key);
    }
    return 0;
}

static int by_position(const void *left, const void *right)
{
    const struct tensor *a = left;
    const struct tensor *b = right;
    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (tensor_count(a) > 0) - (tensor_count(b) > 0);
}

static int read_entries(struct safetensors *file, const char *data, int64_t size,
                        struct error *error)
{
    const char *name;
    json_t *entry;
    file->tensors = calloc(json_object_size(file->header) + 1, sizeof *file->tensors);
    if (!file->tensors)
        return FAIL_MEMORY(error);
    json_object_foreach(file->header, name, entry)
    {
        TRY(strcmp(name, METADATA) == 0 ? check_metadata(file, entry, error)
                                        : read_entry(file, name, entry, data, size, error));
    }
    qsort(file->tensors, file->count, sizeof *file->tensors, by_position);
    const char *next = data;
    for (int i = 0; i < file->count; i++) {
        if (file->tensors[i].data != next)
            return DAMAGED(error, file, "'%.64s' overlaps another tensor or follows a gap",
                           file->tensors[i].name);
        next += tensor_bytes(&file->tensors[i]);
    }
    return next == data + size ? 0 : DAMAGED(error, file, "bytes follow its last tensor");
}

bool safetensors_recognise(const char *path)
{
    /* The header's length, whose high bytes are zero, and then the header's brace. */
    char start[9];
    CLEANUP(close_at_exit) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && pread(fd, start, sizeof start, 0) == sizeof start &&
           memcmp(start + 4, "\0\0\0\0{", 5) == 0;
}

int safetensors_open(struct safetensors *file, const char *path, struct error *error)
{
    *file = (struct safetensors){.path = strdup(path)};
    if (!file->path)
        return FAIL_MEMORY(error);
    size_t size;
    uint64_t length;
    TRY(file_read(path, SAFETENSORS_MAX_BYTES, &file->bytes, &size, error));
    if (size <= sizeof length || file->bytes[sizeof length] != '{')
        return DAMAGED(error, file, "it has no header");
    memcpy(&length, file->bytes, sizeof length);
    size -= sizeof length;
    if (length > size)
        return DAMAGED(error, file, "it ends within its header");
    if (length > SAFETENSORS_MAX_HEADER)
        return DAMAGED(error, file, "its header is above the limit of %d MiB",
                       SAFETENSORS_MAX_HEADER >> 20);
    const char *header = file->bytes + sizeof length;
    json_error_t problem;
    file->header = json_loadb(header, length, JSON_REJECT_DUPLICATES, &problem);
    if (!file->header)
        return DAMAGED(error, file, "in its header, %s", problem.text);
    return read_entries(file, header + length, (int64_t)(size - length), error);
}

void safetensors_close(struct safetensors *file)
{
    free(file->path);
    free(file->bytes);
    json_decref(file->header);
    free(file->tensors);
    *file = (struct safetensors){0};
}

const char *safetensors_text(const struct safetensors *file, const char *key)
{
    return json_string_value(json_object_get(json_object_get(file->header, METADATA), key));
}

int safetensors_require(const struct safetensors *file, const char *name, int rank,
                        const int64_t *shape, const struct tensor **tensor, struct error *error)
{
    const struct tensor *found = file->tensors;
    const struct tensor *end = file->tensors + file->count;
    while (found < end && strcmp(found->name, name) != 0)
        found++;
    if (found == end)
        return FAIL(error, -EINVAL, "%s has no tensor '%s'", file->path, name);
    if (found->type > TENSOR_I32)
        return FAIL_WITH(error, -EINVAL, "store it as F32 or F64", "'%s' in %s is of type %s", name,
                         file->path, types[found->type].name);
    if (found->rank != rank)
        return FAIL(error, -EINVAL, "'%s' in %s has %d dimensions, not %d", name, file->path,
                    found->rank, rank);
    for (int i = 0; i < rank; i++)
        if (shape[i] != ANY_SIZE && shape[i] != found->shape[i])
            return FAIL(error, -EINVAL,
                        "dimension %d of '%s' in %s has size %" PRId64 ", not %" PRId64, i, name,
                        file->path, found->shape[i], shape[i]);
    for (int64_t i = tensor_count(found); i-- > 0;)
        if (!isfinite(tensor_at(found, i)))
            return FAIL(error, -EINVAL, "'%s' in %s holds a number that is not finite", name,
                        file->path);
    *tensor = found;
    return 0;
}

static int by_width_and_name(const void *left, const void *right)
{
    const struct tensor *a = left;
    const struct tensor *b = right;
    return types[b->type].size - types[a->type].size ?: strcmp(a->name, b->name);
}

static char *write_header(json_t *metadata, const struct tensor *tensors, int count)
{
    json_auto_t *header = json_pack("{s:O*}", METADATA, metadata);
    json_int_t offset = 0;
    int failed = 0;
    for (const struct tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        json_t *shape = json_array();
        for (int i = 0; i < tensor->rank; i++)
            failed |= json_array_append_new(shape, json_integer(tensor->shape[i]));
        json_int_t end = offset + tensor_bytes(tensor);
        failed |=
            json_object_set_new(header, tensor->name,
                                json_pack("{s:s, s:o, s:[II]}", "dtype", types[tensor->type].name,
                                          "shape", shape, "data_offsets", offset, end));
        offset = end;
    }
    return failed ? NULL : json_dumps(header, JSON_COMPACT);
}

int safetensors_write(FILE *stream, json_t *metadata, const struct tensor *tensors, int count,
                      struct error *error)
{
    CLEANUP(free_at_exit) struct tensor *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return FAIL_MEMORY(error);
    memcpy(sorted, tensors, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_width_and_name);
    CLEANUP(free_at_exit) char *header = write_header(metadata, sorted, count);
    if (!header)
        return FAIL_MEMORY(error);
    uint64_t length = (strlen(header) + 7) / 8 * 8;
    fwrite(&length, sizeof length, 1, stream);
    fprintf(stream, "%-*s", (int)length, header);
    for (int i = 0; i < count; i++)
        fwrite(sorted[i].data, 1, tensor_bytes(&sorted[i]), stream);
    return 0;
}
