/* The ring benchmark's contestants: ways to send 64 bytes to another process and back. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define PAYLOAD_VALUES 8

struct transport {
    const char *name;
    void (*join)(bool echoing);  /* once in each process; may be NULL */
    void (*ask)(double *values); /* sends the payload, and replaces it with the answer */
    void (*echo)(void);          /* waits for one payload and sends it back */
};

/* Starts iceoryx's broker and returns its process, or -1 if it does not come up. */
pid_t iceoryx_start(void);
extern const struct transport iceoryx_transport;
