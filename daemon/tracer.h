/* LTTng, behind a module that only the daemon's main process loads: a worker pays nothing for it. A
 * tick notes its times, and hands them over once its output is written. */
#pragma once

#include "ipc/tick_report.h"
#include "lib/base/error.h"

/* [setup] Call it before memory is locked. The module stays for the life of the process. */
int tracer_load(const struct tracer **tracer, struct error *error);
