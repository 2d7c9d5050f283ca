/* What a rig's file says now, against what it said when it was last applied. All [setup]. */
#pragma once

#include "daemon/loop.h"

/* What a swap changes beside the controller, all in the same tick. */
struct revision {
    struct rig *rig; /* as the file has it now */
    json_t *names;   /* of the keys that changed, dotted */
    bool retune;     /* the controller keeps its memory */
    double dob_bandwidth;
    uint64_t states; /* those that take rig->setpoint */
};

/* Fills a zeroed revision. `*recipe` stays NULL if the controller's block is as it was. Fails with
 * -ENOTSUP, naming them, if keys have changed that cannot while the loop runs. */
int revision_read(const struct loop *loop, struct revision *revision, struct recipe **recipe,
                  struct error *error);

void revision_close(struct revision *revision);
