/* Who may do what, by the credentials of a connection. All [setup]. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "lib/base/error.h"

/* Each includes those before it. */
enum right {
    RIGHT_NONE,
    RIGHT_WATCH,
    RIGHT_COMMAND,
    RIGHT_LOAD,
    RIGHT_ALL, /* root and the daemon's own user */
};

struct rights {
    struct {
        const char *name; /* NULL for the usual one, until rights_find_groups() */
        bool exists;
        gid_t id;
    } groups[RIGHT_ALL];
    char *directories; /* from which RIGHT_LOAD takes files, as a node's `fence`; may be NULL */
};

int rights_add_directory(struct rights *rights, const char *path, struct error *error);

/* A group that was named must exist; a usual one need not. */
int rights_find_groups(struct rights *rights, struct error *error);

/* Whether anyone but root and the daemon's user can have a right. */
bool rights_are_shared(const struct rights *rights);

enum right rights_of_peer(const struct rights *rights, int socket, const struct ucred *peer);

/* Refuses `request`, naming the group that it takes, unless `held` includes `needed`. */
int rights_check(const struct rights *rights, enum right held, enum right needed,
                 const char *request, struct error *error);

/* The fence for the files that someone with `held` names. The caller frees it. */
int rights_fence(const struct rights *rights, enum right held, char **fence, struct error *error);
