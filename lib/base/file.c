#include "lib/base/file.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include <sha2.h>

#include "lib/base/macros.h"

int file_read(const char *path, size_t limit, char **data, size_t *size, struct error *error)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    CLEANUP(close_at_exit) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return FAIL(error, -EINVAL, "cannot open %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, -EINVAL, "%s is not a regular file", path);
    if ((size_t)status.st_size > limit)
        return FAIL(error, -EINVAL, "%s is larger than the limit of %zu KiB", path, limit >> 10);

    CLEANUP(free_at_exit) char *buffer = malloc(status.st_size + 1);
    if (!buffer)
        return FAIL_MEMORY(error);
    ssize_t length = read(fd, buffer, status.st_size);
    if (length < 0)
        return FAIL(error, -EIO, "cannot read %s: %m", path);
    if (length != status.st_size)
        return FAIL(error, -EIO, "%s changed while it was read", path);
    buffer[length] = 0;
    *data = TAKE(buffer);
    *size = length;
    return 0;
}

char *file_resolve(const char *directory, const char *path)
{
    if (path[0] == '/' || strcmp(directory, ".") == 0)
        return strdup(path);
    char *joined;
    return asprintf(&joined, "%s/%s", directory, path) < 0 ? NULL : joined;
}

void file_hash(const void *data, size_t size, char hash[HASH_TEXT_SIZE])
{
    SHA256Data(data, size, hash);
}

int output_open(struct output *output, const char *path, struct error *error)
{
    struct stat status;
    int exists = stat(path, &status) == 0;
    int direct = exists && !S_ISREG(status.st_mode);
    *output = (struct output){.path = exists && !direct ? realpath(path, NULL) : strdup(path)};
    if (!output->path)
        return FAIL_MEMORY(error);
    char *temporary = NULL;
    if (!direct && asprintf(&temporary, "%s.%d.tmp", output->path, getpid()) < 0)
        return FAIL_MEMORY(error);
    output->stream = direct ? fopen(path, "we") : fopen(temporary, "wxe");
    if (!output->stream) {
        error_cause(error, "cannot write %s: %m", path);
        free(temporary);
        return -EINVAL;
    }
    output->temporary = temporary;
    return 0;
}

int output_check(const char *path, struct error *error)
{
    struct stat status;
    CLEANUP(output_close) struct output trial = {0};
    int is_pipe = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    return is_pipe ? 0 : output_open(&trial, path, error);
}

int output_commit(struct output *output, struct error *error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        (output->temporary &&
         (fsync(fileno(output->stream)) < 0 || rename(output->temporary, output->path) < 0)))
        return FAIL(error, -EIO, "cannot write %s: %m", output->path);
    free(TAKE(output->temporary));
    return 0;
}

void output_close(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}
