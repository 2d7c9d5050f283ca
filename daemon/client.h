/* The connections to the daemon's socket. All [setup], on the main thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#include "daemon/rights.h"

struct daemon;
struct loop;
struct scribe;

struct client {
    struct client *next; /* in the daemon's list, oldest first */
    struct daemon *daemon;
    int references; /* the list's, and one for each request that is under way */
    int socket;     /* -1 once it is closed */
    sd_event_source *source;
    struct ucred peer;
    enum right right;
    int descriptor;        /* that came with the request being served, or -1 */
    struct scribe *scribe; /* of its last recording, or NULL */
    int unanswered;
    int stops;                  /* `stop` requests among those */
    const struct loop *stopped; /* the loop that they wait for; NULL for all */
};

/* Takes a connection that waits on the daemon's listening socket. */
void client_accept(struct daemon *daemon, int listener);

/* Ends the connection and its lease. */
void client_close(struct client *client);

/* Keep a client's memory for as long as a request of its is under way. Both accept NULL. */
struct client *client_hold(struct client *client);
void client_release(struct client *client);

bool client_is_connected(const struct client *client);

/* Each request gets one of these. They do nothing for a client that has gone, or NULL. `fields` is
 * released, and may be NULL; `descriptor` may be -1; -EINVAL as `result` means bad input. */
void client_reply(struct client *client, json_t *fields, int descriptor);
void client_reply_tick(struct client *client, int64_t tick);
void client_refuse(struct client *client, int result, const struct error *error);
