/* Changes of controller: made and rehearsed in the background, one at a time for each loop, then
 * committed between two ticks. All [setup], on the main thread. */
#pragma once

#include "daemon/loop.h"
#include "daemon/reload.h"

enum swap_kind {
    SWAP_LOAD,
    SWAP_ROLLBACK,
    SWAP_TUNE,
    SWAP_RESTART, /* for `arm`, when the worker is gone */
    SWAP_RELOAD,
    SWAP_SHADOW,
    SWAP_PROMOTE,
    SWAP_DISMISS,
};

/* Queues one. The client is answered when it has been committed, or has failed. */
int swap_request(struct loop *loop, enum swap_kind kind, struct client *client, json_t *request,
                 struct error *error);

/* Queues a rereading of the loop's file, which ends in reload_report(). */
int swap_reload(struct loop *loop, struct reload *reload, struct error *error);

/* Moves the queue on. Returns whether anything is left in it. */
bool swap_attend(struct loop *loop);

/* Drops the queue, once no order is left. */
void swap_close(struct loop *loop);
