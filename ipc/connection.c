#include "ipc/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "ipc/address.h"
#include "ipc/message.h"

#define MAX_TIMEOUT 86400.0 /* s */
#define CHECK_INTERVAL 1e-3 /* s */

struct ctrld_client *ctrld_new(void)
{
    struct ctrld_client *client = calloc(1, sizeof *client);
    if (client) {
        client->socket = -1;
        client->timeout = CTRLD_DEFAULT_TIMEOUT;
    }
    return client;
}

void ctrld_free(struct ctrld_client *client)
{
    if (!client)
        return;
    if (client->socket >= 0)
        close(client->socket);
    segment_close(&client->samples.segment);
    segment_close(&client->setpoints.segment);
    free(client->reply);
    free(client);
}

const char *ctrld_error(const struct ctrld_client *client)
{
    return client->error;
}

void connection_explain(struct ctrld_client *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(client->error, sizeof client->error, format, arguments);
    va_end(arguments);
}

int ctrld_set_timeout(struct ctrld_client *client, double seconds)
{
    if (!(seconds > 0 && seconds <= MAX_TIMEOUT))
        return CLIENT_FAIL(client, -EINVAL, "a timeout must be above 0 and at most %g s",
                           MAX_TIMEOUT);
    client->timeout = seconds;
    return 0;
}

