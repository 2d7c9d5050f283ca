/* The daemon's listening socket, and its file. All [setup]. */
#pragma once

#include <sys/un.h>

#include "lib/base/error.h"

struct listener {
    int socket; /* -1 if it is closed */
    struct sockaddr_un address;
};

/* Listens at `path`, or at the default for NULL, for this user alone. Replaces a socket that a
 * killed daemon left, and nothing else. */
int listener_open(struct listener *listener, const char *path, struct error *error);

/* Removes the file. Accepts a closed listener. */
void listener_close(struct listener *listener);
