/* A controller with a bug, for the demo: it holds the last input for a moment, then segfaults. */
#include <ctrld/plugin.h>

#define STEPS_BEFORE_THE_BUG 50

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    *instance = (void *)host;
    *memory_size = sizeof(int);
    return 0;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    const struct ctrld_host *host = instance;
    int *steps = memory;
    double *volatile target = ++*steps > STEPS_BEFORE_THE_BUG ? NULL : input;
    for (int i = 0; i < host->input_count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): this is the bug */
        target[i] = now->applied[i] + now->compensation[i];
    return 0;
}

static const struct ctrld_controller controller = {create, step, NULL};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "segfault", &controller, NULL};
