/* The protobuf schemas by which other programs decode a recording. */
#pragma once

#include "lib/formats/bytes.h"

struct schema_field {
    const char *name;
    bool is_text; /* else a double */
};

/* [setup] Appends a FileDescriptorSet with the one message ctrld.`name`, whose fields are numbered
 * from 1. What protobuf does not allow in a field's name becomes '_'. */
void schema_put(struct buffer *buffer, const char *name, const struct schema_field *fields,
                int count);
