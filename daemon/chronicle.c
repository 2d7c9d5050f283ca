#include "daemon/chronicle.h"

#include "ipc/message.h"

void chronicle_add(struct chronicle *chronicle, int64_t tick, const char *kind, const char *value)
{
    struct chronicle_event *event = &chronicle->ring[chronicle->count++ % CHRONICLE_CAPACITY];
    event->tick = tick;
    event->kind = kind;
    snprintf(event->value, sizeof event->value, "%s", value);
}

json_t *chronicle_describe(const struct chronicle *chronicle, int64_t first)
{
    json_t *events = json_array();
    int64_t oldest = chronicle->count - CHRONICLE_CAPACITY;
    for (int64_t i = first > oldest ? first : oldest; i < chronicle->count; i++) {
        const struct chronicle_event *event = &chronicle->ring[i % CHRONICLE_CAPACITY];
        json_array_append_new(events,
                              json_pack("{s:I, s:s, s:o}", "tick", (json_int_t)event->tick, "kind",
                                        event->kind, "value", message_string(event->value)));
    }
    return json_pack("{s:o, s:I}", "events", events, "next", (json_int_t)chronicle->count);
}
