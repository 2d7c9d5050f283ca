#include "lib/recording/journal.h"

#define WORD sizeof(uint64_t)
#define SNAPSHOT_TICKS 1000

/* The input is kept as its sensors, and those words between them and the certificate that are not
 * zero. So a field that is added there is recorded with no more ado. */
#define ORDERS_START offsetof(struct tick_input, command)
#define ORDER_WORDS ((offsetof(struct tick_input, certificate) - ORDERS_START) / WORD)

_Static_assert(offsetof(struct tick_input, sensors) == 2 * WORD &&
                   ORDERS_START == (2 + MAX_SENSORS) * WORD &&
                   offsetof(struct tick_input, certificate) + WORD == sizeof(struct tick_input),
               "a new field of the input belongs between `command` and `certificate`");

/* Followed by: the sensors; the words that `orders` marks; the controller's output if it is done;
 * the estimate; the causes if there are events. */
struct replay_head {
    uint8_t reading;
    uint8_t offered;
    uint8_t status;
    uint8_t has_estimate;
    uint32_t events;
    uint64_t orders[(ORDER_WORDS + 63) / 64];
};

static size_t whole_words(size_t size)
{
    return (size + WORD - 1) / WORD * WORD;
}

static size_t head_offset(const struct model *model)
{
    return sizeof(struct journal_entry) +
           (signals_count(model) + signals_shadow_count(model)) * WORD;
}

static struct replay_head *head_of(struct journal_entry *entry, const struct model *model)
{
    return (struct replay_head *)((char *)entry + head_offset(model));
}

static void append(struct journal_entry *entry, const void *data, size_t size)
{
    memcpy((char *)entry + entry->size, data, size);
    entry->size += size;
}

size_t journal_entry_capacity(const struct model *model)
{
    return head_offset(model) + sizeof(struct replay_head) + 4 * sizeof(struct cause) +
           (model->sensor_count + ORDER_WORDS + model->input_count + model->state_count) * WORD;
}

size_t journal_entry_usual(const struct model *model)
{
    return head_offset(model) + sizeof(struct replay_head) +
           (model->sensor_count + model->state_count + model->input_count) * WORD;
}

void journal_begin(struct journal_entry *entry, const struct chain *chain,
                   const struct tick_state *state, const struct tick_input *input)
{
    struct replay_head *head = head_of(entry, chain->model);
    *entry = (struct journal_entry){.size = head_offset(chain->model) + sizeof *head,
                                    .tick = input->tick,
                                    .missed = input->tick - state->tick - 1,
                                    .swap = input->swap};
    /* Any other answer is refused as late, just as none is. */
    *head = (struct replay_head){
        .reading = input->reading == CTRLD_FRESH || input->reading == CTRLD_STALE ? input->reading
                                                                                  : CTRLD_FAILED,
        .offered = state->gate.awaiting && input->tick >= state->gate.due && input->certificate &&
                   input->certificate->tick == state->gate.asked};
    append(entry, input->sensors, chain->model->sensor_count * WORD);
    for (size_t i = 0; i < ORDER_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const char *)input + ORDERS_START + i * WORD, WORD);
        if (word) {
            head->orders[i / 64] |= 1ULL << i % 64;
            append(entry, &word, WORD);
        }
    }
}

void journal_end(struct journal_entry *entry, const struct chain *chain,
                 const struct tick_state *state, const struct controller_result *result,
                 const struct tick_output *output, const double *plant_state)
{
    const struct model *model = chain->model;
    size_t state_size = model->state_count * WORD;
    entry->mode = state->mode;
    entry->guarantee = state->guarantee;
    entry->margin = state->margin;
    signals_fill(chain, state, plant_state, entry->values);

    struct replay_head *head = head_of(entry, model);
    head->status =
        (unsigned)result->status <= CONTROLLER_CRASHED ? result->status : CONTROLLER_ERROR;
    head->has_estimate = memcmp((const void *)plant_state, state->estimator.state, state_size) != 0;
    head->events = output->events;
    if (result->status == CONTROLLER_DONE)
        append(entry, result->input, model->input_count * WORD);
    if (head->has_estimate)
        append(entry, state->estimator.state, state_size);
    if (head->events) {
        struct cause causes[] = {state->fault, state->handover, state->alarm, state->refusal};
        append(entry, causes, sizeof causes);
    }
}

struct cursor journal_replay_data(const struct journal_entry *entry, const struct model *model)
{
    return cursor_over((const char *)entry + head_offset(model), entry->size - head_offset(model));
}

bool journal_decode(struct cursor data, const struct model *model, int64_t tick,
                    struct journal_tick *result)
{
    struct replay_head head = {0};
    struct tick_input *input = &result->input;
    cursor_copy(&data, &head, sizeof head);
    *input = (struct tick_input){.tick = tick, .reading = head.reading};
    result->offered = head.offered;
    result->result.status = head.status;
    result->has_estimate = head.has_estimate;
    result->events = head.events;

    cursor_copy(&data, input->sensors, model->sensor_count * WORD);
    for (size_t i = 0; i < ORDER_WORDS; i++)
        if (head.orders[i / 64] >> i % 64 & 1)
            cursor_copy(&data, (char *)input + ORDERS_START + i * WORD, WORD);
    if (head.status == CONTROLLER_DONE)
        cursor_copy(&data, result->result.input, model->input_count * WORD);
    if (head.has_estimate)
        cursor_copy(&data, result->estimate, model->state_count * WORD);
    struct cause *causes[] = {&result->fault, &result->handover, &result->alarm, &result->refusal};
    for (int i = 0; head.events && i < LENGTH(causes); i++)
        cursor_copy(&data, causes[i], sizeof(struct cause));
    return !data.failed && !data.size && (input->swap == SWAP_NONE || input->timing.divisor > 0);
}

int64_t journal_snapshot_period(const struct chain *chain)
{
    return (int64_t)greater(chain->rig->rate, SNAPSHOT_TICKS);
}

bool journal_snapshot_is_due(const struct chain *chain, const struct tick_state *state,
                             int64_t missed)
{
    return (state->tick + 1) % journal_snapshot_period(chain) <= missed;
}

size_t journal_snapshot_size(const struct chain *chain, size_t memory_size)
{
    return sizeof(struct journal_snapshot) + whole_words(tick_state_size(chain) + memory_size);
}

void journal_snapshot(struct journal_snapshot *snapshot, const struct chain *chain,
                      const struct tick_state *state, const struct tick_output *output,
                      const void *memory, size_t memory_size)
{
    *snapshot = (struct journal_snapshot){.size = journal_snapshot_size(chain, memory_size),
                                          .tick = state->tick,
                                          .memory_size = memory_size};
    if (state->gate.awaiting)
        snapshot->request = output->request;
    char *end = mempcpy(snapshot->data, state, tick_state_size(chain));
    if (memory_size)
        end = mempcpy(end, memory, memory_size);
    memset(end, 0, (char *)snapshot + snapshot->size - end);
}
