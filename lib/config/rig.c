#include "lib/config/rig.h"

#include <sched.h>
#include <strings.h>

#include "lib/config/fields.h"
#include "lib/config/yaml.h"
#include "lib/formats/safetensors.h"
#include "lib/koopman/equations.h"
#include "lib/math/matrix.h"
#include "lib/model/dynamics.h"

#define MAX_STEPS_PER_TICK 10000
#define STEP_SHARE 0.2 /* of the fastest time constant, for the default step of integration */

/* Replaces `model: PATH` with that file's contents, or for an artefact with `fitted: PATH`. */
static int include_model(struct node *document, struct error *error)
{
    const struct node *model = node_get(document, "model");
    if (!model || model->kind != NODE_TEXT)
        return 0;
    CLEANUP(free_at_exit) char *path = NULL;
    CLEANUP(node_free_at_exit) struct node *included = NULL;
    const char *extension = strrchr(model->text, '.');
    TRY(field_path(model, &path, error));
    if ((extension && strcasecmp(extension, ".safetensors") == 0) || safetensors_recognise(path)) {
        if (!(included = node_new(NODE_MAP, &model->origin, NULL)))
            return FAIL_MEMORY(error);
        TRY(node_put(included, "fitted", node_copy(model), error));
        return node_put(document, model->key, TAKE(included), error);
    }
    if (yaml_read_file(path, &included, error) < 0)
        return node_blame(model, error);
    if (included->kind != NODE_MAP)
        return REFUSE(error, model, "it should hold states, inputs and dynamics",
                      "%s is not a model", path);
    return node_put(document, model->key, TAKE(included), error);
}

static int check_document(const struct node *document, struct error *error)
{
    if (document->kind == NODE_MAP)
        return 0;
    return REFUSE(error, document, "a rig is a YAML mapping with rate, model, plant and controller",
                  "this is not a rig");
}

/* Whether any value in the tree has `name` as a whole word. */
static bool mentions(const struct node *node, const char *name)
{
    for (const char *word = node->text ? node->text : ""; *word;) {
        size_t length = strspn(word, NAME_LETTERS);
        if (length == strlen(name) && strncmp(word, name, length) == 0)
            return true;
        word += length ? length : 1;
    }
    for (int i = 0; i < node->count; i++)
        if (mentions(node->items[i], name))
            return true;
    return false;
}

static const struct node *parameters_of(const struct node *document)
{
    return node_get(node_get(document, "model"), "parameters");
}

/* A mistyped --set would add a parameter, and leave the one that was meant as it was. */
static int check_added_parameters(const struct node *document, const struct node *before,
                                  struct error *error)
{
    const struct node *after = parameters_of(document);
    if (!before || before->kind != NODE_MAP || !after || after->kind != NODE_MAP ||
        strcmp(after->origin.name, before->origin.name) != 0)
        return 0;
    for (int i = 0; i < after->count; i++) {
        const struct node *item = after->items[i];
        if (node_find(before, item->key) || mentions(document, item->key))
            continue;
        struct suggestion suggestion = {.typed = item->key};
        for (int j = 0; j < before->count; j++)
            suggestion_offer_words(&suggestion, before->items[j]->key);
        error_cause(error, "the model has no parameter '%.64s', and nothing uses one", item->key);
        suggestion_remedy(&suggestion, error);
        return node_blame(item, error);
    }
    return 0;
}

static bool plant_is_sim(const struct node *document)
{
    const struct node *plugin = node_get(node_get(document, "plant"), "plugin");
    return !plugin || (plugin->text && strcasecmp(plugin->text, "sim") == 0);
}

/* When `sim` takes a driver's place, the file's settings for the driver go with it, even those
 * whose keys `sim` has too. What the command line gave stays. */
static void drop_driver_settings(struct node *plant)
{
    int kept = 0;
    for (int i = 0; i < plant->count; i++) {
        struct node *item = plant->items[i];
        if (item->origin.line && strcasecmp(item->key, "stale_ticks") != 0)
            node_free(item);
        else
            plant->items[kept++] = item;
    }
    plant->count = kept;
}

