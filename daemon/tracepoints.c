/* The module that tracer.h describes. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "daemon/tracepoints.h"

#include <lttng/urcu/urcu-ust.h>
#include <lttng/ust-thread.h>

static void prepare_thread(void)
{
    lttng_ust_init_thread();
    lttng_ust_urcu_register_thread();
}

static void trace(const struct tick_report *report)
{
    lttng_ust_tracepoint(ctrld, wakeup, report);
    lttng_ust_tracepoint(ctrld, stages, report);
    if (report->round_trip)
        lttng_ust_tracepoint(ctrld, worker, report);
    if (report->certificate)
        lttng_ust_tracepoint(ctrld, certificate, report);
    if (report->missed)
        lttng_ust_tracepoint(ctrld, overrun, report);
    if (report->overridden)
        lttng_ust_tracepoint(ctrld, override, report);
    if (report->swapped)
        lttng_ust_tracepoint(ctrld, swap, report);
    if (report->faulted)
        lttng_ust_tracepoint(ctrld, fault, report);
}

__attribute__((visibility("default"))) const struct tracer ctrld_tracer = {prepare_thread, trace};