double connection_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static struct timespec to_timespec(double seconds)
{
    int64_t ns = seconds > 0 ? (int64_t)(seconds * 1e9) : 0;
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

/* Returns 1 on one of `events` or a hang-up, 0 after `seconds`, or a negative errno. */
static int await(int socket, short events, double seconds)
{
    struct pollfd watched = {.fd = socket, .events = events};
    struct timespec span = to_timespec(seconds);
    int count = ppoll(&watched, 1, &span, NULL);
    return count < 0 ? -errno : count;
}

int connection_sleep(struct ctrld_client *client, double seconds)
{
    int result = await(client->socket, POLLRDHUP, seconds);
    client->gone |= result > 0;
    return result < 0 ? result : 0;
}

bool connection_gone(struct ctrld_client *client)
{
    double now = connection_now();
    if (!client->gone && now >= client->next_check) {
        client->next_check = now + CHECK_INTERVAL;
        connection_sleep(client, 0);
    }
    return client->gone;
}

void connection_end(struct ctrld_client *client)
{
    shutdown(client->socket, SHUT_RDWR);
    client->gone = true;
}

/* connect() blocks while a stopped daemon's backlog is full; only SO_SNDTIMEO bounds that. */
static int connect_within(int socket, const struct sockaddr_un *address, double seconds)
{
    double deadline = connection_now() + seconds;
    for (;;) {
        struct timespec span = to_timespec(deadline - connection_now());
        struct timeval limit = {span.tv_sec, span.tv_nsec / 1000 | 1}; /* 0 would mean for ever */
        if (setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
            connect(socket, (const struct sockaddr *)address, sizeof *address) == 0)
            return 0;
        if (errno != EINTR)
            return errno == EAGAIN ? -ETIMEDOUT : -errno;
    }
}

static int connect_to(struct ctrld_client *client, const char *path)
{
    struct sockaddr_un address;
    if (socket_address(&address, path, geteuid()) < 0)
        return CLIENT_FAIL(client, -EINVAL, "the socket's path must have 1 to %zu bytes",
                           sizeof address.sun_path - 1);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int result = connection < 0 ? -errno : connect_within(connection, &address, client->timeout);
    if (result == 0) {
        client->socket = connection;
        return 0;
    }
    if (connection >= 0)
        close(connection);
    bool absent = result == -ENOENT || result == -ECONNREFUSED;
    return CLIENT_FAIL(client, result, "cannot reach ctrld at %s: %s%s", address.sun_path,
                       strerror(-result),
                       absent ? "; start it, or name its socket in CTRLD_SOCKET" : "");
}

int ctrld_connect(struct ctrld_client *client, const char *path)
{
    if (client->socket >= 0)
        return CLIENT_FAIL(client, -EISCONN, "the client has been connected before");
    int result = connect_to(client, path);
    /* A user's daemon that is there but stuck must not send its commands to another rig. */
    bool no_daemon =
        result == -ENOENT || result == -ECONNREFUSED || result == -EACCES || result == -EINVAL;
    if (!no_daemon || socket_is_named(path) || geteuid() == 0)
        return result;

    char own_error[sizeof client->error];
    memcpy(own_error, client->error, sizeof own_error);
    int system_result = connect_to(client, SYSTEM_SOCKET);
    if (system_result == -ENOENT && result != -EINVAL)
        return CLIENT_FAIL(client, result, "%s", own_error);
    return system_result;
}

static int await_reply(struct ctrld_client *client, json_t **reply, int *descriptor)
{
    double deadline = connection_now() + client->timeout;
    for (;;) {
        int result = await(client->socket, POLLIN, deadline - connection_now());
        if (result == 0)
            return -ETIMEDOUT;
        if (result > 0)
            result = message_receive(client->socket, reply, descriptor);
        if (result != -EINTR && result != -EAGAIN)
            return result;
    }
}

/* Requests and replies may be out of step after a failure, so the connection ends. */
static int give_up(struct ctrld_client *client, int code)
{
    connection_end(client);
    if (code == -EPIPE)
        return CLIENT_FAIL_GONE(client);
    if (code == -ETIMEDOUT)
        return CLIENT_FAIL(client, code,
                           "ctrld did not reply within %g s; the request may still take effect",
                           client->timeout);
    if (code == -EBADMSG || code == -EMSGSIZE)
        return CLIENT_FAIL(client, -EPROTO, "the reply is not in ctrld's protocol");
    return CLIENT_FAIL(client, code, "cannot talk to ctrld: %s", strerror(-code));
}

int connection_exchange(struct ctrld_client *client, json_t *request, int sent, json_t **reply,
                        int *descriptor)
{
    if (client->socket < 0)
        return CLIENT_FAIL(client, -ENOTCONN, "the client is not connected");
    if (json_object_set_new(request, "version", json_integer(PROTOCOL_VERSION)) < 0)
        return CLIENT_FAIL(client, -ENOMEM, "out of memory");
    int result = message_send(client->socket, request, sent);
    if (result == -EMSGSIZE)
        return CLIENT_FAIL(client, result, "the request is over 128 KiB");
    if (result == 0)
        result = await_reply(client, reply, descriptor);
    if (result < 0)
        return give_up(client, result);

    const json_t *ok = json_object_get(*reply, "ok");
    const char *text = json_string_value(json_object_get(*reply, "error"));
    if (json_is_true(ok))
        return 0;
    if (!json_is_false(ok) || !text)
        return give_up(client, -EBADMSG);
    bool bad_input = json_is_true(json_object_get(*reply, "bad_input"));
    return CLIENT_FAIL(client, bad_input ? -EINVAL : -EREMOTEIO, "%s", text);
}

int ctrld_request(struct ctrld_client *client, const char *request, const char **reply)
{
    json_error_t problem;
    json_auto_t *parsed = json_loads(request, JSON_REJECT_DUPLICATES, &problem);
    json_auto_t *answer = NULL;
    int result = json_is_object(parsed)
                     ? connection_exchange(client, parsed, -1, &answer, NULL)
                     : CLIENT_FAIL(client, -EINVAL, "the request is not a JSON object: %s",
                                   parsed ? "it is an array" : problem.text);
    free(client->reply);
    client->reply = answer ? json_dumps(answer, 0) : NULL;
    if (reply)
        *reply = client->reply;
    if (answer && !client->reply)
        return CLIENT_FAIL(client, -ENOMEM, "out of memory");
    return result;
}

int connection_fetch(struct ctrld_client *client, const char *request, const char *loop)
{
    json_auto_t *name = loop ? json_string(loop) : NULL;
    if (loop && !name)
        return CLIENT_FAIL(client, -EINVAL, "the loop's name is not valid UTF-8");
    json_auto_t *message = json_pack("{s:s, s:O*}", "request", request, "loop", name);
    json_auto_t *reply = NULL;
    int descriptor = -1;
    int result = connection_exchange(client, message, -1, &reply, &descriptor);
    if (result < 0 && descriptor >= 0)
        close(descriptor);
    if (result < 0)
        return result;
    if (descriptor < 0)
        return CLIENT_FAIL(client, -EPROTO,
                           "no descriptor came with the reply; are too many files open?");
    return descriptor;
}
