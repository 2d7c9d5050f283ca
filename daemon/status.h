/* A loop's status, as docs/protocol.md lists it. */
#pragma once

#include "daemon/loop.h"

/* [setup] NULL if memory runs out. */
json_t *status_describe(const struct loop *loop);
