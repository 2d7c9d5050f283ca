#include "lib/recording/recording.h"

#include <inttypes.h>

#include "lib/config/emit.h"
#include "lib/formats/mcap.h"
#include "lib/formats/protobuf.h"
#include "lib/formats/topics.h"
#include "lib/recording/build.h"
#include "lib/recording/columns.h"
#include "lib/recording/narrator.h"
#include "lib/recording/schema.h"

struct recording {
    const struct rig *rig;
    uint64_t start_ns;
    int column_count;
    struct mcap_writer *writer; /* a topic's number is that of its channel */
    struct buffer message;
    struct narrator narrator;

    bool started;
    int64_t tick; /* of the last entry or snapshot */
    struct recording_totals totals;
    int64_t held;     /* samples in the open chunk */
    int64_t told;     /* the lost ones that events in the file tell of */
    int64_t telling;  /* the same, with the open chunk */
    int failure;      /* of the last write that failed */
    struct error why; /* and its cause */
};

static int add_metadata(struct recording *recording, const struct recording_source *source,
                        struct error *error)
{
    const struct rig *rig = source->rig;
    char layout[BUILD_LAYOUT_SIZE];
    char start[24];
    snprintf(start, sizeof start, "%" PRIu64, source->start_ns);
    CLEANUP(free_at_exit) char *directory = realpath(rig->document->origin.directory, NULL);
    /* clang-format off */
    const char *const pairs[] = {
        "format", RECORDING_FORMAT,
        "name", rig->name,
        "source", source->live ? "live" : "sim",
        "start_ns", start,
        "directory", directory ? directory : "",
        "model_sha256", rig->model->hash,
        "plant_sha256", source->plant_hash,
        "controller_sha256", source->controller.hash,
        "controller", recording->narrator.controller,
        "build", build_identity(),
        "processor", build_processor(),
        "layout", build_layout(layout),
        NULL,
    };
    /* clang-format on */
    return mcap_add_metadata(recording->writer, RECORDING_METADATA, pairs, error);
}

/* Takes the text. */
static int attach(struct recording *recording, const char *name, const char *media_type, char *text,
                  struct error *error)
{
    if (!text)
        return FAIL_MEMORY(error);
    int result = mcap_add_attachment(recording->writer, name, media_type,
                                     cursor_over(text, strlen(text)), error);
    free(text);
    return result;
}

static int add_channel(struct recording *recording, enum topic topic, const char *type,
                       const struct schema_field *fields, int count, struct error *error)
{
    char name[32];
    snprintf(name, sizeof name, "ctrld.%s", type);
    CLEANUP(buffer_close) struct buffer schema = {0};
    schema_put(&schema, type, fields, count);
    if (schema.failed)
        return FAIL_MEMORY(error);
    const struct mcap_channel channel = {topic_name(topic), "protobuf", name,
                                         cursor_over(schema.data, schema.size)};
    return mcap_add_channel(recording->writer, &channel, error);
}

static int add_channels(struct recording *recording, const json_t *columns, struct error *error)
{
    static const struct schema_field event[] = {
        {"t", false}, {"kind", true}, {"text", true}, {"detail", true}};
    struct schema_field signals[COLUMNS_MAX];
    for (int i = 0; i < recording->column_count; i++)
        signals[i] = (struct schema_field){
            .name = json_string_value(json_object_get(json_array_get(columns, i), "name"))};
    TRY(add_channel(recording, TOPIC_SIGNALS, "Signals", signals, recording->column_count, error));
    TRY(add_channel(recording, TOPIC_EVENTS, "Event", event, LENGTH(event), error));
    return add_channel(recording, TOPIC_SNAPSHOTS, "Snapshot", event, 1, error);
}

int recording_new(int fd, const struct recording_source *source, struct recording **result,
                  struct error *error)
{
    const struct rig *rig = source->rig;
    json_auto_t *columns = columns_describe(rig->model, source->live);
    CLEANUP(recording_free_at_exit) struct recording *recording = calloc(1, sizeof *recording);
    if (!recording || !columns)
        return FAIL_MEMORY(error);
    recording->rig = recording->narrator.rig = rig;
    recording->narrator.recording = recording;
    recording->start_ns = source->start_ns;
    recording->column_count = columns_count(rig->model, source->live);
    TRY(recording_set_controller(recording, source->controller, error));
    TRY(mcap_writer_new(fd, "ctrld " CTRLD_VERSION, &recording->writer, error));
    TRY(add_metadata(recording, source, error));
    TRY(attach(recording, RECORDING_RIG, "application/yaml", emit_yaml(rig->document), error));
    TRY(attach(recording, RECORDING_COLUMNS, "application/json", json_dumps(columns, 0), error));
    TRY(add_channels(recording, columns, error));
    *result = TAKE(recording);
    return 0;
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    narrator_close(&recording->narrator);
    buffer_close(&recording->message);
    mcap_writer_free(recording->writer);
    free(recording);
}

