/* The `excite` request. */
#pragma once

#include "daemon/loop.h"

/* [setup] Answers the client once the tick has taken it. */
int excite_request(struct loop *loop, struct client *client, json_t *request, struct error *error);
