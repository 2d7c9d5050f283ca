/* Compiler attributes and cleanup helpers that the whole tree uses. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Calls `function(&variable)` when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines NAME_at_exit for CLEANUP, from a destructor that accepts NULL. */
#define DEFINE_CLEANUP(type, destructor)                                                           \
    static inline void destructor##_at_exit(                                                       \
        type *pointer) /* NOLINT(bugprone-macro-parentheses) */                                    \
    {                                                                                              \
        destructor(*pointer);                                                                      \
    }

/* Yields a pointer and clears its variable, so that its cleanup does nothing. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken = (pointer);                                                     \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

static inline void free_at_exit(void *pointer)
{
    free(*(void **)pointer);
}

/* The same as TAKE(), for a descriptor. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void close_at_exit(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void fclose_at_exit(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Compiles a function once for each vector instruction set; the loader picks one at start. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SIMD_KERNEL __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SIMD_KERNEL
#endif
