/* The requests that change a loop's setpoints: `set`, and the lease. All [setup]. */
#pragma once

#include "daemon/loop.h"

/* Each answers the client once the tick has taken the request. */
int setpoints_set(struct loop *loop, struct client *client, json_t *request, struct error *error);
int setpoints_lease(struct loop *loop, struct client *client, json_t *request, struct error *error);

/* Ends the lease, if `client` holds it. What is in its ring still takes effect. */
void setpoints_release(struct loop *loop, const struct client *client);
