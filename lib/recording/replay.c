#include "lib/recording/replay.h"

#include "lib/recording/build.h"

#define LAST_TICK 9e15 /* that a double holds exactly */

static int find_start(const char *path, double from, double *start, struct error *error)
{
    CLEANUP(table_free_at_exit) struct table *table = NULL;
    TRY(table_open(path, &table, error));
    double last = 0;
    while (last < from) {
        int item = table_next(table, error);
        TRY(item);
        if (item == TABLE_END)
            return FAIL(error, -EINVAL, "%s ends at %g s, before %g s", path, last, from);
        if (item == TABLE_SNAPSHOT && table->time <= from)
            *start = table->time;
        if (item == TABLE_ROW)
            last = table->time;
    }
    return 0;
}

static int check_origin(const struct table *table, struct error *error)
{
    char layout[BUILD_LAYOUT_SIZE];
    if (!table->metadata)
        return FAIL_WITH(error, -EINVAL, "record to a file whose name ends in .mcap",
                         "%s is CSV, which does not hold the tick's inputs", table->path);
    if (strcmp(table_metadata(table, "layout"), build_layout(layout)) != 0)
        return FAIL_WITH(error, -EINVAL,
                         "replay it with the build that made it; export and plot work with any",
                         "%s is from the build %s, whose replay data this one (%s) cannot read",
                         table->path, table_metadata(table, "build"), build_identity());
    return 0;
}

int replay_open(const char *path, double from, struct replay **result, struct error *error)
{
    CLEANUP(replay_free_at_exit) struct replay *replay = calloc(1, sizeof *replay);
    if (!replay)
        return FAIL_MEMORY(error);
    TRY(table_open(path, &replay->table, error));
    TRY(check_origin(replay->table, error));
    if (from > 0)
        TRY(find_start(path, from, &replay->start, error));
    table_skip_before(replay->table, replay->start);
    TRY(table_rig(replay->table, NULL, 0, &replay->rig, error));
    if (replay->table->column_count < columns_count(replay->rig->model, false))
        return FAIL(error, -EINVAL, "the signals of %s are not those of its rig", path);
    TRY(chain_new(replay->rig, &replay->chain, error));

    const struct chain *chain = replay->chain;
    replay->state = malloc(tick_state_size(chain));
    replay->entry = malloc(journal_entry_capacity(chain->model));
    replay->certifier = chain->filter ? certifier_new(chain->filter) : NULL;
    if (!replay->state || !replay->entry || (chain->filter && !replay->certifier))
        return FAIL_MEMORY(error);
    *result = TAKE(replay);
    return 0;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    free(replay->snapshot);
    free(replay->entry);
    free(replay->state);
    certifier_free(replay->certifier);
    chain_free(replay->chain);
    rig_free(replay->rig);
    table_free(replay->table);
    free(replay);
}

static int unfit(const struct replay *replay, const char *what, struct error *error)
{
    const struct table *table = replay->table;
    return FAIL_WITH(error, -EINVAL, "replay it with the build that made it",
                     "%s: the %s at %g s does not fit its rig in this build", table->path, what,
                     table->time);
}

/* What the tick indexes or divides by. */
static bool is_sound(const struct chain *chain, const struct tick_state *state)
{
    const struct gate_state *gate = &state->gate;
    return (unsigned)state->mode <= MODE_FAULT && state->controller.timing.divisor > 0 &&
           (state->mode != MODE_FALLBACK || chain->fallback) &&
           (chain->filter ? gate->plan.steps >= 0 && gate->plan.steps <= chain->filter->steps
                          : !gate->has_plan && !gate->awaiting);
}

static int take_snapshot(struct replay *replay, struct error *error)
{
    struct cursor data = replay->table->replay;
    struct journal_snapshot head = {0};
    struct cursor hash = cursor_take(&data, HASH_TEXT_SIZE);
    struct cursor whole = data;
    cursor_copy(&data, &head, sizeof head);
    if (data.failed || head.memory_size > whole.size ||
        journal_snapshot_size(replay->chain, head.memory_size) != whole.size)
        return unfit(replay, "snapshot", error);
    if (replay->running && head.tick == replay->state->tick)
        return 0;

    free(replay->snapshot);
    replay->snapshot = malloc(whole.size);
    if (!replay->snapshot)
        return FAIL_MEMORY(error);
    memcpy(replay->snapshot, whole.data, whole.size);
    memcpy(replay->controller_hash, hash.data, HASH_TEXT_SIZE - 1);
    memcpy(replay->state, replay->snapshot->data, tick_state_size(replay->chain));
    replay->output.request = head.request;
    replay->running = true;
    replay->starts++;
    return is_sound(replay->chain, replay->state) ? 0 : unfit(replay, "snapshot", error);
}

