/* ctrlctl fit: a program of its own (tools/fit), since loading LAPACK would slow every command. */
#include "tools/ctrlctl/commands.h"

const struct command fit_command = {
    .name = "fit",
    .summary = FIT_SUMMARY,
    .program = "ctrlctl-fit",
};
