/* A rig file's text: the YAML reader, the model, the loop's settings and the constraints. */
#include "lib/config/yaml.h"
#include "lib/safety/constraints.h"
#include "tests/fuzz/fuzz.h"

/* A worker gets the rig in this form. */
static void check_packing(const struct node *document)
{
    json_auto_t *packed = node_pack(document);
    CLEANUP(node_free_at_exit) struct node *copy = packed ? node_unpack(packed) : NULL;
    json_auto_t *again = copy ? node_pack(copy) : NULL;
    REQUIRE(json_equal(packed, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    struct node *document = NULL;
    struct origin origin = {"rig.yaml", ".", 1};
    if (!accepted(yaml_read_text((const char *)data, size, &origin, &document, &error), &error))
        return 0;
    check_packing(document);

    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    if (!accepted(rig_read(document, &rig, &error), &error))
        return 0;
    REQUIRE(rig->rate >= MIN_RATE && rig->rate <= MAX_RATE && rig->model->step > 0);
    CLEANUP(constraints_close) struct constraints constraints = {0};
    if (accepted(constraints_read(rig, &constraints, &error), &error))
        constraints_margin(&constraints, rig->setpoint, (double[MAX_INPUTS]){0}, NULL);
    return 0;
}
