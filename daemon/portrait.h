/* The `rig` request: a loop's rig as it now runs, as YAML that can be saved anywhere. */
#pragma once

#include "daemon/loop.h"

/* [setup] The reply carries a file with the text, since that may not fit in a packet. */
int portrait_request(struct loop *loop, struct client *client, json_t *request,
                     struct error *error);
