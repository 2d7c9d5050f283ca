#include <libdeflate.h>
#include <zstd.h>

#include "lib/formats/mcap.h"

#define CHUNK_BYTES (1 << 20)
#define CHUNK_NANOSECONDS 1000000000
#define COMPRESSION_LEVEL 1 /* measured values are mostly noise: more effort gains little */
#define INDEX_ENTRY_SIZE 16

struct span {
    uint64_t messages;
    uint64_t start;
    uint64_t end;
};

struct mcap_writer {
    int fd;
    int broken;      /* the errno of a write that could not be taken back */
    uint64_t offset; /* the size of the file */
    uint32_t crc;    /* and its checksum */
    ZSTD_CCtx *compressor;
    struct buffer out; /* the records that are written next */

    struct buffer chunk;
    struct span open;
    struct span written;
    int channel_count;
    struct {
        uint32_t sequence;
        uint64_t written;
        struct buffer index; /* of the open chunk */
    } channels[MCAP_MAX_CHANNELS];

    struct buffer summary[MCAP_DATA_END]; /* its records, by opcode */
    uint32_t counts[MCAP_DATA_END];
};

/* Leaves room for the count of the bytes that follow, which end_counted() fills in. */
static size_t begin_counted(struct buffer *buffer, size_t width)
{
    buffer_put_number(buffer, 0, width);
    return buffer->size;
}

static void end_counted(struct buffer *buffer, size_t start, size_t width)
{
    uint64_t size = buffer->size - start;
    if (!buffer->failed)
        memcpy(buffer->data + start - width, &size, width);
}

static size_t begin_record(struct buffer *buffer, enum mcap_opcode opcode)
{
    buffer_put_number(buffer, opcode, 1);
    return begin_counted(buffer, 8);
}

static void end_record(struct buffer *buffer, size_t start)
{
    end_counted(buffer, start, 8);
}

static void put_counted(struct buffer *buffer, const void *data, size_t size, size_t width)
{
    buffer_put_number(buffer, size, width);
    buffer_put(buffer, data, size);
}

static void put_text(struct buffer *buffer, const char *text)
{
    put_counted(buffer, text, strlen(text), 4);
}

static void put_checksum(struct buffer *buffer, size_t start)
{
    if (!buffer->failed)
        buffer_put_number(buffer, libdeflate_crc32(0, buffer->data + start, buffer->size - start),
                          4);
}

/* Returns 0 or an errno. */
static int write_whole(int fd, const uint8_t *data, size_t size)
{
    while (size) {
        ssize_t done = TEMP_FAILURE_RETRY(write(fd, data, size));
        if (done < 0)
            return errno;
        data += done;
        size -= done;
    }
    return 0;
}

/* Appends all of `out` to the file, or none of it; and clears it. */
static int commit(struct mcap_writer *writer, struct error *error)
{
    struct buffer out = writer->out;
    buffer_clear(&writer->out);
    if (out.failed)
        return FAIL_MEMORY(error);
    int code = writer->broken ? writer->broken : write_whole(writer->fd, out.data, out.size);
    if (code) {
        off_t end = (off_t)writer->offset;
        if (ftruncate(writer->fd, end) < 0 || lseek(writer->fd, end, SEEK_SET) < 0)
            writer->broken = code;
        return FAIL(error, -EIO, "cannot write the recording: %s", strerror(code));
    }
    writer->offset += out.size;
    writer->crc = libdeflate_crc32(writer->crc, out.data, out.size);
    return 0;
}

/* The same, for records that have added one to the summary at `start`. */
static int commit_indexed(struct mcap_writer *writer, enum mcap_opcode opcode, size_t start,
                          struct error *error)
{
    struct buffer *index = &writer->summary[opcode];
    end_record(index, start);
    writer->out.failed |= index->failed;
    int result = commit(writer, error);
    if (result < 0 && !index->failed)
        index->size = start - MCAP_PREFIX_SIZE;
    writer->counts[opcode] += result == 0;
    return result;
}

