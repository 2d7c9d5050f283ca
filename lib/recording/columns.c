#include "lib/recording/columns.h"

static bool is_taken(const struct model *model, const char *name)
{
    for (int i = 0; i < model->state_count + model->input_count; i++)
        if (strcmp(model->signals[i].name, name) == 0)
            return true;
    return false;
}

json_t *columns_describe(const struct model *model, bool timed)
{
    static const char *const names[LOOP_COLUMNS] = {"tick",   "mode",       "guarantee", "margin",
                                                    "missed", "latency_ns", "compute_ns"};
    json_t *list = json_array();
    for (int i = 0; i < columns_count(model, timed); i++) {
        char name[SIGNAL_NAME_SIZE];
        char unit[SIGNAL_NAME_SIZE];
        int own = i - signals_count(model);
        if (own < 0 || own >= LOOP_COLUMNS) {
            signals_label(model, own < 0 ? i : i - LOOP_COLUMNS, name, unit);
        } else {
            snprintf(name, sizeof name, "%s%s", is_taken(model, names[own]) ? "loop." : "",
                     names[own]);
            snprintf(unit, sizeof unit, "%s", own >= COLUMN_LATENCY ? "ns" : "");
        }
        if (json_array_append_new(list, json_pack("{s:s, s:s}", "name", name, "unit", unit)) < 0)
            json_decref(TAKE(list));
    }
    return list;
}

void columns_fill(const struct model *model, const struct journal_entry *entry, double *values)
{
    copy_values(values, entry->values, signals_count(model));
    values += signals_count(model);
    values[COLUMN_TICK] = (double)entry->tick;
    values[COLUMN_MODE] = entry->mode;
    values[COLUMN_GUARANTEE] = entry->guarantee;
    values[COLUMN_MARGIN] = entry->margin;
    values[COLUMN_MISSED] = (double)entry->missed;
    values[COLUMN_LATENCY] = entry->latency_ns;
    values[COLUMN_COMPUTE] = entry->compute_ns;
    copy_values(values + LOOP_COLUMNS, entry->values + signals_count(model),
                signals_shadow_count(model));
}
