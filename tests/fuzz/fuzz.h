/* What the libFuzzer targets share. Besides the sanitizers' findings, each one aborts on a refusal
 * that gives no cause. tools/fuzz builds and runs them. */
#pragma once

#include <stdint.h>

#include "lib/config/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Whether a call succeeded. `error` was zeroed before it. */
static inline bool accepted(int result, const struct error *error)
{
    REQUIRE(result >= 0 || error->cause[0]);
    return result >= 0;
}

/* The model of an example rig, which is read once and kept. */
static inline const struct model *example_model(const char *path)
{
    static struct rig *rig;
    struct error error;
    REQUIRE(rig || rig_load(path, NULL, 0, &rig, &error) == 0);
    return rig->model;
}