int mcap_writer_new(int fd, const char *library, struct mcap_writer **result, struct error *error)
{
    CLEANUP(mcap_writer_free_at_exit) struct mcap_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return FAIL_MEMORY(error);
    writer->fd = fd;
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor)
        return FAIL_MEMORY(error);
    buffer_put(&writer->out, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    size_t start = begin_record(&writer->out, MCAP_HEADER);
    put_text(&writer->out, ""); /* no profile */
    put_text(&writer->out, library);
    end_record(&writer->out, start);
    TRY(commit(writer, error));
    *result = TAKE(writer);
    return 0;
}

void mcap_writer_free(struct mcap_writer *writer)
{
    if (!writer)
        return;
    for (int i = 0; i < LENGTH(writer->summary); i++)
        buffer_close(&writer->summary[i]);
    for (int i = 0; i < LENGTH(writer->channels); i++)
        buffer_close(&writer->channels[i].index);
    buffer_close(&writer->chunk);
    buffer_close(&writer->out);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}

/* A channel and its schema share an id, which counts from 1. */
static void put_channel(struct buffer *schemas, struct buffer *channels, int id,
                        const struct mcap_channel *channel)
{
    size_t start = begin_record(schemas, MCAP_SCHEMA);
    buffer_put_number(schemas, id, 2);
    put_text(schemas, channel->schema_name);
    put_text(schemas, channel->encoding);
    put_counted(schemas, channel->schema.data, channel->schema.size, 4);
    end_record(schemas, start);

    start = begin_record(channels, MCAP_CHANNEL);
    buffer_put_number(channels, id, 2);
    buffer_put_number(channels, id, 2);
    put_text(channels, channel->topic);
    put_text(channels, channel->encoding);
    buffer_put_number(channels, 0, 4); /* no metadata */
    end_record(channels, start);
}

int mcap_add_channel(struct mcap_writer *writer, const struct mcap_channel *channel,
                     struct error *error)
{
    int id = writer->channel_count + 1;
    if (id > MCAP_MAX_CHANNELS)
        return FAIL(error, -ENOSPC, "a recording has at most %d channels", MCAP_MAX_CHANNELS);
    put_channel(&writer->out, &writer->out, id, channel);
    TRY(commit(writer, error));
    put_channel(&writer->summary[MCAP_SCHEMA], &writer->summary[MCAP_CHANNEL], id, channel);
    return writer->channel_count++;
}

int mcap_add_attachment(struct mcap_writer *writer, const char *name, const char *media_type,
                        struct cursor data, struct error *error)
{
    static const uint64_t no_times[2];
    struct buffer *out = &writer->out;
    size_t start = begin_record(out, MCAP_ATTACHMENT);
    buffer_put(out, no_times, sizeof no_times);
    put_text(out, name);
    put_text(out, media_type);
    put_counted(out, data.data, data.size, 8);
    put_checksum(out, start);
    end_record(out, start);

    struct buffer *index = &writer->summary[MCAP_ATTACHMENT_INDEX];
    start = begin_record(index, MCAP_ATTACHMENT_INDEX);
    buffer_put_number(index, writer->offset, 8);
    buffer_put_number(index, out->size, 8);
    buffer_put(index, no_times, sizeof no_times);
    buffer_put_number(index, data.size, 8);
    put_text(index, name);
    put_text(index, media_type);
    return commit_indexed(writer, MCAP_ATTACHMENT_INDEX, start, error);
}

int mcap_add_metadata(struct mcap_writer *writer, const char *name, const char *const *pairs,
                      struct error *error)
{
    struct buffer *out = &writer->out;
    size_t start = begin_record(out, MCAP_METADATA);
    put_text(out, name);
    size_t map = begin_counted(out, 4);
    for (; *pairs; pairs++)
        put_text(out, *pairs);
    end_counted(out, map, 4);
    end_record(out, start);

