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

static void trace_stages(const struct tick_report *report)
{
    lttng_ust_tracepoint(ctrld, wakeup, report, STAGE_WAKEUP);
    lttng_ust_tracepoint(ctrld, read, report, STAGE_READ);
    lttng_ust_tracepoint(ctrld, observe, report, STAGE_OBSERVE);
    lttng_ust_tracepoint(ctrld, controller, report, STAGE_CONTROLLER);
    lttng_ust_tracepoint(ctrld, act, report, STAGE_ACT);
    if (report->spins)
        lttng_ust_tracepoint(ctrld, hold, report, STAGE_HOLD);
    lttng_ust_tracepoint(ctrld, write, report, STAGE_WRITE);
    lttng_ust_tracepoint(ctrld, publish, report, STAGE_PUBLISH);
}

static void trace(const struct tick_report *report)
{
    trace_stages(report);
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
