/* What a trace says of one loop: the times of its stages, and its worst ticks. */
#pragma once

#include "ipc/stages.h"
#include "lib/base/durations.h"

#define WORST_TICKS 5

struct traced_tick {
    int64_t tick;
    int64_t stages[STAGE_COUNT];
    int64_t total; /* from its deadline to its end */
};

/* Events that are not stages. The first two have a duration. */
#define OTHER_EVENTS "worker", "certificate", "override", "swap", "overrun", "fault"
#define OTHER_EVENT_COUNT 6
#define TIMED_EVENT_COUNT 2

struct trace_summary {
    struct durations stages[STAGE_COUNT];
    struct durations total;
    struct durations timed[TIMED_EVENT_COUNT];
    int64_t counts[OTHER_EVENT_COUNT];
    struct traced_tick present;
    struct traced_tick worst[WORST_TICKS]; /* the worst first */
};

/* Takes a line of babeltrace2's into the summary of its loop, one of `count` that began zeroed. */
void trace_summary_take(struct trace_summary *summaries, size_t count, const char *line);

json_t *trace_summary_describe(const struct trace_summary *summary);

/* Prints what trace_summary_describe() gave, once it has a "name". */
void trace_summary_print(json_t *loop);
