#include "daemon/status.h"

#include "daemon/client.h"

static json_t *describe_cause(const struct rig *rig, struct cause cause)
{
    char text[CAUSE_TEXT_SIZE];
    return cause.reason ? json_string(cause_text(rig, cause, text)) : NULL;
}

static struct cause first_cause(const struct snapshot *snapshot)
{
    if (snapshot->fault.reason)
        return snapshot->fault;
    if (snapshot->handover.reason)
        return snapshot->handover;
    /* That refusal says nothing once the fault has been reset. */
    return snapshot->refusal.reason == REASON_FAULT_LATCHED ? (struct cause){0} : snapshot->refusal;
}

static void add_stage(json_t *stages, const char *name, const struct durations *durations)
{
    if (durations_count(durations) > 0)
        json_object_set_new(stages, name, durations_describe(durations));
}

static json_t *describe_spin(const struct loop *loop, const struct snapshot *snapshot)
{
    const struct spin *spin = &snapshot->tallies.spin;
    double time = (double)(snapshot->ticks + snapshot->missed + 1) * loop->cycle.period;
    if (!spin->income)
        return NULL;
    return json_pack("{s:f, s:f, s:f}", "margin_us", (double)spin->margin / 1e3, "hold_us",
                     (double)spin->hold / 1e3, "cpu_share", (double)spin->spent / time);
}

static json_t *describe_timings(const struct loop *loop, const struct snapshot *snapshot)
{
    const struct timings *timings = &loop->cycle.timings;
    json_t *stages = json_object();
    for (int stage = STAGE_READ; stage < STAGE_COUNT; stage++)
        add_stage(stages, stage_name(stage), &timings->stages[stage]);
    add_stage(stages, "worker", &timings->worker);
    add_stage(stages, "certificate", &timings->certificate);
    return json_pack("{s:o, s:o, s:o, s:o?}", "latency_us",
                     durations_describe(&timings->stages[STAGE_WAKEUP]), "compute_us",
                     durations_describe(&timings->compute), "stages_us", stages, "spin",
                     describe_spin(loop, snapshot));
}

/* {DOTTED_KEY: text}, under the names that `tune` takes. */
static json_t *describe_settings(const struct loop *loop, const struct snapshot *snapshot)
{
    json_t *settings = json_copy(loop->recipe->summary);
    if (loop->chain->dob)
        json_object_set_new(settings, "dob.bandwidth",
                            json_sprintf("%.15g", snapshot->dob_bandwidth));
    return settings;
}

static json_t *describe_plugin(const struct loop *loop)
{
    const struct worker *worker = loop->controller->worker;
    return json_pack("{s:o?, s:s, s:s, s:o*}", "path", json_string(loop->recipe->file.path), "hash",
                     loop->recipe->file.hash, "isolation", isolation_name(loop->recipe->isolation),
                     "pid", worker && !worker->lost ? json_integer(worker->pid) : NULL);
}

/* The priority is the kernel's word, in case someone has changed it since. */
static json_t *describe_rights(const struct loop *loop)
{
    const struct placement *placement = &loop->placement;
    int priority = realtime_priority_of(loop->cycle.thread_id);
    char text[ERROR_TEXT_SIZE];
    return json_pack("{s:b, s:{s:i, s:o*, s:b}, s:s?}", "realtime",
                     priority > 0 && placement->locked, "scheduling", "priority", priority, "cpu",
                     placement->cpu >= 0 ? json_integer(placement->cpu) : NULL, "locked",
                     placement->locked, "warning",
                     loop->shortfall.cause[0] ? error_text(&loop->shortfall, text) : NULL);
}

static json_t *describe_counts(const struct snapshot *snapshot)
{
    const struct tallies *tallies = &snapshot->tallies;
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "ticks", (json_int_t)snapshot->ticks, "missed",
        (json_int_t)snapshot->missed, "late", (json_int_t)tallies->late_answers, "overrides",
        (json_int_t)snapshot->overrides, "violations", (json_int_t)snapshot->violations, "expired",
        (json_int_t)tallies->expired_setpoints, "refused", (json_int_t)tallies->refused_setpoints);
}

static json_t *describe_signals(const struct model *model, const struct snapshot *snapshot)
{
    const struct controller_call *now = &snapshot->situation;
    return json_pack(
        "{s:o, s:o, s:o, s:o?}", "state", model_describe(model, KIND_STATE, now->state), "input",
        model_describe(model, KIND_INPUT, now->applied), "setpoint",
        model_describe(model, KIND_STATE, now->setpoint), "margin", json_real(snapshot->margin));
}

json_t *status_describe(const struct loop *loop)
{
    const struct rig *rig = loop->rig;
    struct snapshot snapshot;
    snapshot_read(&loop->board, &snapshot);
    json_t *status = json_pack(
        "{s:o?, s:s, s:o?, s:s, s:o?, s:o?, s:f, s:o, s:o, s:o?}", "name", json_string(rig->name),
        "mode", mode_name(snapshot.mode), "controller", json_string(loop->controller->facts.name),
        "guarantee", guarantee_name(snapshot.guarantee), "cause",
        describe_cause(rig, first_cause(&snapshot)), "alarm", describe_cause(rig, snapshot.alarm),
        "rate", rig->rate, "plugin", describe_plugin(loop), "settings",
        describe_settings(loop, &snapshot), "lease",
        loop->lease_holder ? json_integer(loop->lease_holder->peer.pid) : NULL);
    json_object_update_new(status, describe_signals(rig->model, &snapshot));
    json_object_update_new(status, json_pack("{s:o?, s:o?, s:o?}", "excitation",
                                             excitation_describe(rig, &snapshot.excitation),
                                             "shadow", shadow_describe(loop->shadow, rig->model),
                                             "flight", flight_describe(loop)));
    json_object_update_new(status, describe_rights(loop));
    json_object_update_new(status, describe_counts(&snapshot));
    json_object_update_new(status, describe_timings(loop, &snapshot));
    solves_report(&snapshot.tallies.solves, status);
    return status;
}
