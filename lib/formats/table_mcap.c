/* A table from a recording. */
#include "lib/formats/mcap.h"
#include "lib/formats/protobuf.h"
#include "lib/formats/table_source.h"
#include "lib/formats/topics.h"

struct table_mcap {
    struct mcap_reader *reader;
    int channels[TOPIC_COUNT]; /* -1 until it is seen */
    struct mcap_record record;
    bool held; /* the record is a message that is yet to be given out */
};

static int read_metadata(struct table *table, struct cursor pairs, struct error *error)
{
    table->metadata = json_object();
    while (pairs.size) {
        struct cursor key = cursor_counted(&pairs, 4);
        struct cursor value = cursor_counted(&pairs, 4);
        json_object_setn_new(table->metadata, (const char *)key.data, key.size,
                             json_stringn((const char *)value.data, value.size));
    }
    const char *format = table_metadata(table, "format");
    if (strcmp(format, RECORDING_FORMAT) != 0)
        return FAIL_WITH(error, -EINVAL, "use a later release of ctrld",
                         "the recording has format '%s', and this release reads " RECORDING_FORMAT,
                         format);
    return 0;
}

static int read_columns(struct table *table, struct cursor text, struct error *error)
{
    json_auto_t *list = json_loadb((const char *)text.data, text.size, 0, NULL);
    TRY(table_add_columns(table, json_array_size(list), error));
    for (int i = 0; i < table->column_count; i++) {
        const char *name;
        const char *unit;
        if (json_unpack(json_array_get(list, i), "{s:s, s:s}", "name", &name, "unit", &unit) < 0)
            return FAIL(error, -EINVAL, "column %d has no name or no unit", i + 1);
        table->columns[i] = (struct table_column){strdup(name), strdup(unit)};
        if (!table->columns[i].name || !table->columns[i].unit)
            return FAIL_MEMORY(error);
    }
    table->time_column = 0;
    return 0;
}

/* Takes in what describes the run, up to the next message. Returns whether there is one. */
static int find_message(struct table *table, struct error *error)
{
    struct table_mcap *mcap = table->mcap;
    const struct mcap_record *record = &mcap->record;
    for (;;) {
        int opcode = mcap_next(mcap->reader, &mcap->record, error);
        TRY(opcode);
        if (opcode == MCAP_MESSAGE || opcode == MCAP_END)
            return opcode == MCAP_MESSAGE;
        for (int i = 0; opcode == MCAP_CHANNEL && i < TOPIC_COUNT; i++)
            if (cursor_is(record->name, topic_name(i)))
                mcap->channels[i] = record->channel;
        if (opcode == MCAP_METADATA && cursor_is(record->name, RECORDING_METADATA) &&
            !table->metadata)
            TRY(read_metadata(table, record->data, error));
        if (opcode != MCAP_ATTACHMENT)
            continue;
        if (cursor_is(record->name, RECORDING_COLUMNS) && !table->columns)
            TRY(read_columns(table, record->data, error));
        if (cursor_is(record->name, RECORDING_RIG) && !table->rig_text)
            table->rig_text = cursor_text(record->data);
    }
}

int table_mcap_open(struct table *table, struct error *error)
{
    struct table_mcap *mcap = table->mcap = calloc(1, sizeof *mcap);
    if (!mcap)
        return FAIL_MEMORY(error);
    for (int i = 0; i < TOPIC_COUNT; i++)
        mcap->channels[i] = -1;
    TRY(mcap_reader_new(table->stream, &mcap->reader, error));
    int found = find_message(table, error);
    TRY(found);
    mcap->held = found;
    if (table->metadata && table->columns)
        return 0;
    if (mcap_was_cut(mcap->reader))
        return FAIL(error, -EINVAL, "the recording is cut short before its first sample");
    return FAIL_WITH(error, -EINVAL, "convert it to CSV", "this MCAP file is not from ctrld");
}

void table_mcap_free(struct table_mcap *mcap)
{
    if (mcap)
        mcap_reader_free(mcap->reader);
    free(mcap);
}

static int read_row(struct table *table, struct cursor *message)
{
    struct protobuf_field field;
    uint64_t count = table->column_count;
    for (uint64_t i = 0; i < count; i++)
        table->row[i] = NAN;
    while (protobuf_next(message, &field)) {
        if (field.type == WIRE_DOUBLE && field.number - 1 < count)
            cursor_copy(&field.value, &table->row[field.number - 1], sizeof(double));
        else if (field.number == FIELD_REPLAY)
            table->replay = field.value;
    }
    return TABLE_ROW;
}

static int read_snapshot(struct table *table, struct cursor *message)
{
    struct protobuf_field field;
    while (protobuf_next(message, &field)) {
        if (field.number == FIELD_SNAPSHOT_TIME)
            cursor_copy(&field.value, &table->time, sizeof table->time);
        else if (field.number == FIELD_REPLAY)
            table->replay = field.value;
    }
    return TABLE_SNAPSHOT;
}

static bool replace_text(char **text, struct cursor value)
{
    free(*text);
    *text = cursor_text(value);
    return *text;
}

static int read_event(struct table *table, struct cursor *message, struct error *error)
{
    struct protobuf_field field;
    struct cursor values[FIELD_EVENT_DETAIL + 1] = {0};
    while (protobuf_next(message, &field))
        if (field.number <= FIELD_EVENT_DETAIL)
            values[field.number] = field.value;
    cursor_copy(&values[FIELD_EVENT_TIME], &table->time, sizeof table->time);
    if (!replace_text(&table->event.kind, values[FIELD_EVENT_KIND]) ||
        !replace_text(&table->event.text, values[FIELD_EVENT_TEXT]) ||
        !replace_text(&table->event.detail, values[FIELD_EVENT_DETAIL]))
        return FAIL_MEMORY(error);
    return TABLE_EVENT;
}

int table_mcap_next(struct table *table, struct error *error)
{
    struct table_mcap *mcap = table->mcap;
    struct cursor *message = &mcap->record.data;
    int item = TABLE_END;
    while (item == TABLE_END) {
        int found = mcap->held ? 1 : find_message(table, error);
        mcap->held = false;
        if (found <= 0) {
            table->cut = mcap_was_cut(mcap->reader);
            return found;
        }
        table->replay = (struct cursor){0};
        if (mcap->record.channel == mcap->channels[TOPIC_SIGNALS])
            item = read_row(table, message);
        else if (mcap->record.channel == mcap->channels[TOPIC_EVENTS])
            item = read_event(table, message, error);
        else if (mcap->record.channel == mcap->channels[TOPIC_SNAPSHOTS])
            item = read_snapshot(table, message);
    }
    return message->failed ? FAIL(error, -EINVAL, "a message is malformed") : item;
}

void table_mcap_skip_before(struct table *table, double time)
{
    /* The margin is for rounding. */
    double nanoseconds = time * 1e9 - 1000;
    uint64_t start = strtoull(table_metadata(table, "start_ns"), NULL, 10);
    if (nanoseconds > 0)
        mcap_skip_before(table->mcap->reader, start + (uint64_t)fmin(nanoseconds, 9e18));
}
