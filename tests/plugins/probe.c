/* A controller whose output shows what it was told: `gain` times the thing named by `show`, plus
 * `offset`. It can be slow to create, and large. */
#include <ctrld/plugin.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct probe {
    const char *show;
    double gain;
    double offset;
    char table[];
};

struct memory {
    double clock;         /* the time of the first step, plus each dt since */
    double first_applied; /* at the first step */
    double retunes;
};

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    struct probe made = {.show = "nothing", .gain = 1};
    double period = 0;
    double delay = 0;
    double table = 0;
    double memory = sizeof(struct memory);
    if (host->text(host, "show", &made.show) < 0 || host->number(host, "gain", &made.gain) < 0 ||
        host->number(host, "offset", &made.offset) < 0 || host->number(host, "delay", &delay) < 0 ||
        host->number(host, "table", &table) < 0 || host->number(host, "memory", &memory) < 0 ||
        host->number(host, "period", &period) < 0 ||
        (period > 0 && host->require_period(host, period) < 0))
        return -1;
    struct probe *probe = malloc(sizeof made + (size_t)table);
    if (!probe)
        return -1;
    *probe = made;
    memset(probe->table, 1, (size_t)table);
    if (delay > 0)
        usleep((useconds_t)(delay * 1e6));
    *instance = probe;
    *memory_size = (size_t)memory;
    return 0;
}

static int step(void *instance, void *kept, const struct ctrld_step *now, double *input)
{
    const struct probe *probe = instance;
    struct memory *memory = kept;
    if (now->flags & CTRLD_FIRST)
        *memory = (struct memory){now->time, now->applied[0], 0};
    else
        memory->clock += now->dt;
    memory->retunes += (now->flags & CTRLD_RETUNED) != 0;
    double shown = strcmp(probe->show, "clock") == 0     ? memory->clock
                   : strcmp(probe->show, "drift") == 0   ? memory->clock - now->time
                   : strcmp(probe->show, "applied") == 0 ? memory->first_applied
                   : strcmp(probe->show, "retunes") == 0 ? memory->retunes
                                                         : 0;
    input[0] = probe->gain * shown + probe->offset;
    return 0;
}

static const struct ctrld_controller controller = {create, step, free};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "probe", &controller, NULL};