static int apply_set(struct node *document, const char *assignment, const char *label,
                     struct error *error)
{
    bool had_driver = !plant_is_sim(document);
    TRY(yaml_assign(document, assignment, label, ".", error));
    struct node *plant = node_get(document, "plant");
    if (had_driver && plant && plant->kind == NODE_MAP && plant_is_sim(document))
        drop_driver_settings(plant);
    return include_model(document, error);
}

/* Takes the document in every case. */
static int read_changed(struct node *given, const char *const *sets, int set_count,
                        const char *label, struct rig **rig, struct error *error)
{
    CLEANUP(node_free_at_exit) struct node *document = given;
    TRY(check_document(document, error));
    TRY(include_model(document, error));
    CLEANUP(node_free_at_exit) struct node *declared = NULL;
    if (parameters_of(document) && !(declared = node_copy(parameters_of(document))))
        return FAIL_MEMORY(error);
    for (int i = 0; i < set_count; i++)
        TRY(apply_set(document, sets[i], label, error));
    TRY(check_added_parameters(document, declared, error));
    TRY(equations_from_fitted(document, error));
    return rig_read(TAKE(document), rig, error);
}

int rig_load(const char *path, const char *const *sets, int set_count, struct rig **rig,
             struct error *error)
{
    struct node *document = NULL;
    TRY(yaml_read_file(path, &document, error));
    return read_changed(document, sets, set_count, "--set", rig, error);
}

int rig_vary(const struct rig *base, const char *const *sets, int set_count, const char *label,
             struct rig **rig, struct error *error)
{
    struct node *document = node_copy(base->document);
    return document ? read_changed(document, sets, set_count, label, rig, error)
                    : FAIL_MEMORY(error);
}

static int read_name(struct rig *rig, struct error *error)
{
    const struct node *name = rig_block(rig, "name");
    TRY(field_expect(name, NODE_TEXT, error));
    if (!name) {
        const char *file = basename(rig->document->origin.name);
        snprintf(rig->name, sizeof rig->name, "%.*s", (int)strcspn(file, "."), file);
    } else if (snprintf(rig->name, sizeof rig->name, "%s", name->text) >= MAX_NAME) {
        return REFUSE(error, name, "shorten it", "a name has at most %d bytes", MAX_NAME - 1);
    }
    return 0;
}

int rig_read_delay(const struct rig *rig, const struct node *node, int *ticks, struct error *error)
{
    if (!node)
        return 0;
    double delay = 0;
    TRY(field_number(rig->model, node, 0, (MAX_DELAY_TICKS + 1e-6) * rig->period, &delay, error));
    double count = delay * rig->rate;
    if (fabs(count - rint(count)) > 1e-3) {
        error_cause(error, "a delay of %g s is not a whole number of ticks", delay);
        error_remedy(error, "use %g or %g, or raise the rate", floor(count) * rig->period,
                     ceil(count) * rig->period);
        return node_blame(node, error);
    }
    *ticks = (int)rint(count);
    return 0;
}

/* Unless the rig gives a step, keeps it short against the model's fastest mode at the setpoint. */
static int choose_step(struct rig *rig, struct error *error)
{
    struct model *model = rig->model;
    const struct node *block = rig_block(rig, "model");
    const struct node *given = node_get(node_get(block, "integrator"), "step");
    int n = model->state_count;
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(model, NULL);
    CLEANUP(arena_close) struct arena arena = arena_new(n);
    if (!dynamics || !arena.next)
        return FAIL_MEMORY(error);
    struct arena scratch = arena;
    double *a = arena_take(&scratch, n * n);
    double input[MAX_INPUTS];
    for (int i = 0; i < model->input_count; i++)
        input[i] = model->inputs[i].stop_value;
    dynamics_linearise(dynamics, rig->setpoint, input, a, NULL, NULL);
    double fastest = all_finite(a, n * n) ? matrix_spectral_radius(a, n, scratch) : 0;
    if (!given)
        model->step = lesser(greater(model->step, rig->period / 100), STEP_SHARE / fastest);
    if (!(rig->period / model->step <= MAX_STEPS_PER_TICK))
        return REFUSE(error, given ? given : block,
                      "raise the rate, or take the fastest state out of the model",
                      "integration would take more than %d steps of %g s in each tick",
                      MAX_STEPS_PER_TICK, model->step);
    return 0;
}

