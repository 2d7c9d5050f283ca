/* What ctrld's command line says. */
#pragma once

#include "daemon/rights.h"

#define MEGABYTE 1e6

struct flight_options {
    char *folder;   /* NULL if there is none */
    double seconds; /* before an incident; 0 if the flight recorder is off */
    double cap;     /* on disk, MB */
    double memory;  /* for each loop's logbook, MB */
};

struct options {
    const char *socket; /* NULL for the default */
    const char **sets;
    int set_count;
    char **rigs; /* files, and directories of them */
    int rig_count;
    double load_timeout; /* s */
    struct rights rights;
    struct flight_options flight;
};
