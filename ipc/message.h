/* The control protocol's packets: one JSON object each, a reply perhaps with a descriptor.
 * docs/protocol.md lists the requests. Nothing here blocks or raises SIGPIPE. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define PROTOCOL_VERSION 1
#define MESSAGE_MAX_SIZE 131072 /* bytes */

/* [setup] Sends one object, with a copy of `descriptor` unless that is -1. -EMSGSIZE if it is too
 * long; -EAGAIN if the peer's queue is full; -EPIPE if the peer has gone. */
int message_send(int socket, const json_t *message, int descriptor);

/* [setup] Receives one object, which the caller releases. `*descriptor` is the one that came with
 * it, or -1; with `descriptor` NULL none is accepted. -EAGAIN if nothing waits; -EPIPE if the peer
 * has gone. After -EMSGSIZE (too long) and -EBADMSG (not one JSON object with distinct keys) the
 * packet is consumed, and the connection is still good. */
int message_receive(int socket, json_t **message, int *descriptor);

/* [setup] The daemon's message_receive(). Returns 1 with a request of this protocol version, whose
 * "request" is a string and whose "loop" is a string or absent. Returns 0 if nothing waits, or if
 * the packet was bad and has been refused here. On a negative errno, close the connection.
 * The caller closes any `*descriptor`, whatever the result. */
int request_receive(int socket, json_t **request, int *descriptor);

/* [setup] Sends {"ok": true} with the members of `fields`, which it releases and which may be
 * NULL. A reply that is too long goes as a refusal. On a negative errno, close the connection. */
int reply_ok(int socket, json_t *fields, int descriptor);

/* [setup] Sends a refusal. `text` need not be valid UTF-8. Fails as reply_ok(). */
int reply_error(int socket, const char *text, bool bad_input);

/* [setup] A JSON string of any text. If that is not UTF-8, '?' stands for each byte beyond ASCII.
 */
json_t *message_string(const char *text);

/* [setup] Whether a request's member is an array of at most MESSAGE_MAX_STRINGS strings. */
#define MESSAGE_MAX_STRINGS 1024
bool message_is_strings(const json_t *member);