    struct buffer *index = &writer->summary[MCAP_METADATA_INDEX];
    start = begin_record(index, MCAP_METADATA_INDEX);
    buffer_put_number(index, writer->offset, 8);
    buffer_put_number(index, out->size, 8);
    put_text(index, name);
    return commit_indexed(writer, MCAP_METADATA_INDEX, start, error);
}

static void widen(struct span *span, struct span more)
{
    if (!span->messages || more.start < span->start)
        span->start = more.start;
    if (!span->messages || more.end > span->end)
        span->end = more.end;
    span->messages += more.messages;
}

void mcap_add_message(struct mcap_writer *writer, int channel, uint64_t time, struct cursor data)
{
    struct buffer *chunk = &writer->chunk;
    buffer_put_number(&writer->channels[channel].index, time, 8);
    buffer_put_number(&writer->channels[channel].index, chunk->size, 8);
    size_t start = begin_record(chunk, MCAP_MESSAGE);
    buffer_put_number(chunk, channel + 1, 2);
    buffer_put_number(chunk, writer->channels[channel].sequence++, 4);
    buffer_put_number(chunk, time, 8);
    buffer_put_number(chunk, time, 8);
    buffer_put(chunk, data.data, data.size);
    end_record(chunk, start);
    chunk->failed |= data.failed || writer->channels[channel].index.failed;
    widen(&writer->open, (struct span){1, time, time});
}

bool mcap_chunk_is_full(const struct mcap_writer *writer, uint64_t time)
{
    return writer->open.messages &&
           (writer->chunk.size >= CHUNK_BYTES || time >= writer->open.start + CHUNK_NANOSECONDS);
}

/* Returns the size of the compressed records. */
static size_t put_chunk(struct mcap_writer *writer)
{
    const struct buffer *chunk = &writer->chunk;
    struct buffer *out = &writer->out;
    size_t start = begin_record(out, MCAP_CHUNK);
    buffer_put_number(out, writer->open.start, 8);
    buffer_put_number(out, writer->open.end, 8);
    buffer_put_number(out, chunk->size, 8);
    buffer_put_number(out, libdeflate_crc32(0, chunk->data, chunk->size), 4);
    put_text(out, "zstd");
    size_t records = begin_counted(out, 8);
    size_t room = ZSTD_compressBound(chunk->size);
    uint8_t *place = buffer_extend(out, room);
    size_t size = place ? ZSTD_compressCCtx(writer->compressor, place, room, chunk->data,
                                            chunk->size, COMPRESSION_LEVEL)
                        : 0;
    out->failed |= chunk->failed || ZSTD_isError(size);
    out->size = records + (out->failed ? 0 : size);
    end_counted(out, records, 8);
    end_record(out, start);
    return size;
}

/* Puts the message indexes after the chunk, and a map of them in the chunk's index. */
static void put_message_indexes(struct mcap_writer *writer, struct buffer *chunk_index)
{
    struct buffer *out = &writer->out;
    size_t map = begin_counted(chunk_index, 4);
    for (int i = 0; i < writer->channel_count; i++) {
        const struct buffer *entries = &writer->channels[i].index;
        if (!entries->size)
            continue;
        buffer_put_number(chunk_index, i + 1, 2);
        buffer_put_number(chunk_index, writer->offset + out->size, 8);
        size_t start = begin_record(out, MCAP_MESSAGE_INDEX);
        buffer_put_number(out, i + 1, 2);
        put_counted(out, entries->data, entries->size, 4);
        end_record(out, start);
    }
    end_counted(chunk_index, map, 4);
}

