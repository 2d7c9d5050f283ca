#include "daemon/client.h"

#include <poll.h>

#include "daemon/daemon.h"
#include "daemon/requests.h"
#include "daemon/setpoints.h"
#include "ipc/message.h"

/* Well under the usual limit of 1024 descriptors, so that a `stop` can always connect. */
#define MAX_CLIENTS 256

/* Those with no right have places of their own, just to be told so. */
#define MAX_STRANGERS 16

struct client *client_hold(struct client *client)
{
    if (client)
        client->references++;
    return client;
}

void client_release(struct client *client)
{
    if (client && --client->references == 0)
        free(client);
}

void client_close(struct client *client)
{
    struct daemon *daemon = client->daemon;
    struct client **link = &daemon->clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    for (int i = 0; i < daemon->loop_count; i++)
        setpoints_release(daemon->loops[i], client);
    scribe_let_go(TAKE(client->scribe));
    sd_event_source_disable_unref(client->source);
    close(client->socket);
    client->socket = -1;
    client_release(client);
}

bool client_is_connected(const struct client *client)
{
    return client->socket >= 0 && poll(&(struct pollfd){client->socket, 0, 0}, 1, 0) == 0;
}

/* A hang-up shows only after all that was sent before it. */
static void serve(struct client *client)
{
    json_auto_t *request = NULL;
    client->descriptor = -1;
    int result = request_receive(client->socket, &request, &client->descriptor);
    if (result > 0) {
        client->unanswered++;
        requests_serve(client, request);
    }
    close_at_exit(&client->descriptor);
    if (result < 0 || client->right == RIGHT_NONE)
        client_close(client);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *argument)
{
    (void)source, (void)fd, (void)events;
    struct client *client = argument;
    struct daemon *daemon = client->daemon;
    serve(client);
    daemon_attend(daemon);
    return 0;
}

static bool is_idle(const struct client *client)
{
    for (int i = 0; i < client->daemon->loop_count; i++)
        if (client->daemon->loops[i]->lease_holder == client)
            return false;
    if (client->scribe && !client->scribe->done)
        return false;
    return !client->unanswered && poll(&(struct pollfd){client->socket, POLLIN, 0}, 1, 0) == 0;
}

/* The oldest of those with the least right, from `lowest` on. */
static struct client *find_least(const struct daemon *daemon, enum right lowest, bool idle)
{
    struct client *least = NULL;
    for (struct client *client = daemon->clients; client; client = client->next)
        if (client->right >= lowest && (!least || client->right < least->right) &&
            (!idle || is_idle(client)))
            least = client;
    return least;
}

/* A newcomer may bring a stop, so another connection has to go: an idle one, unless busy ones would
 * take all the descriptors. */
static void make_room(struct daemon *daemon, bool stranger)
{
    int count = 0;
    for (const struct client *client = daemon->clients; client; client = client->next)
        count += (client->right == RIGHT_NONE) == stranger;
    struct client *leaving = NULL;
    if (stranger && count >= MAX_STRANGERS)
        leaving = find_least(daemon, RIGHT_NONE, false);
    else if (count >= MAX_CLIENTS)
        leaving = find_least(daemon, RIGHT_WATCH, count < 2 * MAX_CLIENTS);
    if (leaving)
        client_close(leaving);
}

void client_accept(struct daemon *daemon, int listener)
{
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    CLEANUP(free_at_exit) struct client *client = calloc(1, sizeof *client);
    socklen_t size = sizeof client->peer;
    if (socket < 0 || !client ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &client->peer, &size) < 0 ||
        sd_event_add_io(daemon->event, &client->source, socket, EPOLLIN, on_readable, client) < 0) {
        close_at_exit(&socket);
        return;
    }
    client->daemon = daemon;
    client->references = 1;
    client->socket = socket;
    client->right = rights_of_peer(&daemon->options->rights, socket, &client->peer);
    make_room(daemon, client->right == RIGHT_NONE);
    struct client **link = &daemon->clients;
    while (*link)
        link = &(*link)->next;
    *link = TAKE(client);
}

/* A client that cannot take its reply is cut off; its own event then closes it. */
static void after_sending(struct client *client, int result)
{
    client->unanswered--;
    if (result < 0)
        shutdown(client->socket, SHUT_RDWR);
}

void client_reply(struct client *client, json_t *fields, int descriptor)
{
    if (client && client->socket >= 0)
        after_sending(client, reply_ok(client->socket, fields, descriptor));
    else
        json_decref(fields);
}

void client_reply_tick(struct client *client, int64_t tick)
{
    client_reply(client, json_pack("{s:I}", "tick", (json_int_t)tick), -1);
}

void client_refuse(struct client *client, int result, const struct error *error)
{
    char text[ERROR_TEXT_SIZE];
    if (client && client->socket >= 0)
        after_sending(client,
                      reply_error(client->socket, error_text(error, text), result == -EINVAL));
}
