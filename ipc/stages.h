/* The stages of the daemon's tick, in order, by the names that `status` and traces give them. */
#pragma once

enum stage {
    STAGE_WAKEUP, /* from the deadline to the start */
    STAGE_READ,
    STAGE_OBSERVE,
    STAGE_CONTROLLER,
    STAGE_ACT,
    STAGE_HOLD, /* only in a loop that spins */
    STAGE_WRITE,
    STAGE_PUBLISH,
    STAGE_COUNT,
};

static inline const char *stage_name(enum stage stage)
{
    static const char *const names[] = {"wakeup", "read", "observe", "controller",
                                        "act",    "hold", "write",   "publish"};
    return names[stage];
}
