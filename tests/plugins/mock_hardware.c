/* A plant that says it is hardware, and stands still. It writes what is done to it in `journal`,
 * asks for `correction` ns at each tick, and reads NaN once its input is above `nan_above`. */
#include <ctrld/plugin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct mock {
    const char *journal;
    double correction;
    double nan_above;
    int sensors;
    double input;
    int enabled;
};

static void note(const struct mock *mock, const char *call)
{
    FILE *journal = mock->journal ? fopen(mock->journal, "a") : NULL;
    if (!journal)
        return;
    fprintf(journal, "%s input=%g enabled=%d\n", call, mock->input, mock->enabled);
    fclose(journal);
}

static int create(const struct ctrld_host *host, void **instance)
{
    struct mock made = {.nan_above = INFINITY, .sensors = host->sensor_count};
    if (host->path(host, "journal", &made.journal) < 0 ||
        host->number(host, "correction", &made.correction) < 0 ||
        host->number(host, "nan_above", &made.nan_above) < 0)
        return -1;
    struct mock *mock = malloc(sizeof made);
    if (!mock)
        return -1;
    *mock = made;
    *instance = mock;
    return 0;
}

static int open_device(void *instance)
{
    note(instance, "open");
    return 0;
}

static enum ctrld_reading read_device(void *instance, int64_t tick,
                                      struct ctrld_measurement *measurement)
{
    (void)tick;
    const struct mock *mock = instance;
    for (int i = 0; i < mock->sensors; i++)
        measurement->sensors[i] = 0.25;
    if (mock->input > mock->nan_above)
        measurement->sensors[mock->sensors - 1] = NAN;
    measurement->clock_correction_ns = (int64_t)mock->correction;
    return CTRLD_FRESH;
}

static void write_device(void *instance, const double *input, int32_t enabled)
{
    struct mock *mock = instance;
    mock->input = input[0];
    mock->enabled = enabled;
}

static void make_safe(void *instance)
{
    note(instance, "safe");
}

static const struct ctrld_plant plant = {
    .create = create,
    .open = open_device,
    .read = read_device,
    .write = write_device,
    .safe = make_safe,
    .destroy = free,
};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "mock_hardware", NULL, &plant};
