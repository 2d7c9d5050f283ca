/* What ctrld's command line says. */
#pragma once

#include "daemon/rights.h"

struct options {
    const char *socket; /* NULL for the default */
    const char **sets;
    int set_count;
    char **rigs; /* files, and directories of them */
    int rig_count;
    double load_timeout; /* s */
    struct rights rights;
};
