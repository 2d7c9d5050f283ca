/* The flight recorder's folder. Each kind of file has its own share of the cap, so that no kind can
 * push out another. All [setup]. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

/* One file, among those of its kind. */
struct shelf {
    const char *folder;
    const char *kind;
    int64_t most_bytes; /* for all of that kind */
    char name[NAME_MAX + 1];
};

/* The absolute path of `given` or, for NULL, of the usual folder. The caller frees it. NULL if the
 * environment names none. */
char *archive_folder(const char *given);

/* Names the file by its time (ns since 1970), its loop and its kind. */
void archive_name(struct shelf *shelf, uint64_t time, const char *loop);

/* Makes the folder if need be, and the file. */
int archive_create(const struct shelf *shelf, int *fd, struct error *error);

/* Once the file is written: removes the oldest others of its kind that do not fit beside it; or, if
 * it is not `worth_keeping`, the file itself. */
void archive_tidy(const struct shelf *shelf, bool worth_keeping);
