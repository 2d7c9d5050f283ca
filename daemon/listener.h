/* The daemon's listening socket, and its file. All [setup]. */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "lib/base/error.h"

struct listener {
    int socket; /* -1 if it is closed */
    struct sockaddr_un address;
    bool inherited; /* its file is then the service manager's */
};

/* Takes the socket that a service manager has passed, if any. Call it before any thread starts. */
int listener_inherit(struct listener *listener, struct error *error);

/* Unless it has inherited a socket, listens at `path`, or at the default for NULL: for all users if
 * `shared`, else for this one. Replaces a socket that a killed daemon left, and nothing else. */
int listener_open(struct listener *listener, const char *path, bool shared, struct error *error);

/* Removes the file. Accepts a closed listener. */
void listener_close(struct listener *listener);
