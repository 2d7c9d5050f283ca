/* Where the daemon's socket is. The daemon and its clients both ask here. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define SYSTEM_SOCKET "/run/ctrld/ctrld.sock"

/* [setup] The address of `path`. With NULL, the first of: $CTRLD_SOCKET; SYSTEM_SOCKET if `user`
 * (pass geteuid()) is root; $XDG_RUNTIME_DIR/ctrld.sock; $HOME/.ctrld.sock. None of the defaults is
 * in a directory where others may write. -ENAMETOOLONG past 107 bytes; -ENOENT if `path` is empty
 * or the environment names no directory. */
int socket_address(struct sockaddr_un *address, const char *path, uid_t user);

/* [setup] Whether `path` or $CTRLD_SOCKET names the socket, so that no default applies. */
bool socket_is_named(const char *path);
