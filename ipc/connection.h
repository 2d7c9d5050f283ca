/* The inside of a libctrld client, shared by its parts: the connection, samples, setpoints and
 * trajectories. */
#pragma once

#include <ctrld/client.h>
#include <jansson.h>

#include "ipc/setpoint_ring.h"
#include "ipc/state_ring.h"

struct following {
    struct ctrld_trajectory trajectory; /* no points while none is followed */
    struct state_ring clock;            /* a second reader of the client's mapping */
    uint64_t start;                     /* the tick of time 0 */
    uint64_t sent;                      /* the tick that the last setpoint was for */
    int point;                          /* the last one that is not in the future, or 0 */
};

struct ctrld_client {
    int socket;        /* -1 until connected */
    bool gone;         /* the connection has ended */
    double timeout;    /* s */
    double next_check; /* when connection_gone() may poll again */
    char *reply;
    struct state_ring samples;
    struct setpoint_ring setpoints;
    struct following following;
    char error[4096];
};

/* [rt] Sets the client's error text. */
__attribute__((format(printf, 2, 3))) void connection_explain(struct ctrld_client *client,
                                                              const char *format, ...);

/* [rt] The same, and yields `code`, a negative errno. */
#define CLIENT_FAIL(client, code, ...) (connection_explain(client, __VA_ARGS__), (code))
#define CLIENT_FAIL_GONE(client) CLIENT_FAIL(client, -EPIPE, "the connection to ctrld has ended")

/* [rt] CLOCK_MONOTONIC, s. */
double connection_now(void);

/* [setup] Sleeps until the connection ends or `seconds` have passed. Returns 0, or -EINTR. */
int connection_sleep(struct ctrld_client *client, double seconds);

/* [rt] Whether the connection has ended, as of a millisecond ago at most. */
bool connection_gone(struct ctrld_client *client);

/* [setup] Sends a request, with the descriptor `sent` unless that is -1, and judges its reply. The
 * caller releases `*reply` and `*descriptor`; with `descriptor` NULL none is accepted. */
int connection_exchange(struct ctrld_client *client, json_t *request, int sent, json_t **reply,
                        int *descriptor);

/* [setup] Sends a request whose reply carries a segment, and returns its descriptor. */
int connection_fetch(struct ctrld_client *client, const char *request, const char *loop);

/* [setup] ctrld_wait(), for any reader of the attached loop. */
int connection_await_sample(struct ctrld_client *client, const struct state_ring *reader,
                            double seconds);

/* [setup] Ends the connection from this side. */
void connection_end(struct ctrld_client *client);
