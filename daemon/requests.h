/* The requests of docs/protocol.md: who may make one, which loop it is for, and what serves it. */
#pragma once

#include "daemon/client.h"

/* [setup] Answers the client, now or later. */
void requests_serve(struct client *client, json_t *request);

/* [setup] Answers each `stop` that the ticks have taken. Returns whether any still waits. */
bool requests_attend(struct daemon *daemon);
