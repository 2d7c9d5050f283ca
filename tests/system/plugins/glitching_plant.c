/* A plant, x' = u for each state, whose last sensor gives NaN for `ticks` ticks from tick 50. */
#include <ctrld/plugin.h>
#include <math.h>

static const struct ctrld_host *rig;
static double ticks;
static double position;

static int create(const struct ctrld_host *host, void **instance)
{
    rig = host;
    *instance = NULL;
    return host->number(host, "ticks", &ticks) < 0 ? -1 : 0;
}

static enum ctrld_reading read_plant(void *instance, int64_t tick, struct ctrld_measurement *sample)
{
    (void)instance;
    for (int i = 0; i < rig->state_count; i++)
        sample->sensors[i] = sample->truth[i] = position;
    if (tick >= 50 && tick < 50 + (int64_t)ticks)
        sample->sensors[rig->state_count - 1] = NAN;
    return CTRLD_FRESH;
}

static void write_plant(void *instance, const double *input, int32_t enabled)
{
    (void)instance;
    (void)enabled;
    position += input[0] * rig->period;
}

#ifndef SIMULATED
#define SIMULATED 1
#endif

static const struct ctrld_plant plant = {
    .simulated = SIMULATED, .create = create, .read = read_plant, .write = write_plant};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "glitching", NULL, &plant};
