// A controller that outputs the VERSION it was built with, from a static in an inline function. GCC
// makes such a symbol unique, and the dynamic linker then keeps the first build's for good.
#include <ctrld/plugin.h>

inline double &version()
{
    static double value = VERSION;
    return value;
}

static int create(const ctrld_host *, void **, size_t *)
{
    return 0;
}

static int step(void *, void *, const ctrld_step *, double *input)
{
    input[0] = version();
    return 0;
}

static const ctrld_controller controller = {create, step, nullptr};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "versioned", &controller,
                                                       nullptr};
