#include "ipc/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static const char *named_path(const char *path)
{
    return path ? path : variable("CTRLD_SOCKET");
}

static int join(struct sockaddr_un *address, const char *start, const char *end)
{
    struct sockaddr_un joined = {.sun_family = AF_UNIX};
    if (!start || !*start)
        return -ENOENT;
    int length = snprintf(joined.sun_path, sizeof joined.sun_path, "%s%s", start, end);
    if (length >= (int)sizeof joined.sun_path)
        return -ENAMETOOLONG;
    *address = joined;
    return 0;
}

int socket_address(struct sockaddr_un *address, const char *path, uid_t user)
{
    if (socket_is_named(path))
        return join(address, named_path(path), "");
    if (user == 0)
        return join(address, SYSTEM_SOCKET, "");
    const char *runtime = variable("XDG_RUNTIME_DIR");
    if (runtime)
        return join(address, runtime, "/ctrld.sock");
    return join(address, variable("HOME"), "/.ctrld.sock");
}

bool socket_is_named(const char *path)
{
    return named_path(path) != NULL;
}
