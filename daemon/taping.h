/* The requests that write to a client's file: `record` and `dump`, and `recording`, which follows
 * them. All [setup], on the main thread. */
#pragma once

#include "daemon/loop.h"

int taping_record(struct loop *loop, struct client *client, json_t *request, struct error *error);
int taping_dump(struct loop *loop, struct client *client, json_t *request, struct error *error);
int taping_report(struct loop *loop, struct client *client, json_t *request, struct error *error);
