/* The flight recorder: a file for each incident, with the seconds around it. All [setup], on the
 * main thread. */
#pragma once

#include "daemon/scribe.h"

#define FLIGHT_AFTER 1.0 /* s */

struct loop;

struct flight {
    struct {
        struct scribe *scribe;
        int64_t tick;    /* of the incident that it writes */
        int64_t covered; /* the first tick after that file */
        int64_t quiet;   /* incidents before this tick get no file of their own */
    } kinds[INCIDENT_KINDS];
    json_t *last;    /* the path of the newest whole file, or NULL */
    json_t *failure; /* why the newest could not be written, or NULL */
};

/* Starts a file for each new incident, and logs those that are finished. */
void flight_attend(struct loop *loop);

/* Once the tick has ended: gives the files a moment to be finished. */
void flight_close(struct loop *loop);

/* For the loop's status; NULL if it is off. */
json_t *flight_describe(const struct loop *loop);