int recording_set_controller(struct recording *recording, struct recording_controller controller,
                             struct error *error)
{
    return narrator_set_controller(&recording->narrator, controller, error);
}

static double seconds_at(const struct recording *recording, int64_t tick)
{
    return (double)tick / recording->rig->rate;
}

static uint64_t nanoseconds_at(const struct recording *recording, int64_t tick)
{
    return recording->start_ns + llrint((double)tick * 1e9 / recording->rig->rate);
}

static void add_message(struct recording *recording, enum topic topic, int64_t tick)
{
    struct buffer *message = &recording->message;
    mcap_add_message(recording->writer, topic, nanoseconds_at(recording, tick),
                     (struct cursor){message->data, message->size, message->failed});
    buffer_clear(message);
}

void recording_add_event(struct recording *recording, int64_t tick, const char *kind,
                         const char *text, const char *detail)
{
    struct buffer *message = &recording->message;
    protobuf_put_double(message, FIELD_EVENT_TIME, seconds_at(recording, tick));
    protobuf_put_text(message, FIELD_EVENT_KIND, kind);
    protobuf_put_text(message, FIELD_EVENT_TEXT, text);
    protobuf_put_text(message, FIELD_EVENT_DETAIL, detail);
    add_message(recording, TOPIC_EVENTS, tick);
}

void recording_flush(struct recording *recording)
{
    int result = mcap_flush(recording->writer, &recording->why);
    if (result < 0) {
        recording->failure = result;
        recording->totals.lost += recording->held;
        recording->telling = recording->told;
    } else {
        recording->totals.written += recording->held;
        recording->told = recording->telling;
    }
    recording->held = 0;
}

static void tell_of_losses(struct recording *recording, int64_t tick)
{
    char text[64];
    int64_t untold = recording->totals.lost - recording->telling;
    if (!untold)
        return;
    snprintf(text, sizeof text, "%" PRId64 " samples were lost", untold);
    recording_add_event(recording, tick, "lost", text, "");
    recording->telling = recording->totals.lost;
}

/* What comes next follows the tick `previous`, and belongs to `tick`. */
static void move_on(struct recording *recording, int64_t previous, int64_t tick)
{
    if (recording->started && previous > recording->tick)
        recording->totals.lost += previous - recording->tick;
    recording->started = true;
    if (mcap_chunk_is_full(recording->writer, nanoseconds_at(recording, tick)))
        recording_flush(recording);
    tell_of_losses(recording, tick);
}

void recording_add_tick(struct recording *recording, const struct journal_entry *entry)
{
    const struct model *model = recording->rig->model;
    move_on(recording, entry->tick - entry->missed - 1, entry->tick);
    recording->tick = entry->tick;
    narrator_tell(&recording->narrator, entry);

    double values[COLUMNS_MAX];
    columns_fill(model, entry, values);
    for (int i = 0; i < recording->column_count; i++)
        protobuf_put_double(&recording->message, i + 1, values[i]);
    struct cursor replay = journal_replay_data(entry, model);
    protobuf_put_bytes(&recording->message, FIELD_REPLAY, replay.data, replay.size);
    add_message(recording, TOPIC_SIGNALS, entry->tick);
    recording->held++;
}

/* It bears the time of the next tick, so that it opens that tick's chunk and outlives the loss of
 * the one before. The hash of the controller whose memory it has comes first. */
void recording_add_snapshot(struct recording *recording, const struct journal_snapshot *snapshot)
{
    struct buffer *message = &recording->message;
    int64_t next = snapshot->tick + 1;
    move_on(recording, snapshot->tick, next);
    recording->tick = snapshot->tick;
    protobuf_put_double(message, FIELD_SNAPSHOT_TIME, seconds_at(recording, next));
    protobuf_put_varint(message, FIELD_REPLAY << 3 | WIRE_BYTES);
    protobuf_put_varint(message, HASH_TEXT_SIZE + snapshot->size);
    buffer_put(message, recording->narrator.hash, HASH_TEXT_SIZE);
    buffer_put(message, snapshot, snapshot->size);
    add_message(recording, TOPIC_SNAPSHOTS, next);
}

int recording_finish(struct recording *recording, struct error *error)
{
    recording_flush(recording);
    tell_of_losses(recording, recording->tick + 1);
    int result = mcap_finish(recording->writer, &recording->why);
    if (result == 0 && recording->failure == 0)
        return 0;
    return FAIL(error, result < 0 ? result : recording->failure,
                "%s (%" PRId64 " samples are in the file, and %" PRId64 " were lost)",
                recording->why.cause, recording->totals.written, recording->totals.lost);
}

struct recording_totals recording_totals(const struct recording *recording)
{
    return recording->totals;
}