static int read_realtime(struct rig *rig, struct error *error)
{
    const struct node *block = rig_block(rig, "realtime");
    rig->realtime.cpu = -1;
    rig->realtime.priority = 80;
    rig->realtime.required = true;
    rig->realtime.spin_budget = 0.5;
    TRY(field_keys(block, "cpu priority required spin spin_budget", error));
    TRY(field_flag(node_get(block, "spin"), &rig->realtime.spin, error));
    TRY(field_number(NULL, node_get(block, "spin_budget"), 0.01, 0.8, &rig->realtime.spin_budget,
                     error));
    TRY(field_whole(node_get(block, "cpu"), 0, CPU_SETSIZE - 1, &rig->realtime.cpu, error));
    TRY(field_whole(node_get(block, "priority"), 3, 98, &rig->realtime.priority, error));
    return field_flag(node_get(block, "required"), &rig->realtime.required, error);
}

static int read_setpoint(struct rig *rig, struct error *error)
{
    TRY(model_target(rig->model, rig_block(rig, "setpoint"), rig->setpoint, &rig->targets, error));
    const struct node *stream = rig_block(rig, "stream");
    int action = EXPIRY_FALLBACK;
    TRY(field_keys(stream, "on_expiry", error));
    TRY(field_choice(node_get(stream, "on_expiry"), "fallback hold default stop", &action, error));
    rig->expiry = action;
    return 0;
}

/* Unless a plugin is named, the plant is a simulation of the model. */
static int read_plant(struct rig *rig, struct error *error)
{
    const struct node *plant = rig_block(rig, "plant");
    if (!plant ||
        (plant->kind == NODE_MAP && !node_get(plant, "plugin") && !node_find(plant, "plugin")))
        TRY(yaml_assign(rig->document, "plant.plugin=sim", "the default", ".", error));
    rig->stale_ticks = 3;
    return field_whole(node_get(rig_block(rig, "plant"), "stale_ticks"), 0, 1000000,
                       &rig->stale_ticks, error);
}

int rig_read(struct node *document, struct rig **result, struct error *error)
{
    CLEANUP(rig_free_at_exit) struct rig *rig = calloc(1, sizeof *rig);
    if (!rig) {
        node_free(document);
        return FAIL_MEMORY(error);
    }
    rig->document = document;
    TRY(check_document(document, error));
    TRY(field_keys(document,
                   "name rate model plant setpoint stream controller estimator dob fallback safety "
                   "excitation scenario realtime train",
                   error));
    TRY(read_name(rig, error));

    const struct node *rate;
    const struct node *model;
    TRY(field_require(document, "rate", "1000", &rate, error));
    TRY(field_number(NULL, rate, MIN_RATE, MAX_RATE, &rig->rate, error));
    rig->period = 1 / rig->rate;
    TRY(field_require(document, "model", "model.yaml", &model, error));
    TRY(model_read(model, &rig->model, error));
    TRY(rig_read_delay(rig, node_get(model, "delay"), &rig->delay_ticks, error));

    TRY(read_setpoint(rig, error));
    TRY(choose_step(rig, error));
    TRY(read_plant(rig, error));
    TRY(read_realtime(rig, error));
    *result = TAKE(rig);
    return 0;
}

void rig_free(struct rig *rig)
{
    if (!rig)
        return;
    model_free(rig->model);
    node_free(rig->document);
    free(rig);
}
