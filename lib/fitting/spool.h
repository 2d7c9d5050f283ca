/* Rows of doubles in a temporary file, so that a log of any length takes the same memory.
 * All [setup]. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "lib/base/macros.h"

#define SPOOL_MAX_WINDOW 16384 /* rows */

struct spool {
    int width;
    int64_t count;
    FILE *file;
    double *cache;
    int64_t capacity; /* of the cache, in rows */
    int64_t first;    /* the rows that it holds */
    int64_t held;
    bool failed;
};

/* In $TMPDIR, or else /var/tmp, which unlike /tmp is never memory. */
int spool_open(struct spool *spool, int width, struct error *error);

/* Accepts a zeroed spool. */
void spool_close(struct spool *spool);

void spool_append(struct spool *spool, const double *row);

/* `count` rows, until the next call. Zeros if the file fails. */
const double *spool_rows(struct spool *spool, int64_t first, int count);

/* Whether all that was written and read so far is sound. Call it between writing and reading. */
int spool_check(struct spool *spool, struct error *error);
