#include "daemon/hosted.h"

#include "daemon/background.h"

/* Returns whether the plant has been sampled. Until then the situation is made up, so a trial step
 * warms the controller up and its answer proves nothing. */
static bool find_situation(const struct hosting *hosting, struct controller_call *situation)
{
    struct snapshot snapshot;
    snapshot_read(hosting->board, &snapshot);
    *situation = snapshot.situation;
    if (!snapshot.sampled)
        copy_values(situation->state, situation->setpoint, hosting->rig->model->state_count);
    return snapshot.sampled;
}

static int start_worker(struct hosted *hosted, const struct hosting *hosting,
                        const struct recipe *recipe, const struct patience *patience,
                        struct error *error)
{
    bool locked = hosting->placement->locked && recipe->isolation == ISOLATION_WORKER;
    TRY(worker_new(hosting->rig, recipe, locked, patience, &hosted->worker, error));
    struct controller_call situation;
    bool live = find_situation(hosting, &situation);
    int result = worker_rehearse(hosted->worker, &situation, patience, error);
    return live || hosted->worker->lost ? result : 0;
}

static int start_inline(struct hosted *hosted, const struct hosting *hosting,
                        const struct recipe *recipe, struct error *error)
{
    struct node *document = node_copy(hosting->rig->document);
    if (!document)
        return FAIL_MEMORY(error);
    TRY(rig_read(document, &hosted->rig, error));
    TRY(controller_new(hosted->rig, recipe->block, &recipe->file, &hosted->controller, error));
    hosted->facts = controller_facts_of(hosted->controller);
    hosted->memory = controller_memory(hosted->controller);
    if (!hosted->memory)
        return FAIL_MEMORY(error);
    struct controller_call situation;
    bool live = find_situation(hosting, &situation);
    int result = controller_rehearse(hosted->controller, hosted->memory, &situation, error);
    return live ? result : 0;
}

int hosted_new(const struct hosting *hosting, struct recipe *recipe,
               const struct patience *patience, struct hosted **result, struct error *error)
{
    CLEANUP(hosted_free_at_exit) struct hosted *hosted = calloc(1, sizeof *hosted);
    if (!hosted)
        return FAIL_MEMORY(error);
    TRY(recipe_complete(recipe, error));
    TRY(start_worker(hosted, hosting, recipe, patience, error));
    if (recipe->isolation == ISOLATION_INLINE) {
        worker_free(TAKE(hosted->worker));
        TRY(start_inline(hosted, hosting, recipe, error));
    } else {
        hosted->facts = hosted->worker->facts;
        hosted->memory = hosted->worker->page->memory;
        TRY(worker_place(hosted->worker, hosting->placement, error));
    }
    *result = TAKE(hosted);
    return 0;
}

void hosted_free(struct hosted *hosted)
{
    if (!hosted)
        return;
    if (hosted->controller)
        free(hosted->memory);
    controller_free(hosted->controller);
    rig_free(hosted->rig);
    worker_free(hosted->worker);
    free(hosted);
}

static void retire(void *hosted)
{
    hosted_free(hosted);
}

void hosted_retire(struct hosted *hosted)
{
    struct error error;
    if (hosted && background_run(retire, hosted, &error) < 0)
        hosted_free(hosted);
}
