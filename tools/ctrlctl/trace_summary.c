#include "tools/ctrlctl/trace_summary.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const char *const other_events[OTHER_EVENT_COUNT] = {OTHER_EVENTS};

/* -1 if the line has none. */
static int64_t field(const char *line, const char *label)
{
    const char *place = strstr(line, label);
    return place ? strtoll(place + strlen(label), NULL, 10) : -1;
}

static bool is_named(const char *event, const char *name)
{
    size_t length = strlen(name);
    return strncmp(event, name, length) == 0 && event[length] == ':';
}

static void finish_tick(struct trace_summary *summary)
{
    struct traced_tick tick = summary->present;
    durations_add(&summary->total, tick.total);
    for (int i = 0; i < WORST_TICKS; i++)
        if (tick.total > summary->worst[i].total) {
            struct traced_tick displaced = summary->worst[i];
            summary->worst[i] = tick;
            tick = displaced;
        }
}

static void add_stage(struct trace_summary *summary, enum stage stage, int64_t duration)
{
    durations_add(&summary->stages[stage], duration);
    summary->present.stages[stage] = duration;
    summary->present.total += duration;
}

static void take_wakeup(struct trace_summary *summary, const char *line)
{
    summary->present = (struct traced_tick){.tick = field(line, "tick = ")};
    add_stage(summary, STAGE_WAKEUP, field(line, "latency_ns = "));
}

static void take_stages(struct trace_summary *summary, const char *line)
{
    if (summary->present.tick != field(line, "tick = "))
        return;
    for (int stage = STAGE_READ; stage < STAGE_COUNT; stage++) {
        char label[32];
        snprintf(label, sizeof label, "%s_ns = ", stage_name(stage));
        add_stage(summary, stage, field(line, label));
    }
    finish_tick(summary);
}

void trace_summary_take(struct trace_summary *summaries, size_t count, const char *line)
{
    static const char provider[] = " ctrld:";
    const char *event = strstr(line, provider);
    size_t loop = field(line, "loop = ");
    if (!event || loop >= count)
        return;
    event += strlen(provider);
    struct trace_summary *summary = &summaries[loop];
    if (is_named(event, "wakeup"))
        take_wakeup(summary, line);
    if (is_named(event, "stages"))
        take_stages(summary, line);
    for (int i = 0; i < OTHER_EVENT_COUNT; i++) {
        if (!is_named(event, other_events[i]))
            continue;
        summary->counts[i]++;
        if (i < TIMED_EVENT_COUNT)
            durations_add(&summary->timed[i], field(line, "duration_ns = "));
    }
}

/* The stage at fault is the one that is furthest above its own median. */
static json_t *describe_tick(const struct trace_summary *summary, const struct traced_tick *tick)
{
    int culprit = 0;
    int64_t medians[STAGE_COUNT];
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        medians[stage] = durations_percentile(&summary->stages[stage], 0.5);
        if (tick->stages[stage] > 0 &&
            tick->stages[stage] - medians[stage] > tick->stages[culprit] - medians[culprit])
            culprit = stage;
    }
    return json_pack("{s:I, s:f, s:s, s:f, s:f}", "tick", (json_int_t)tick->tick, "total_us",
                     (double)tick->total / 1e3, "stage", stage_name(culprit), "stage_us",
                     (double)tick->stages[culprit] / 1e3, "median_us",
                     (double)medians[culprit] / 1e3);
}

static void add_times(json_t *times, const char *name, const struct durations *durations)
{
    if (durations->worst > 0)
        json_object_set_new(times, name, durations_describe(durations));
}

json_t *trace_summary_describe(const struct trace_summary *summary)
{
    json_t *times = json_object();
    json_t *events = json_object();
    json_t *worst = json_array();
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        add_times(times, stage_name(stage), &summary->stages[stage]);
    add_times(times, "total", &summary->total);
    for (int i = 0; i < TIMED_EVENT_COUNT; i++)
        add_times(times, other_events[i], &summary->timed[i]);
    for (int i = 0; i < OTHER_EVENT_COUNT; i++)
        json_object_set_new(events, other_events[i], json_integer(summary->counts[i]));
    for (int i = 0; i < WORST_TICKS && summary->worst[i].total; i++)
        json_array_append_new(worst, describe_tick(summary, &summary->worst[i]));
    return json_pack("{s:I, s:o, s:o, s:o}", "ticks", (json_int_t)durations_count(&summary->total),
                     "stages_us", times, "events", events, "worst", worst);
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

void trace_summary_print(json_t *loop)
{
    const char *key;
    json_t *member;
    printf("%s: %.0f ticks", json_string_value(json_object_get(loop, "name")),
           number(loop, "ticks"));
    json_object_foreach(json_object_get(loop, "events"), key, member)
    {
        printf(", %s %.0f", key, json_number_value(member));
    }
    printf("\n\n  %-12s %10s %10s %10s %10s\n", "us", "p50", "p99", "p99.9", "worst");
    json_object_foreach(json_object_get(loop, "stages_us"), key, member)
    {
        printf("  %-12s %10.2f %10.2f %10.2f %10.2f\n", key, number(member, "p50"),
               number(member, "p99"), number(member, "p999"), number(member, "worst"));
    }
    printf("\n  %-12s %10s  %s\n", "worst ticks", "total", "at fault");
    const json_t *worst = json_object_get(loop, "worst");
    for (size_t i = 0; i < json_array_size(worst); i++) {
        const json_t *tick = json_array_get(worst, i);
        printf("  %-12.0f %10.2f  %s: %.2f us, against a median of %.2f\n", number(tick, "tick"),
               number(tick, "total_us"), json_string_value(json_object_get(tick, "stage")),
               number(tick, "stage_us"), number(tick, "median_us"));
    }
}
