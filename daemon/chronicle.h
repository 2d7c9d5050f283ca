/* A loop's last swaps, tunings, causes and alarms with their ticks, for clients to ask for. All
 * [setup], on the main thread. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#define CHRONICLE_CAPACITY 128

struct chronicle {
    int64_t count;
    struct chronicle_event {
        int64_t tick;
        const char *kind;
        char value[256];
    } ring[CHRONICLE_CAPACITY];
};

/* `kind` must last for good. A long value is cut short. */
void chronicle_add(struct chronicle *chronicle, int64_t tick, const char *kind, const char *value);

/* The reply to `events`: those that are still held, from number `first` on. */
json_t *chronicle_describe(const struct chronicle *chronicle, int64_t first);
