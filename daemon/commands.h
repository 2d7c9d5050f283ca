/* The requests that change a loop's mode: arm, disarm, reset and stop. All [setup]. */
#pragma once

#include "daemon/loop.h"

#define OVERTAKEN "a later 'stop' or 'disarm' cancelled the request"

/* Any command but the stop. The client is answered once the tick has taken it or, for COMMAND_ARM,
 * once the loop is armed or has refused. */
int command_post(struct loop *loop, enum tick_command command, struct client *client,
                 struct error *error);

/* The next tick takes it, whatever else is waiting. It cannot fail. */
void command_stop(struct loop *loop);

/* Whether the tick has taken every stop so far. */
bool command_has_stopped(const struct loop *loop);
