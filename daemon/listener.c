#include "daemon/listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "ipc/address.h"
#include "lib/base/macros.h"

#define REMEDY "choose another path with --socket"

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int remove_stale(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return FAIL_WITH(error, -EINVAL, REMEDY, "%s exists and is not a socket", path);
    CLEANUP(close_at_exit) int probe = new_socket();
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ||
        errno != ECONNREFUSED)
        return FAIL_WITH(error, -EADDRINUSE, "stop it, or " REMEDY,
                         "another daemon is listening at %s", path);
    return unlink(path) < 0 ? FAIL_WITH(error, -EIO, REMEDY, "cannot replace %s: %m", path) : 0;
}

int listener_inherit(struct listener *listener, struct error *error)
{
    int count = sd_listen_fds(true);
    int fd = SD_LISTEN_FDS_START;
    socklen_t size = sizeof listener->address;
    if (count == 0)
        return 0;
    if (count != 1 || sd_is_socket_unix(fd, SOCK_SEQPACKET, true, NULL, 0) <= 0 ||
        getsockname(fd, (struct sockaddr *)&listener->address, &size) < 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return FAIL_WITH(error, -EINVAL, "give the socket unit one ListenSequentialPacket=",
                         "what the daemon inherited is not one listening SOCK_SEQPACKET socket");
    listener->socket = fd;
    listener->inherited = true;
    return 0;
}

int listener_open(struct listener *listener, const char *path, bool shared, struct error *error)
{
    if (listener->inherited)
        return 0;
    struct sockaddr_un *address = &listener->address;
    int result = socket_address(address, path, geteuid());
    if (result < 0)
        return FAIL_WITH(error, -EINVAL, REMEDY, "the socket's path is %s",
                         result == -ENAMETOOLONG ? "over 107 bytes long" : "empty");
    struct sockaddr_un copy = *address;
    const char *folder = dirname(copy.sun_path);
    if (strcmp(address->sun_path, SYSTEM_SOCKET) == 0)
        mkdir(folder, 0755);
    /* Of two daemons that start at once, neither may take the other's socket for a stale one. */
    CLEANUP(close_at_exit) int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return FAIL_WITH(error, -EINVAL, REMEDY, "cannot put the socket in %s: %m", folder);
    TRY(remove_stale(address, error));

    /* The file takes the socket's own mode, less the umask. */
    int fd = new_socket();
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (struct sockaddr *)address, sizeof *address) < 0 ||
        (shared && chmod(address->sun_path, 0666) < 0) || listen(fd, SOMAXCONN) < 0) {
        result = FAIL_WITH(error, -EIO, REMEDY, "cannot listen at %s: %m", address->sun_path);
        close_at_exit(&fd);
        return result;
    }
    listener->socket = fd;
    return 0;
}

void listener_close(struct listener *listener)
{
    if (listener->socket < 0)
        return;
    if (!listener->inherited)
        unlink(listener->address.sun_path);
    close(listener->socket);
    listener->socket = -1;
}