/* Returns whether the row follows on from the state. */
static int take_row(struct replay *replay, struct error *error)
{
    const struct table *table = replay->table;
    const double *loop = table->row + signals_count(replay->chain->model);
    double tick = loop[COLUMN_TICK];
    double missed = loop[COLUMN_MISSED];
    if (!(missed >= 0 && tick >= missed && tick < LAST_TICK))
        return unfit(replay, "sample", error);
    replay->running = replay->running && (int64_t)(tick - missed) - 1 == replay->state->tick;
    if (!replay->running) {
        replay->skipped += table->time >= replay->start;
        return false;
    }
    if (!journal_decode(table->replay, replay->chain->model, (int64_t)tick, &replay->recorded))
        return unfit(replay, "sample", error);
    return true;
}

int replay_read(struct replay *replay, struct error *error)
{
    for (;;) {
        int item = table_next(replay->table, error);
        if (item == TABLE_END && replay->ticks == 0)
            return FAIL(error, -EINVAL, "%s has no sample after a snapshot", replay->table->path);
        if (item <= TABLE_END)
            return item;
        if (item == TABLE_SNAPSHOT && replay->table->time >= replay->start)
            TRY(take_snapshot(replay, error));
        int ready = item == TABLE_ROW ? take_row(replay, error) : false;
        if (ready)
            return ready;
    }
}

void difference_note(struct difference *difference, int64_t tick, const char *name,
                     const char *suffix, double recorded, double replayed)
{
    uint64_t bits[2];
    memcpy(&bits[0], &recorded, sizeof recorded);
    memcpy(&bits[1], &replayed, sizeof replayed);
    if (bits[0] == bits[1] || (difference->ticks && difference->latest == tick))
        return;
    difference->latest = tick;
    if (difference->ticks++)
        return;
    difference->tick = tick;
    difference->recorded = recorded;
    difference->replayed = replayed;
    snprintf(difference->signal, sizeof difference->signal, "%s%s", name, suffix);
}

/* In the order of the tick, so that a cause is named before its effects. */
static void compare(struct replay *replay)
{
    const struct model *model = replay->chain->model;
    const struct table *table = replay->table;
    const struct journal_tick *recorded = &replay->recorded;
    struct difference *difference = &replay->difference;
    int64_t tick = replay->state->tick;
    for (int i = 0; recorded->has_estimate && i < model->state_count; i++)
        difference_note(difference, tick, model->states[i].name, ".estimate", recorded->estimate[i],
                        replay->state->estimator.state[i]);
    for (int i = 0; i < columns_count(model, false); i++)
        difference_note(difference, tick, table->columns[i].name, "", table->row[i],
                        replay->values[i]);
    difference_note(difference, tick, "events", "", recorded->events, replay->output.events);
}

void replay_run(struct replay *replay)
{
    const struct chain *chain = replay->chain;
    struct tick_state *state = replay->state;
    struct journal_tick *recorded = &replay->recorded;
    if (recorded->offered && state->gate.awaiting)
        recorded->input.certificate = certify(replay->certifier, &replay->output.request);

    /* A simulation shows the plant's true state, which follows `t` and is no result of the tick. */
    const double *shown = recorded->has_estimate ? replay->table->row + 1 : state->estimator.state;
    journal_begin(replay->entry, chain, state, &recorded->input);
    tick_observe(chain, state, &recorded->input, &replay->output);
    tick_act(chain, state, &recorded->result, &replay->output);
    journal_end(replay->entry, chain, state, &recorded->result, &replay->output, shown);
    columns_fill(chain->model, replay->entry, replay->values);
    compare(replay);
    if (replay->ticks++ == 0)
        replay->first_tick = state->tick;
}
