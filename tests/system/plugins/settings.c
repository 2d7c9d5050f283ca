/* A controller that asks the host for each kind of setting, and outputs what it was given. */
#include <ctrld/plugin.h>
#include <locale.h>
#include <stdio.h>

static double total;
static double clock_gain;

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    double values[5] = {0};
    double period = 0;
    const char *parameter = NULL;
    const char *path = NULL;
    const char *locale = NULL;
    if (host->text(host, "locale", &locale) > 0 && !setlocale(LC_ALL, locale))
        return host->fail(host, "locale", "no such locale");
    if (host->number(host, "gain", &values[0]) < 0 ||
        host->number(host, "wheels.left", &values[1]) < 0 ||
        host->numbers(host, "pair", &values[2], 2) < 0 ||
        host->text(host, "parameter", &parameter) < 0 || host->path(host, "file", &path) < 0 ||
        host->number(host, "clock", &clock_gain) < 0 || host->number(host, "period", &period) < 0 ||
        (parameter && host->parameter(host, parameter, &values[4]) < 0) ||
        (period > 0 && host->require_period(host, period) < 0))
        return -1;
    FILE *file = path ? fopen(path, "r") : NULL;
    if (path && !file)
        return host->fail(host, "file", "cannot open the file");
    if (file)
        fclose(file);
    for (int i = 0; i < 5; i++)
        total += values[i];
    *instance = NULL;
    *memory_size = sizeof(double);
    return 0;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    (void)instance;
    double *elapsed = memory;
    if (!(now->flags & CTRLD_FIRST))
        *elapsed += now->dt;
    input[0] = total + clock_gain * *elapsed;
    return 0;
}

static const struct ctrld_controller controller = {create, step, NULL};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "settings", &controller, NULL};
