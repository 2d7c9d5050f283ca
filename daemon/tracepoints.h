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

#define STAGE(name, stage) \
    lttng_ust_field_integer(int64_t, name, report->marks[(stage) + 1] - report->marks[stage])

#define TICK_EVENT(name, fields) \
    LTTNG_UST_TRACEPOINT_EVENT(ctrld, name, LTTNG_UST_TP_ARGS(REPORT), \
                               LTTNG_UST_TP_FIELDS(PLACE fields))
TICK_EVENT(wakeup, lttng_ust_field_integer(int64_t, deadline_ns, report->marks[STAGE_WAKEUP])
                   STAGE(latency_ns, STAGE_WAKEUP))
/* An event for each would cost a tick over a microsecond. */
TICK_EVENT(stages, STAGE(read_ns, STAGE_READ)
                   STAGE(observe_ns, STAGE_OBSERVE)
                   STAGE(controller_ns, STAGE_CONTROLLER)
                   STAGE(act_ns, STAGE_ACT)
                   STAGE(hold_ns, STAGE_HOLD)
                   STAGE(write_ns, STAGE_WRITE)
                   STAGE(publish_ns, STAGE_PUBLISH))
TICK_EVENT(worker, lttng_ust_field_integer(int64_t, duration_ns, report->round_trip))
TICK_EVENT(certificate, lttng_ust_field_integer(int64_t, duration_ns, report->certificate))
TICK_EVENT(overrun, lttng_ust_field_integer(int64_t, missed, report->missed))
TICK_EVENT(override, )
TICK_EVENT(swap, )
TICK_EVENT(fault, )
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
