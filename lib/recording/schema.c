#include "lib/recording/schema.h"

#include <ctype.h>
#include <jansson.h>

#include "lib/base/macros.h"
#include "lib/formats/protobuf.h"

#define NAME_SIZE 128

/* The numbers of google/protobuf/descriptor.proto. */
enum {
    SET_FILE = 1,
    FILE_NAME = 1,
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    MESSAGE_NAME = 1,
    MESSAGE_FIELD = 2,
    FIELD_NAME = 1,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    LABEL_OPTIONAL = 1,
    TYPE_DOUBLE = 1,
    TYPE_STRING = 9,
};

/* A name that is taken gets the field's number added. */
static void choose_name(const char *wanted, int number, json_t *taken, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s", wanted);
    for (char *c = name; *c; c++)
        if (!isascii(*c) || !isalnum(*c))
            *c = '_';
    for (size_t length; json_object_get(taken, name) && (length = strlen(name)) < NAME_SIZE - 1;)
        snprintf(name + length, NAME_SIZE - length, "_%d", number);
    json_object_set_new(taken, name, json_true());
}

void schema_put(struct buffer *buffer, const char *name, const struct schema_field *fields,
                int count)
{
    json_auto_t *taken = json_object();
    CLEANUP(buffer_close) struct buffer file = {0};
    CLEANUP(buffer_close) struct buffer message = {0};
    CLEANUP(buffer_close) struct buffer field = {0};
    char text[NAME_SIZE];
    protobuf_put_text(&message, MESSAGE_NAME, name);
    for (int i = 0; i < count; i++) {
        choose_name(fields[i].name, i + 1, taken, text);
        protobuf_put_text(&field, FIELD_NAME, text);
        protobuf_put_whole(&field, FIELD_NUMBER, i + 1);
        protobuf_put_whole(&field, FIELD_LABEL, LABEL_OPTIONAL);
        protobuf_put_whole(&field, FIELD_TYPE, fields[i].is_text ? TYPE_STRING : TYPE_DOUBLE);
        protobuf_put_message(&message, MESSAGE_FIELD, &field);
    }
    snprintf(text, sizeof text, "ctrld/%s.proto", name);
    protobuf_put_text(&file, FILE_NAME, text);
    protobuf_put_text(&file, FILE_PACKAGE, "ctrld");
    protobuf_put_message(&file, FILE_MESSAGE, &message);
    protobuf_put_message(buffer, SET_FILE, &file);
}
