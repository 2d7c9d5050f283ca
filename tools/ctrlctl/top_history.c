#include "tools/ctrlctl/top_history.h"

#include <math.h>
#include <string.h>

#define SHORTEST_BIN 0.004 /* s */

static const struct extent nothing = {INFINITY, -INFINITY};

static int keep(struct history *history, int signal, struct error *error)
{
    if (signal >= 0 && !history->bins[signal]) {
        history->bins[signal] = calloc(HISTORY_BINS, sizeof(struct extent));
        if (!history->bins[signal])
            return FAIL_MEMORY(error);
    }
    return 0;
}

static int add_trace(struct history *history, json_t *status, const char *name, struct error *error)
{
    struct ctrld_client *client = history->client;
    struct history_trace trace = {"latency", "us", SIGNAL_LATENCY, -1, false};
    int column = name ? ctrld_column_find(client, name) : -1;
    if (column >= 0) {
        char setpoint[128];
        snprintf(setpoint, sizeof setpoint, "%s.setpoint", name);
        trace = (struct history_trace){ctrld_column_name(client, column),
                                       ctrld_column_unit(client, column), column,
                                       ctrld_column_find(client, setpoint),
                                       json_object_get(json_object_get(status, "input"), name)};
    } else if (name && strcmp(name, trace.name) != 0) {
        return 0;
    }
    if (history->trace_count == HISTORY_MAX_TRACES)
        return FAIL(error, -EINVAL, "top shows at most %d signals", HISTORY_MAX_TRACES);
    history->traces[history->trace_count++] = trace;
    TRY(keep(history, trace.signal, error));
    return keep(history, trace.setpoint, error);
}

static int choose_traces(struct history *history, const struct arguments *arguments, json_t *status,
                         struct error *error)
{
    for (int i = 0; i < arguments->operand_count; i++)
        TRY(add_trace(history, status, arguments->operands[i], error));
    if (history->trace_count > 0)
        return 0;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(status, "state"), name, value)
        TRY(add_trace(history, status, name, error));
    json_object_foreach(json_object_get(status, "input"), name, value)
        TRY(add_trace(history, status, name, error));
    return add_trace(history, status, NULL, error);
}

int history_open(struct history *history, const struct arguments *arguments, json_t *status,
                 struct error *error)
{
    *history = (struct history){.last_bin = -1};
    TRY(live_connect(arguments, &history->client, error));
    struct ctrld_client *client = history->client;
    TRY(live_result(
        client, ctrld_attach(client, json_string_value(json_object_get(status, "name"))), error));
    TRY(live_result(client, ctrld_rewind(client), error));
    history->bin_ticks = (int64_t)fmax(1, round(SHORTEST_BIN / ctrld_period(client)));
    history->bin_time = history->bin_ticks * ctrld_period(client);
    TRY(keep(history, SIGNAL_OVERRIDDEN, error));
    TRY(keep(history, SIGNAL_UNARMED, error));
    return choose_traces(history, arguments, status, error);
}

void history_close(struct history *history)
{
    ctrld_free(history->client);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        free(history->bins[i]);
}

/* Empties the bins after the last, up to this one. */
static void advance(struct history *history, int64_t bin)
{
    if (history->last_bin < 0 || bin - history->last_bin > HISTORY_BINS) {
        history->first_bin = bin;
        history->last_bin = bin - 1;
    }
    while (history->last_bin < bin) {
        history->last_bin++;
        for (int i = 0; i < SIGNAL_COUNT; i++)
            if (history->bins[i])
                history->bins[i][history->last_bin % HISTORY_BINS] = nothing;
    }
}

static struct extent join(struct extent a, struct extent b)
{
    return (struct extent){fmin(a.low, b.low), fmax(a.high, b.high)};
}

void history_update(struct history *history)
{
    struct ctrld_sample sample;
    double values[SIGNAL_COUNT] = {0};
    while (ctrld_read(history->client, &sample, values) > 0) {
        values[SIGNAL_LATENCY] = sample.latency_ns / 1e3;
        values[SIGNAL_OVERRIDDEN] = sample.overridden;
        values[SIGNAL_UNARMED] = sample.mode != CTRLD_MODE_ARMED;
        advance(history, (int64_t)sample.tick / history->bin_ticks);
        history->sample = sample;
        for (int i = 0; i < SIGNAL_COUNT; i++) {
            if (!history->bins[i])
                continue;
            struct extent *bin = &history->bins[i][history->last_bin % HISTORY_BINS];
            history->values[i] = values[i];
            if (isfinite(values[i]))
                *bin = join(*bin, (struct extent){values[i], values[i]});
        }
    }
}

struct extent history_extent(const struct history *history, int signal, int64_t first, int64_t end)
{
    struct extent extent = nothing;
    if (signal < 0)
        return extent;
    for (int64_t bin = first; bin < end && bin <= history->last_bin; bin++)
        if (bin >= history->first_bin && bin > history->last_bin - HISTORY_BINS)
            extent = join(extent, history->bins[signal][bin % HISTORY_BINS]);
    return extent;
}
