#include "tools/ctrlctl/sim_output.h"

#include <signal.h>

#include "lib/formats/csv.h"

static void write_header(FILE *csv, const struct model *model)
{
    for (int i = 0; i < signals_count(model); i++) {
        char name[SIGNAL_NAME_SIZE];
        char unit[SIGNAL_NAME_SIZE];
        signals_label(model, i, name, unit);
        fprintf(csv, "%s%s", i ? "," : "", name);
    }
    fputc('\n', csv);
}

static void add_snapshot(struct sim_output *output)
{
    const struct simulation *simulation = output->simulation;
    journal_snapshot(output->snapshot, simulation->chain, simulation->state, &simulation->output,
                     simulation->memory, simulation->controller->memory_size);
    recording_add_snapshot(output->recording, output->snapshot);
}

static struct recording_controller controller_of(const struct simulation *simulation)
{
    const struct controller *controller = simulation->controller;
    return (struct recording_controller){controller->host.block, controller->plugin.hash};
}

static int start_recording(struct sim_output *output, struct error *error)
{
    struct simulation *simulation = output->simulation;
    const struct recording_source source = {.rig = simulation->chain->rig,
                                            .controller = controller_of(simulation),
                                            .plant_hash = simulation->plant->plugin.hash};
    output->entry = malloc(journal_entry_capacity(simulation->chain->model));
    output->snapshot = malloc(journal_snapshot_size(simulation->chain, CONTROLLER_MAX_MEMORY));
    if (!output->entry || !output->snapshot)
        return FAIL_MEMORY(error);
    TRY(recording_new(fileno(output->file.stream), &source, &output->recording, error));
    simulation->entry = output->entry;
    add_snapshot(output);
    return 0;
}

int sim_output_open(struct sim_output *output, const char *path, struct simulation *simulation,
                    struct error *error)
{
    if (!path)
        return 0;
    const char *suffix = strrchr(basename(path), '.');
    bool records = suffix && strcasecmp(suffix, ".mcap") == 0;
    if (suffix && !records && strcasecmp(suffix, ".csv") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .csv or .mcap",
                         "cannot tell what %s should hold", path);
    signal(SIGXFSZ, SIG_IGN);
    output->simulation = simulation;
    TRY(output_open(&output->file, path, error));
    if (records)
        return start_recording(output, error);
    write_header(output->file.stream, simulation->chain->model);
    return 0;
}

static bool record_tick(struct sim_output *output)
{
    const struct simulation *simulation = output->simulation;
    if (output->entry->swap != SWAP_NONE)
        output->failure =
            recording_set_controller(output->recording, controller_of(simulation), &output->why);
    recording_add_tick(output->recording, output->entry);
    if (journal_snapshot_is_due(simulation->chain, simulation->state, output->entry->missed))
        add_snapshot(output);
    return !output->failure && !recording_totals(output->recording).lost;
}

bool sim_output_add(struct sim_output *output)
{
    const struct simulation *simulation = output->simulation;
    if (!simulation)
        return true;
    if (output->recording)
        return record_tick(output);
    double values[SIGNALS_MAX];
    signals_fill(simulation->chain, simulation->state, simulation->truth, values);
    csv_write_row(output->file.stream, values, signals_count(simulation->chain->model));
    return !ferror(output->file.stream);
}

int sim_output_commit(struct sim_output *output, struct error *error)
{
    if (!output->simulation)
        return 0;
    if (output->recording && !output->failure)
        output->failure = recording_finish(output->recording, &output->why);
    TRY(output_commit(&output->file, error));
    if (output->failure)
        *error = output->why;
    return output->failure;
}

void sim_output_close(struct sim_output *output)
{
    recording_free(output->recording);
    free(output->entry);
    free(output->snapshot);
    output_close(&output->file);
}
