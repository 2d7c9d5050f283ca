/* What a recording holds in its MCAP file; docs/recording.md describes it. Later releases must read
 * what earlier ones wrote, so names and numbers here are only ever added. */
#pragma once

#define RECORDING_FORMAT "1"
#define RECORDING_METADATA "ctrld"
#define RECORDING_RIG "rig.yaml"
#define RECORDING_COLUMNS "columns.json"

enum topic {
    TOPIC_SIGNALS,
    TOPIC_EVENTS,
    TOPIC_SNAPSHOTS,
    TOPIC_COUNT,
};

static inline const char *topic_name(enum topic topic)
{
    static const char *const names[TOPIC_COUNT] = {"/signals", "/events", "/snapshots"};
    return names[topic];
}

/* Protobuf field numbers. In /signals, column i is field i + 1. */
enum {
    FIELD_EVENT_TIME = 1,
    FIELD_EVENT_KIND = 2,
    FIELD_EVENT_TEXT = 3,
    FIELD_EVENT_DETAIL = 4,
    FIELD_SNAPSHOT_TIME = 1,
    /* In /signals and /snapshots, and left out of their schemas, so that viewers pass over it. */
    FIELD_REPLAY = 2047,
};
