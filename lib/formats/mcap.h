/* MCAP files (https://mcap.dev/spec): a writer of zstd chunks with checksums, indexes and a
 * summary, and a reader that streams from the start and needs no summary. All [setup]. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/macros.h"
#include "lib/formats/bytes.h"

#define MCAP_MAGIC "\x89MCAP0\r\n"
#define MCAP_MAGIC_SIZE 8
#define MCAP_PREFIX_SIZE 9         /* of a record: its opcode and its length */
#define MCAP_MAX_RECORD (64 << 20) /* that is read, and of a chunk when it is unpacked */
#define MCAP_MAX_CHANNELS 8        /* that are written */

enum mcap_opcode {
    MCAP_END, /* no record: there are no more */
    MCAP_HEADER,
    MCAP_FOOTER,
    MCAP_SCHEMA,
    MCAP_CHANNEL,
    MCAP_MESSAGE,
    MCAP_CHUNK,
    MCAP_MESSAGE_INDEX,
    MCAP_CHUNK_INDEX,
    MCAP_ATTACHMENT,
    MCAP_ATTACHMENT_INDEX,
    MCAP_STATISTICS,
    MCAP_METADATA,
    MCAP_METADATA_INDEX,
    MCAP_SUMMARY_OFFSET,
    MCAP_DATA_END,
};

/* Writing. The file always ends with a whole record: a write that fails is taken back, and the
 * next one is tried afresh. A process under a limit on file size must ignore SIGXFSZ. The writer
 * keeps about 100 bytes for each chunk, for the summary. */

struct mcap_writer;

struct mcap_channel {
    const char *topic;
    const char *encoding; /* of its messages and its schema */
    const char *schema_name;
    struct cursor schema;
};

/* Writes the header to `fd`, an empty file that stays the caller's. */
int mcap_writer_new(int fd, const char *library, struct mcap_writer **result, struct error *error);
void mcap_writer_free(struct mcap_writer *writer);
DEFINE_CLEANUP(struct mcap_writer *, mcap_writer_free)

/* Returns the channel's number, from 0. */
int mcap_add_channel(struct mcap_writer *writer, const struct mcap_channel *channel,
                     struct error *error);
int mcap_add_attachment(struct mcap_writer *writer, const char *name, const char *media_type,
                        struct cursor data, struct error *error);
/* `pairs` is key, value, key, value..., NULL. */
int mcap_add_metadata(struct mcap_writer *writer, const char *name, const char *const *pairs,
                      struct error *error);

/* Adds a message to the open chunk. `time` is in nanoseconds. */
void mcap_add_message(struct mcap_writer *writer, int channel, uint64_t time, struct cursor data);

/* Whether the open chunk should be flushed before a message of this time: it would span a second,
 * or it is large. */
bool mcap_chunk_is_full(const struct mcap_writer *writer, uint64_t time);

/* Writes the open chunk. On failure its messages are lost, and the writer stays usable. */
int mcap_flush(struct mcap_writer *writer, struct error *error);

/* Flushes, and ends the file with its summary. */
int mcap_finish(struct mcap_writer *writer, struct error *error);

/* Reading. */

struct mcap_reader;

/* Its bytes last until the next call. */
struct mcap_record {
    int channel;        /* of a channel or a message */
    uint64_t time;      /* of a message */
    struct cursor name; /* a channel's topic, or the name of an attachment or of metadata */
    struct cursor data; /* of a message or an attachment; the pairs of metadata */
};

/* `stream` is just past the magic, and stays the caller's. */
int mcap_reader_new(FILE *stream, struct mcap_reader **result, struct error *error);
void mcap_reader_free(struct mcap_reader *reader);
DEFINE_CLEANUP(struct mcap_reader *, mcap_reader_free)

/* Returns MCAP_CHANNEL, MCAP_MESSAGE, MCAP_ATTACHMENT, MCAP_METADATA or MCAP_END; -EINVAL if the
 * file is damaged. One that is cut short ends after its last whole chunk. */
int mcap_next(struct mcap_reader *reader, struct mcap_record *record, struct error *error);

/* From now on, chunks that end before `time` are not unpacked. */
void mcap_skip_before(struct mcap_reader *reader, uint64_t time);

/* After MCAP_END: whether the file was cut short. */
bool mcap_was_cut(const struct mcap_reader *reader);
