/* Plays back a file of doubles, one a tick: as a plant's first sensor if built with -DPLANT, and as
 * a controller's first input if not. */
#include <ctrld/plugin.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_TICKS 100000

struct playback {
    int64_t count;
    int32_t states;
    double values[MAX_TICKS];
};

static int load(const struct ctrld_host *host, void **instance)
{
    const char *path;
    if (host->path(host, "file", &path) != 1)
        return host->fail(host, NULL, "'file' is missing");
    FILE *file = fopen(path, "rb");
    if (!file)
        return host->fail(host, "file", "it cannot be read");
    struct playback *playback = calloc(1, sizeof *playback);
    if (playback) {
        playback->count = (int64_t)fread(playback->values, sizeof(double), MAX_TICKS, file);
        playback->states = host->state_count;
    }
    fclose(file);
    *instance = playback;
    return playback ? 0 : -1;
}

#ifdef PLANT

static enum ctrld_reading read_plant(void *instance, int64_t tick, struct ctrld_measurement *sample)
{
    const struct playback *playback = instance;
    if (tick >= playback->count)
        return CTRLD_FAILED;
    sample->sensors[0] = playback->values[tick];
    for (int i = 0; i < playback->states; i++)
        sample->truth[i] = i == 0 ? playback->values[tick] : 0;
    return CTRLD_FRESH;
}

static void write_plant(void *instance, const double *input, int32_t enabled)
{
    (void)instance, (void)input, (void)enabled;
}

static const struct ctrld_plant plant = {
    .simulated = 1, .create = load, .read = read_plant, .write = write_plant, .destroy = free};
CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "playback", NULL, &plant};

#else

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    *memory_size = 0;
    return load(host, instance);
}

/* Adds back what the DOB takes off, so that the applied input is the one in the file. */
static int step(void *instance, void *memory, const struct ctrld_step *call, double *input)
{
    (void)memory;
    const struct playback *playback = instance;
    if (call->tick >= playback->count)
        return -1;
    input[0] = playback->values[call->tick] + call->compensation[0];
    return 0;
}

static const struct ctrld_controller controller = {.create = create, .step = step, .destroy = free};
CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "playback", &controller, NULL};

#endif
