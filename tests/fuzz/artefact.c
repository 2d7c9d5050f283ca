/* A Q table's file: safetensors, the artefact's metadata, and the table with its test vectors. */
#include <sha2.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/learning/qtable.h"
#include "tests/fuzz/fuzz.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tensor *)a)->name, ((const struct tensor *)b)->name);
}

/* Otherwise no change to a tensor would get past the checksum. */
static void mend_checksum(int fd, const char *path, const uint8_t *data, size_t size)
{
    struct error error = {0};
    CLEANUP(safetensors_close) struct safetensors file = {0};
    if (!accepted(safetensors_open(&file, path, &error), &error))
        return;
    const char *old = safetensors_text(&file, "checksum") ?: "";
    size_t length = strlen(old);
    const uint8_t *place = length == HASH_TEXT_SIZE - 1 ? memmem(data, size, old, length) : NULL;
    if (!place || file.count == 0)
        return;

    SHA2_CTX context;
    char checksum[HASH_TEXT_SIZE];
    SHA256Init(&context);
    qsort(file.tensors, file.count, sizeof *file.tensors, by_name);
    for (int i = 0; i < file.count; i++)
        SHA256Update(&context, file.tensors[i].data, tensor_bytes(&file.tensors[i]));
    SHA256End(&context, checksum);
    REQUIRE(pwrite(fd, checksum, length, place - data) == (ssize_t)length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct model *model = example_model("config/pendulum.yaml");
    char path[32];
    CLEANUP(close_at_exit) int fd = memfd_create("artefact", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    mend_checksum(fd, path, data, size);

    struct error error = {0};
    CLEANUP(qtable_close) struct qtable table = {0};
    if (!accepted(qtable_load(&table, path, model, true, &error), &error))
        return 0;
    json_decref(qtable_describe(&table, model));
    const double states[][2] = {{0, 0}, {3, -1}, {-1e300, 1e300}};
    for (int i = 0; i < LENGTH(states); i++) {
        int action = qtable_choose(&table, states[i], states[1]);
        REQUIRE(action >= -1 && action < table.action_count);
    }
    return 0;
}
