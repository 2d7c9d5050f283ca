#include "daemon/tracer.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>

#include "lib/base/file.h"
#include "lib/base/macros.h"

#define MODULE "lttng.tracer.so"

/* LTTng starts two threads with the default stack, which would lock 16 MiB. */
#define LISTENER_STACK_SIZE (256 << 10)

static void *open_with_small_stacks(const char *path)
{
    pthread_attr_t usual;
    pthread_attr_t small;
    pthread_getattr_default_np(&usual);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, LISTENER_STACK_SIZE);
    pthread_setattr_default_np(&small);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&small);
    pthread_attr_destroy(&usual);
    return module;
}

int tracer_load(const struct tracer **tracer, struct error *error)
{
    /* Where it is built, and where it is installed. */
    static const char *const places[] = {MODULE, CTRLD_PLUGINS_FROM_BINDIR "/" MODULE};
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return FAIL(error, -EIO, "cannot find this program's own file: %m");
    const char *home = dirname(program);
    for (int i = 0; i < LENGTH(places); i++) {
        CLEANUP(free_at_exit) char *path = file_resolve(home, places[i]);
        void *module = path ? open_with_small_stacks(path) : NULL;
        if (module && (*tracer = dlsym(module, "ctrld_tracer")))
            return 0;
    }
    return FAIL(error, -ENOENT, "%s", dlerror());
}
