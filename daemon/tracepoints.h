/* The events of the LTTng provider `ctrld`. LTTng reads this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER ctrld
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "daemon/tracepoints.h"

#if !defined(CTRLD_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define CTRLD_TRACEPOINTS_H

#include <lttng/tracepoint.h>

#include "daemon/tracer.h"

/* clang-format off */
#define REPORT const struct tick_report *, report
#define PLACE \
    lttng_ust_field_integer(uint8_t, loop, report->loop) \
    lttng_ust_field_integer(int64_t, tick, report->tick)

LTTNG_UST_TRACEPOINT_EVENT_CLASS(ctrld, stage, LTTNG_UST_TP_ARGS(REPORT, int, stage),
    LTTNG_UST_TP_FIELDS(PLACE
        lttng_ust_field_integer(int64_t, start_ns, report->marks[stage])
        lttng_ust_field_integer(int64_t, duration_ns,
                                report->marks[stage + 1] - report->marks[stage])))
#define STAGE_EVENT(name) \
    LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(ctrld, stage, ctrld, name, \
                                        LTTNG_UST_TP_ARGS(REPORT, int, stage))
STAGE_EVENT(wakeup)
STAGE_EVENT(read)
STAGE_EVENT(observe)
STAGE_EVENT(controller)
STAGE_EVENT(act)
STAGE_EVENT(hold)
STAGE_EVENT(write)
STAGE_EVENT(publish)

#define TICK_EVENT(name, fields) \
    LTTNG_UST_TRACEPOINT_EVENT(ctrld, name, LTTNG_UST_TP_ARGS(REPORT), \
                               LTTNG_UST_TP_FIELDS(PLACE fields))
TICK_EVENT(worker, lttng_ust_field_integer(int64_t, duration_ns, report->round_trip))
TICK_EVENT(certificate, lttng_ust_field_integer(int64_t, duration_ns, report->certificate))
TICK_EVENT(overrun, lttng_ust_field_integer(int64_t, missed, report->missed))
TICK_EVENT(override, )
TICK_EVENT(swap, )
TICK_EVENT(fault, )
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
