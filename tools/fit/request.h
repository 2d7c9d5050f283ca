/* What `ctrlctl fit` was asked for. */
#pragma once

#include "lib/fitting/search.h"
#include "tools/ctrlctl/command.h"

struct request {
    struct koopman_signals signals;
    struct columns columns;
    struct wishes wishes; /* but for the terms, which depend on the data */
    int steps;            /* 0 to choose */
    double skip;
    char *lists[3]; /* copies of the options, which `columns` points into */
};

/* Close it whatever the result. */
int request_read(struct request *request, const struct arguments *arguments, struct error *error);
void request_close(struct request *request);

/* The command without its folders and outputs, for the artefact. The caller frees it. */
char *request_describe(const struct arguments *arguments);
