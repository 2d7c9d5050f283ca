/* What the commands of ctrlctl share: their description, argument parsing and reporting. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* the run or the check failed */
    EXIT_USAGE = 2,  /* bad usage or bad input */
};

#define COMMAND_MAX_OPTIONS 16

struct command_option {
    const char *name;  /* without the dashes */
    char letter;       /* 0 for none */
    const char *value; /* the value's name in the help; NULL for a flag; NAME... takes several */
    const char *help;
};

struct arguments {
    const struct command *command;
    const char *socket; /* NULL unless given */
    const char *loop;   /* NULL unless given */
    bool json;
    const char **sets; /* each --set KEY=VALUE, in order */
    int set_count;
    const char **repeated; /* each value of the command's repeatable option, in order */
    int repeated_count;
    char **operands;
    int operand_count;
    const char *values[COMMAND_MAX_OPTIONS]; /* by option; "" for a flag that is present */
};

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;  /* one line */
    const char *details;  /* may be NULL */
    int min_operands;
    int max_operands;       /* -1 for any number */
    bool live;              /* talks to the daemon */
    bool reads_rig;         /* takes --set */
    const char *repeatable; /* the name of an option that may come several times, or NULL */
    const char *program; /* beside ctrlctl: it takes all the words, and nothing else here counts */
    struct command_option options[COMMAND_MAX_OPTIONS];
    int (*run)(const struct arguments *arguments); /* returns the exit status */
};

/* Parses the words after the command's name and runs it. Returns the exit status. */
int command_main(const struct command *command, int argc, char **argv);

/* The exit status, once the output has been written. */
int command_finish(int status);

/* The value of one of the command's own options; NULL if it was not given. */
const char *option_text(const struct arguments *arguments, const char *name);

/* Read an option's value within [min, max]; `*value` stays as it is if the option is absent. */
int option_real(const struct arguments *arguments, const char *name, double min, double max,
                double *value, struct error *error);
int option_whole(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
                 int64_t *value, struct error *error);

/* Prints the error (with --json, as {"error": ...} on stdout too) and returns the exit status
 * that goes with the negative errno `code`. */
int report_failure(const struct arguments *arguments, int code, const struct error *error);

/* Prints one JSON object on stdout and releases it. */
void report_json(json_t *object);
