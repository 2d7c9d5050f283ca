#include "lib/fitting/spool.h"

#include <limits.h>
#include <string.h>

#define CACHE_BYTES (4 << 20)
#define READ_AHEAD 128 /* rows */

int spool_open(struct spool *spool, int width, struct error *error)
{
    const char *directory = getenv("TMPDIR") ?: "/var/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ctrld-fit-XXXXXX", directory);
    CLEANUP(close_at_exit) int fd = mkstemp(path);
    if (fd < 0)
        return FAIL_WITH(error, -EIO, "set TMPDIR", "cannot make a file in %s: %m", directory);
    unlink(path);
    spool->width = width;
    spool->capacity = SPOOL_MAX_WINDOW + READ_AHEAD + CACHE_BYTES / (width * sizeof(double));
    spool->cache = calloc(spool->capacity, width * sizeof(double));
    if (!spool->cache || !(spool->file = fdopen(fd, "w+")))
        return FAIL_MEMORY(error);
    take_fd(&fd);
    return 0;
}

void spool_close(struct spool *spool)
{
    fclose_at_exit(&spool->file);
    free(spool->cache);
    *spool = (struct spool){0};
}

void spool_append(struct spool *spool, const double *row)
{
    fwrite_unlocked(row, sizeof *row, spool->width, spool->file);
    spool->count++;
}

const double *spool_rows(struct spool *spool, int64_t first, int count)
{
    if (first < spool->first || first + count > spool->first + spool->held) {
        bool whole = spool->count <= spool->capacity;
        int64_t left = spool->count - first;
        spool->first = whole ? 0 : first;
        spool->held = whole ? spool->count : count + READ_AHEAD < left ? count + READ_AHEAD : left;
        ssize_t row = spool->width * (ssize_t)sizeof(double);
        if (pread(fileno(spool->file), spool->cache, spool->held * row, spool->first * row) !=
            spool->held * row) {
            memset(spool->cache, 0, spool->held * row);
            spool->failed = true;
        }
    }
    return spool->cache + (first - spool->first) * spool->width;
}

int spool_check(struct spool *spool, struct error *error)
{
    if (fflush(spool->file) != 0 || ferror(spool->file) || spool->failed)
        return FAIL_WITH(error, -EIO, "set TMPDIR to a folder with more room",
                         "cannot keep the samples in a temporary file");
    return 0;
}
