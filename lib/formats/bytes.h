/* Little-endian binary data: a buffer that grows, and a cursor that never leaves its bounds. Both
 * remember a failure, so that a run of calls needs one check at its end. All [setup]. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie");

/* Zeroed to begin with. */
struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out */
};

/* Adds `size` bytes for the caller to fill; NULL on failure. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->size + size > buffer->capacity) {
        size_t capacity = buffer->size + size + buffer->capacity / 2 + 256;
        uint8_t *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *place = buffer_extend(buffer, size);
    if (place && size)
        memcpy(place, data, size);
}

/* A whole number in `width` bytes. */
static inline void buffer_put_number(struct buffer *buffer, uint64_t number, size_t width)
{
    buffer_put(buffer, &number, width);
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

static inline void buffer_close(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

struct cursor {
    const uint8_t *data;
    size_t size; /* what is left */
    bool failed; /* more was asked for than there was */
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){data, size, false};
}

/* The next `size` bytes; empty on failure. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->size) {
        *cursor = (struct cursor){(const uint8_t *)"", 0, true};
        return *cursor;
    }
    struct cursor part = {cursor->data, size, false};
    if (size)
        cursor->data += size;
    cursor->size -= size;
    return part;
}

/* Leaves `data` as it is on failure. */
static inline void cursor_copy(struct cursor *cursor, void *data, size_t size)
{
    struct cursor part = cursor_take(cursor, size);
    if (!part.failed && size)
        memcpy(data, part.data, size);
}

/* A whole number of `width` bytes; 0 on failure. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t width)
{
    uint64_t number = 0;
    cursor_copy(cursor, &number, width);
    return number;
}

/* Bytes that follow their count, itself of `width` bytes. */
static inline struct cursor cursor_counted(struct cursor *cursor, size_t width)
{
    return cursor_take(cursor, cursor_number(cursor, width));
}

static inline bool cursor_is(struct cursor cursor, const char *text)
{
    return cursor.size == strlen(text) && memcmp(cursor.data, text, cursor.size) == 0;
}

/* A copy with a terminator, which the caller frees. */
static inline char *cursor_text(struct cursor cursor)
{
    return strndup(cursor.size ? (const char *)cursor.data : "", cursor.size);
}
