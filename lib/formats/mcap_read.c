#include <inttypes.h>
#include <libdeflate.h>
#include <zstd.h>

#include "lib/formats/mcap.h"

struct mcap_reader {
    FILE *stream;
    ZSTD_DCtx *decompressor;
    uint64_t offset; /* of the last record in the file */
    uint64_t next;
    uint32_t crc; /* of the file up to there */
    uint64_t skip_before;
    bool ended;
    bool cut;
    struct buffer record;
    struct buffer unpacked;
    struct cursor chunk; /* the records that are left of it */
};

int mcap_reader_new(FILE *stream, struct mcap_reader **result, struct error *error)
{
    CLEANUP(mcap_reader_free_at_exit) struct mcap_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return FAIL_MEMORY(error);
    reader->stream = stream;
    reader->next = MCAP_MAGIC_SIZE;
    reader->crc = libdeflate_crc32(0, MCAP_MAGIC, MCAP_MAGIC_SIZE);
    reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor)
        return FAIL_MEMORY(error);
    *result = TAKE(reader);
    return 0;
}

void mcap_reader_free(struct mcap_reader *reader)
{
    if (!reader)
        return;
    buffer_close(&reader->record);
    buffer_close(&reader->unpacked);
    ZSTD_freeDCtx(reader->decompressor);
    free(reader);
}

static int damaged(const struct mcap_reader *reader, const char *what, struct error *error)
{
    error_cause(error, "the record at byte %" PRIu64 " is damaged: %s", reader->offset, what);
    error_remedy(error, "'head -c %" PRIu64 "' gives the part before it", reader->offset);
    return -EINVAL;
}

/* A checksum of zero stands for none. */
static bool checks_out(uint32_t checksum, struct cursor data)
{
    return !checksum || libdeflate_crc32(0, data.data, data.size) == checksum;
}

static int end_early(struct mcap_reader *reader, struct error *error)
{
    if (ferror(reader->stream))
        return FAIL(error, -EIO, "cannot read: %m");
    reader->ended = reader->cut = true;
    return MCAP_END;
}

/* Returns the opcode. Zeros are what a file system may leave at the end after a power cut. */
static int read_record(struct mcap_reader *reader, struct cursor *content, struct error *error)
{
    uint8_t prefix[MCAP_PREFIX_SIZE];
    uint64_t size;
    reader->offset = reader->next;
    if (fread(prefix, sizeof prefix, 1, reader->stream) != 1 || prefix[0] == 0)
        return end_early(reader, error);
    memcpy(&size, prefix + 1, sizeof size);
    if (size > MCAP_MAX_RECORD)
        return damaged(reader, "it is longer than the limit of 64 MiB", error);
    buffer_clear(&reader->record);
    uint8_t *data = buffer_extend(&reader->record, size);
    if (!data)
        return FAIL_MEMORY(error);
    if (fread(data, 1, size, reader->stream) != size)
        return end_early(reader, error);
    reader->next += sizeof prefix + size;
    reader->ended = prefix[0] == MCAP_DATA_END || prefix[0] == MCAP_FOOTER;
    *content = cursor_over(data, size);
    reader->cut = prefix[0] == MCAP_FOOTER; /* with no end of the data before it */
    if (prefix[0] == MCAP_DATA_END) {
        uint32_t checksum = cursor_number(content, 4);
        if (checksum && checksum != reader->crc)
            return damaged(reader, "the checksum of all before it is wrong", error);
    }
    reader->crc =
        libdeflate_crc32(libdeflate_crc32(reader->crc, prefix, sizeof prefix), data, size);
    return prefix[0];
}

static int open_chunk(struct mcap_reader *reader, struct cursor content, struct error *error)
{
    cursor_take(&content, 8);
    uint64_t end = cursor_number(&content, 8);
    uint64_t size = cursor_number(&content, 8);
    uint32_t checksum = cursor_number(&content, 4);
    struct cursor compression = cursor_counted(&content, 4);
    struct cursor records = cursor_counted(&content, 8);
    if (content.failed || size > MCAP_MAX_RECORD)
        return damaged(reader, "a chunk's sizes are wrong", error);
    if (end < reader->skip_before)
        return 0;
    if (cursor_is(compression, "zstd")) {
        buffer_clear(&reader->unpacked);
        uint8_t *data = buffer_extend(&reader->unpacked, size);
        if (!data)
            return FAIL_MEMORY(error);
        if (ZSTD_decompressDCtx(reader->decompressor, data, size, records.data, records.size) !=
            size)
            return damaged(reader, "a chunk does not unpack", error);
        records = cursor_over(data, size);
    } else if (compression.size) {
        return FAIL_WITH(error, -EINVAL, "use zstd or none", "a chunk has an unknown compression");
    }
    if (!checks_out(checksum, records))
        return damaged(reader, "a chunk's checksum is wrong", error);
    reader->chunk = records;
    return 0;
}

/* Returns the opcode, or 0 for a record that callers are not told of. */
static int parse(const struct mcap_reader *reader, int opcode, struct cursor content,
                 struct mcap_record *record, struct error *error)
{
    struct cursor whole = content;
    if (opcode == MCAP_MESSAGE) {
        record->channel = (int)cursor_number(&content, 2);
        cursor_take(&content, 4);
        record->time = cursor_number(&content, 8);
        cursor_take(&content, 8);
        record->data = content;
    } else if (opcode == MCAP_CHANNEL) {
        record->channel = (int)cursor_number(&content, 2);
        cursor_take(&content, 2);
        record->name = cursor_counted(&content, 4);
    } else if (opcode == MCAP_METADATA) {
        record->name = cursor_counted(&content, 4);
        record->data = cursor_counted(&content, 4);
    } else if (opcode == MCAP_ATTACHMENT) {
        cursor_take(&content, 16);
        record->name = cursor_counted(&content, 4);
        cursor_counted(&content, 4);
        record->data = cursor_counted(&content, 8);
        whole.size -= content.size;
        if (!checks_out(cursor_number(&content, 4), whole))
            return damaged(reader, "an attachment's checksum is wrong", error);
    } else {
        return 0;
    }
    return content.failed ? damaged(reader, "its fields do not fit in it", error) : opcode;
}

int mcap_next(struct mcap_reader *reader, struct mcap_record *record, struct error *error)
{
    int result = 0;
    while (result == 0 && !reader->ended) {
        struct cursor content = {0};
        if (reader->chunk.size) {
            int opcode = (int)cursor_number(&reader->chunk, 1);
            content = cursor_counted(&reader->chunk, 8);
            result = reader->chunk.failed ? damaged(reader, "a record runs past its chunk", error)
                                          : parse(reader, opcode, content, record, error);
            continue;
        }
        int opcode = read_record(reader, &content, error);
        TRY(opcode);
        result = opcode == MCAP_CHUNK ? open_chunk(reader, content, error)
                                      : parse(reader, opcode, content, record, error);
    }
    return result;
}

void mcap_skip_before(struct mcap_reader *reader, uint64_t time)
{
    reader->skip_before = time;
}

bool mcap_was_cut(const struct mcap_reader *reader)
{
    return reader->cut;
}