int mcap_flush(struct mcap_writer *writer, struct error *error)
{
    if (!writer->open.messages)
        return 0;
    size_t compressed = put_chunk(writer);
    size_t length = writer->out.size;
    struct buffer *index = &writer->summary[MCAP_CHUNK_INDEX];
    size_t start = begin_record(index, MCAP_CHUNK_INDEX);
    buffer_put_number(index, writer->open.start, 8);
    buffer_put_number(index, writer->open.end, 8);
    buffer_put_number(index, writer->offset, 8);
    buffer_put_number(index, length, 8);
    put_message_indexes(writer, index);
    buffer_put_number(index, writer->out.size - length, 8);
    put_text(index, "zstd");
    buffer_put_number(index, compressed, 8);
    buffer_put_number(index, writer->chunk.size, 8);

    int result = commit_indexed(writer, MCAP_CHUNK_INDEX, start, error);
    if (result == 0)
        widen(&writer->written, writer->open);
    for (int i = 0; i < writer->channel_count; i++) {
        if (result == 0)
            writer->channels[i].written += writer->channels[i].index.size / INDEX_ENTRY_SIZE;
        buffer_clear(&writer->channels[i].index);
    }
    buffer_clear(&writer->chunk);
    writer->open = (struct span){0};
    return result;
}

static void put_statistics(const struct mcap_writer *writer, struct buffer *buffer)
{
    size_t start = begin_record(buffer, MCAP_STATISTICS);
    buffer_put_number(buffer, writer->written.messages, 8);
    buffer_put_number(buffer, writer->channel_count, 2); /* schemas */
    buffer_put_number(buffer, writer->channel_count, 4);
    buffer_put_number(buffer, writer->counts[MCAP_ATTACHMENT_INDEX], 4);
    buffer_put_number(buffer, writer->counts[MCAP_METADATA_INDEX], 4);
    buffer_put_number(buffer, writer->counts[MCAP_CHUNK_INDEX], 4);
    buffer_put_number(buffer, writer->written.start, 8);
    buffer_put_number(buffer, writer->written.end, 8);
    size_t map = begin_counted(buffer, 4);
    for (int i = 0; i < writer->channel_count; i++) {
        buffer_put_number(buffer, i + 1, 2);
        buffer_put_number(buffer, writer->channels[i].written, 8);
    }
    end_counted(buffer, map, 4);
    end_record(buffer, start);
}

static void put_summary_offsets(struct mcap_writer *writer, uint64_t offset)
{
    struct buffer *out = &writer->out;
    for (int opcode = 0; opcode < LENGTH(writer->summary); opcode++) {
        size_t size = writer->summary[opcode].size;
        if (!size)
            continue;
        size_t start = begin_record(out, MCAP_SUMMARY_OFFSET);
        buffer_put_number(out, opcode, 1);
        buffer_put_number(out, offset, 8);
        buffer_put_number(out, size, 8);
        end_record(out, start);
        offset += size;
    }
}

int mcap_finish(struct mcap_writer *writer, struct error *error)
{
    TRY(mcap_flush(writer, error));
    struct buffer *out = &writer->out;
    size_t start = begin_record(out, MCAP_DATA_END);
    buffer_put_number(out, writer->crc, 4);
    end_record(out, start);

    size_t summary = out->size;
    buffer_clear(&writer->summary[MCAP_STATISTICS]);
    put_statistics(writer, &writer->summary[MCAP_STATISTICS]);
    for (int opcode = 0; opcode < LENGTH(writer->summary); opcode++) {
        buffer_put(out, writer->summary[opcode].data, writer->summary[opcode].size);
        out->failed |= writer->summary[opcode].failed;
    }
    size_t offsets = out->size;
    put_summary_offsets(writer, writer->offset + summary);

    /* The checksum covers the footer's own length, so that is not filled in afterwards. */
    buffer_put_number(out, MCAP_FOOTER, 1);
    buffer_put_number(out, 8 + 8 + 4, 8);
    buffer_put_number(out, writer->offset + summary, 8);
    buffer_put_number(out, writer->offset + offsets, 8);
    put_checksum(out, summary);
    buffer_put(out, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    return commit(writer, error);
}
