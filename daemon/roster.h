/* The rig files that the command line stands for. All [setup]. */
#pragma once

#include "daemon/options.h"

#define MAX_LOOPS 32

struct roster {
    char *paths[MAX_LOOPS];
    int count;
};

/* Fills a zeroed roster. A directory stands for its *.yaml in order, but for files of models. */
int roster_read(const struct options *options, struct roster *roster, struct error *error);

void roster_close(struct roster *roster);
