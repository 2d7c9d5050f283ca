/* Whole files: read within a limit, replaced in one step, hashed. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "lib/base/error.h"

#define HASH_TEXT_SIZE 65

/* [setup] Reads a regular file of at most `limit` bytes; a zero byte follows the data. */
int file_read(const char *path, size_t limit, char **data, size_t *size, struct error *error);

/* [setup] `path` if it is absolute, else `directory`/`path`. The caller frees it. */
char *file_resolve(const char *directory, const char *path);

/* [setup] SHA-256, in hexadecimal. */
void file_hash(const void *data, size_t size, char hash[HASH_TEXT_SIZE]);

/* A file being written. Its destination is untouched until output_commit(). */
struct output {
    FILE *stream;
    char *path;
    char *temporary; /* NULL when writing straight to a pipe or a device */
};

/* [setup] */
int output_open(struct output *output, const char *path, struct error *error);

/* [setup] Whether output_open() would work, for asking before long work. It keeps nothing open, so
 * that Ctrl-C leaves no stray file. */
int output_check(const char *path, struct error *error);

/* [setup] Puts the file in place. */
int output_commit(struct output *output, struct error *error);

/* [setup] Releases a zeroed, open or committed output; drops what was not committed. */
void output_close(struct output *output);
