/* The wire format of Protocol Buffers, as far as recordings need it. All [setup]. */
#pragma once

#include "lib/formats/bytes.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_DOUBLE = 1,
    WIRE_BYTES = 2,
    WIRE_FLOAT = 5,
};

static inline void protobuf_put_varint(struct buffer *buffer, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_put_number(buffer, number | 0x80, 1);
    buffer_put_number(buffer, number, 1);
}

static inline void protobuf_put_whole(struct buffer *buffer, int field, uint64_t number)
{
    protobuf_put_varint(buffer, field << 3 | WIRE_VARINT);
    protobuf_put_varint(buffer, number);
}

static inline void protobuf_put_double(struct buffer *buffer, int field, double value)
{
    protobuf_put_varint(buffer, field << 3 | WIRE_DOUBLE);
    buffer_put(buffer, &value, sizeof value);
}

static inline void protobuf_put_bytes(struct buffer *buffer, int field, const void *data,
                                      size_t size)
{
    protobuf_put_varint(buffer, field << 3 | WIRE_BYTES);
    protobuf_put_varint(buffer, size);
    buffer_put(buffer, data, size);
}

static inline void protobuf_put_text(struct buffer *buffer, int field, const char *text)
{
    protobuf_put_bytes(buffer, field, text, strlen(text));
}

/* Puts a message inside another, and clears it. */
static inline void protobuf_put_message(struct buffer *buffer, int field, struct buffer *inner)
{
    protobuf_put_bytes(buffer, field, inner->data, inner->size);
    buffer->failed |= inner->failed;
    buffer_clear(inner);
}

static inline uint64_t protobuf_varint(struct cursor *cursor)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_number(cursor, 1);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->failed = true;
    return 0;
}

struct protobuf_field {
    uint64_t number;
    enum wire_type type;
    struct cursor value; /* empty for a varint */
};

/* Returns false at the end of the message, or with `message->failed` if it is malformed. */
static inline bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (!message->size)
        return false;
    uint64_t tag = protobuf_varint(message);
    *field = (struct protobuf_field){.number = tag >> 3, .type = tag & 7};
    if (field->type == WIRE_DOUBLE)
        field->value = cursor_take(message, 8);
    else if (field->type == WIRE_BYTES)
        field->value = cursor_take(message, protobuf_varint(message));
    else if (field->type == WIRE_FLOAT)
        field->value = cursor_take(message, 4);
    else if (field->type == WIRE_VARINT)
        protobuf_varint(message);
    else
        message->failed = true;
    return !message->failed;
}
