#include "lib/recording/build.h"

#include "core_hash.h"
#include "lib/recording/journal.h"

const char *build_identity(void)
{
    return CTRLD_VERSION "+" CORE_HASH;
}

const char *build_processor(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl"))
        return "x86-64-v4";
    return __builtin_cpu_supports("avx2") ? "x86-64-v3" : "x86-64";
#else
    return "arm64";
#endif
}

const char *build_layout(char text[BUILD_LAYOUT_SIZE])
{
    snprintf(text, BUILD_LAYOUT_SIZE, "%d.%zu.%zu.%zu", JOURNAL_VERSION, sizeof(struct tick_input),
             sizeof(struct tick_state), sizeof(struct journal_snapshot));
    return text;
}
