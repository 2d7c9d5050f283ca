/* What passes between the daemon and a worker process. Both run the same file, so there is no
 * version. A plugin may scribble on any of it: the daemon copies, then checks. */
#pragma once

#include <stdatomic.h>

#include "lib/plugin/controller.h"

/* The whole command line of a worker. */
#define WORKER_NAME "ctrld-worker"

/* The descriptors that it starts with, beyond the standard three. */
enum {
    WORKER_FD_BRIEF = 3, /* JSON: the rig, the controller's block, and the plugin's path */
    WORKER_FD_PLUGIN,    /* the private copy */
    WORKER_FD_PAGE,
    WORKER_FD_LIFELINE, /* a pipe that closes when the daemon dies */
    WORKER_FD_REPORTS,  /* a pipe: one report after create(), and one after the rehearsal */
    WORKER_FD_END,
};

/* What the daemon needs to know of an instance, wherever that lives. */
struct controller_facts {
    char name[64];
    size_t memory_size;
    struct controller_timing timing;
};

static inline struct controller_facts controller_facts_of(const struct controller *controller)
{
    struct controller_facts facts = {"", controller->memory_size, controller->timing};
    snprintf(facts.name, sizeof facts.name, "%s", controller->plugin.entry->name);
    return facts;
}

struct worker_report {
    int result;
    struct error error;
    struct controller_facts facts;
};

enum worker_task {
    TASK_STEP,
    TASK_REHEARSE,
    TASK_END,
};

struct worker_page {
    atomic_uint asked; /* counts tasks; the worker sleeps on it */
    enum worker_task task;
    struct controller_call call;

    _Alignas(64) atomic_uint answered; /* `asked`, once a step is done; the tick sleeps on it */
    atomic_uint dying;                 /* set before any core is dumped */
    struct controller_result result;
    int64_t step_time; /* ns */

    _Alignas(64) char memory[]; /* the controller's; each side maps only as much as it uses */
};
