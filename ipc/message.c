#include "ipc/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int socket_error(void)
{
    return errno == ECONNRESET ? -EPIPE : -errno;
}

static int send_packet(int socket, struct iovec data, int descriptor)
{
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    union descriptor_space control = {.bytes = {0}};
    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? socket_error() : 0;
}

int message_send(int socket, const json_t *message, int descriptor)
{
    char *text = json_dumps(message, JSON_COMPACT);
    if (!text)
        return -ENOMEM;
    struct iovec data = {text, strlen(text)};
    int result =
        data.iov_len > MESSAGE_MAX_SIZE ? -EMSGSIZE : send_packet(socket, data, descriptor);
    free(text);
    return result;
}

/* Returns the packet's whole length, which may be more than was stored. */
static ssize_t receive_packet(int socket, struct iovec data, int *descriptor)
{
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    union descriptor_space control;
    if (descriptor) {
        /* Room for exactly one: the kernel closes those that do not fit. */
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_LEN(sizeof *descriptor);
    }
    ssize_t length = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return socket_error();
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (descriptor && header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(header), sizeof *descriptor);
    return length == 0 ? -EPIPE : length;
}

static int parse(const char *text, size_t length, json_t **message)
{
    if (length > MESSAGE_MAX_SIZE)
        return -EMSGSIZE;
    json_auto_t *parsed = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(parsed))
        return -EBADMSG;
    *message = json_incref(parsed);
    return 0;
}

int message_receive(int socket, json_t **message, int *descriptor)
{
    char *text = malloc(MESSAGE_MAX_SIZE);
    if (!text)
        return -ENOMEM;
    int received = -1;
    ssize_t length = receive_packet(socket, (struct iovec){text, MESSAGE_MAX_SIZE},
                                    descriptor ? &received : NULL);
    int result = length < 0 ? (int)length : parse(text, length, message);
    free(text);
    if (result == 0 && descriptor)
        *descriptor = received;
    else if (received >= 0)
        close(received);
    return result;
}

/* What is wrong with a request's frame, or NULL. */
static const char *request_problem(const json_t *request)
{
    const json_t *loop = json_object_get(request, "loop");
    if (json_integer_value(json_object_get(request, "version")) != PROTOCOL_VERSION)
        return "the request's \"version\" is not the daemon's; use a client of the same release";
    if (!json_is_string(json_object_get(request, "request")))
        return "\"request\" must be a string";
    if (loop && !json_is_string(loop))
        return "\"loop\" must be a string";
    return NULL;
}

int request_receive(int socket, json_t **request, int *descriptor)
{
    json_auto_t *message = NULL;
    int result = message_receive(socket, &message, descriptor);
    if (result == -EMSGSIZE)
        return reply_error(socket, "the request is over 128 KiB", true);
    if (result == -EBADMSG)
        return reply_error(socket, "a request must be one JSON object with distinct keys", true);
    if (result < 0)
        return result == -EAGAIN ? 0 : result;
    const char *problem = request_problem(message);
    if (problem)
        return reply_error(socket, problem, true);
    *request = json_incref(message);
    return 1;
}

int reply_ok(int socket, json_t *fields, int descriptor)
{
    json_auto_t *owned = fields;
    json_auto_t *reply = json_pack("{s:b}", "ok", true);
    if (!reply || (owned && json_object_update(reply, owned) < 0))
        return -ENOMEM;
    int result = message_send(socket, reply, descriptor);
    if (result == -EMSGSIZE)
        return reply_error(socket, "the reply is over 128 KiB; ask about one loop", false);
    return result;
}

/* Text may quote a user's bytes, or have been cut inside a character. */
json_t *message_string(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *copy = strdup(text);
    for (char *byte = copy; byte && *byte; byte++)
        if (*byte & 0x80)
            *byte = '?';
    string = json_string(copy);
    free(copy);
    return string;
}

int reply_error(int socket, const char *text, bool bad_input)
{
    json_auto_t *reply = json_pack("{s:b, s:o, s:b}", "ok", false, "error", message_string(text),
                                   "bad_input", bad_input);
    return reply ? message_send(socket, reply, -1) : -ENOMEM;
}

bool message_is_strings(const json_t *member)
{
    for (size_t i = 0; i < json_array_size(member); i++)
        if (!json_is_string(json_array_get(member, i)))
            return false;
    return json_is_array(member) && json_array_size(member) <= MESSAGE_MAX_STRINGS;
}
