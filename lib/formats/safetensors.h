/* The safetensors format: an 8-byte length, a JSON header of that length, and the tensors' bytes,
 * little-endian and row-major, with no gap or overlap. All [setup]. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "lib/base/error.h"

#define SAFETENSORS_MAX_BYTES (1 << 30)
#define SAFETENSORS_MAX_HEADER (4 << 20)
#define TENSOR_MAX_RANK 8
#define ANY_SIZE (-1)

enum tensor_type {
    TENSOR_F64,
    TENSOR_F32,
    TENSOR_I64,
    TENSOR_I32,
    /* A file may hold these too, but tensor_at() does not read them. */
    TENSOR_F16,
    TENSOR_BF16,
    TENSOR_F8_E4M3,
    TENSOR_F8_E5M2,
    TENSOR_I16,
    TENSOR_I8,
    TENSOR_U64,
    TENSOR_U32,
    TENSOR_U16,
    TENSOR_U8,
    TENSOR_BOOL,
};

struct tensor {
    const char *name;
    enum tensor_type type;
    int rank;
    int64_t shape[TENSOR_MAX_RANK];
    const void *data; /* in a file that was read, not necessarily aligned */
};

struct safetensors {
    char *path;
    char *bytes;
    json_t *header;
    int count;
    struct tensor *tensors; /* in no particular order */
};

/* Whether a file starts as one of these does, and no text can. */
bool safetensors_recognise(const char *path);

/* Reads a whole file and checks its structure. Close it whatever the result. */
int safetensors_open(struct safetensors *file, const char *path, struct error *error);

/* Accepts a zeroed file. */
void safetensors_close(struct safetensors *file);

/* A value of the metadata, or NULL. */
const char *safetensors_text(const struct safetensors *file, const char *key);

/* A tensor of this shape, where ANY_SIZE matches any, that tensor_at() reads as finite numbers. */
int safetensors_require(const struct safetensors *file, const char *name, int rank,
                        const int64_t *shape, const struct tensor **tensor, struct error *error);

/* Writes the widest types first, so that each tensor is aligned. The values of `metadata` are
 * strings. Errors of the stream are left in it. */
int safetensors_write(FILE *stream, json_t *metadata, const struct tensor *tensors, int count,
                      struct error *error);

int64_t tensor_count(const struct tensor *tensor);
int64_t tensor_bytes(const struct tensor *tensor);

/* An element, by its row-major position; NaN for a type that it does not read. */
double tensor_at(const struct tensor *tensor, int64_t index);
