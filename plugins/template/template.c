/* A controller to start your own from: proportional and integral action from one state to the rig's
 * one input. docs/plugins.md walks through it.
 *
 *     cc -shared -fPIC -O2 template.c -o template.so -lm
 *     controller: {plugin: ./template.so, state: speed, kp: 2, ki: 5}
 */
#include <ctrld/plugin.h>
#include <math.h>
#include <stdlib.h>

/* Constant once create() returns. */
struct settings {
    int state;
    int periodic;
    double kp;
    double ki; /* per second */
};

/* All that changes from step to step. The host keeps it. */
struct memory {
    double integral; /* in the input's unit, so that a new ki causes no jump */
    double output;
};

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    struct settings settings = {.kp = 1};
    const char *name = host->states[0].name;
    if (host->text(host, "state", &name) < 0 || host->number(host, "kp", &settings.kp) < 0 ||
        host->number(host, "ki", &settings.ki) < 0)
        return -1;
    settings.state = host->find(host, CTRLD_STATE, name);
    if (settings.state < 0)
        return -1;
    if (host->input_count != 1)
        return host->fail(host, NULL, "this controller drives exactly one input");
    settings.periodic = host->states[settings.state].periodic;

    struct settings *kept = malloc(sizeof *kept);
    if (!kept)
        return host->fail(host, NULL, "out of memory");
    *kept = settings;
    *instance = kept;
    *memory_size = sizeof(struct memory);
    return 0;
}

static int step(void *instance, void *bytes, const struct ctrld_step *now, double *input)
{
    const struct settings *settings = instance;
    struct memory *memory = bytes;
    double error = now->setpoint[settings->state] - now->state[settings->state];
    if (settings->periodic)
        error = remainder(error, 2 * M_PI);

    /* Go on from the input that the plant really got. This takes over from another controller
     * with no jump, and does not wind up against a limit or the safety filter. */
    double granted = now->applied[0] + now->compensation[0];
    if (now->flags & CTRLD_FIRST)
        memory->integral = granted - settings->kp * error;
    else
        memory->integral += granted - memory->output + settings->ki * error * now->dt;

    input[0] = memory->output = settings->kp * error + memory->integral;
    return 0;
}

static const struct ctrld_controller controller = {create, step, free};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "template", &controller, NULL};
