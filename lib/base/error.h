/* The error that set-up code hands back: where, why and what to do about it. */
#pragma once

#include <errno.h>

struct error {
    char file[256]; /* empty if the error has no place */
    int line;       /* from 1; 0 if unknown */
    char cause[512];
    char remedy[512]; /* may be empty */
};

/* [setup] Starts the error afresh with a cause. */
__attribute__((format(printf, 2, 3))) void error_cause(struct error *error, const char *format,
                                                       ...);

/* [setup] Adds the remedy. */
__attribute__((format(printf, 2, 3))) void error_remedy(struct error *error, const char *format,
                                                        ...);

/* [setup] Adds the place, unless the error already has one. */
void error_place(struct error *error, const char *file, int line);

/* [setup] "FILE:LINE: cause; remedy". */
#define ERROR_TEXT_SIZE 1344
const char *error_text(const struct error *error, char text[ERROR_TEXT_SIZE]);

/* [setup] Sets the cause and yields `code`, a negative errno: `return FAIL(error, -EINVAL, ...)`.
 * -EINVAL always means bad input. */
#define FAIL(error, code, ...) (error_cause(error, __VA_ARGS__), (code))

/* [setup] The same, with a fixed remedy. */
#define FAIL_WITH(error, code, remedy, ...)                                                        \
    (error_cause(error, __VA_ARGS__), error_remedy(error, "%s", remedy), (code))

#define FAIL_MEMORY(error) FAIL(error, -ENOMEM, "out of memory")

/* Returns from the calling function if `call` yields a negative errno. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int try_result = (call);                                                                   \
        if (try_result < 0)                                                                        \
            return try_result;                                                                     \
    } while (0)
