#include "lib/learning/train.h"

#include <strings.h>

#include "lib/config/fields.h"
#include "lib/learning/qmethods.h"

#define TRAINER_NAMES "q"

/* Also for training, so that a block under a mistyped name is not passed over. */
static int check_names(const struct rig *rig, struct error *error)
{
    return field_keys(rig_block(rig, "train"), TRAINER_NAMES, error);
}

static int check_q(const struct rig *rig, json_t **settings, struct error *error)
{
    CLEANUP(qproblem_close) struct qproblem problem = {0};
    TRY(qproblem_read(&problem, rig, error));
    *settings = qproblem_describe(&problem);
    return 0;
}

static int train_q(const struct training *training, json_t *report, struct error *error)
{
    CLEANUP(qproblem_close) struct qproblem problem = {0};
    TRY(check_names(training->rig, error));
    TRY(qproblem_read(&problem, training->rig, error));
    json_object_update_new(report, qproblem_describe(&problem));
    TRY(problem.method == QMETHOD_VALUE_ITERATION
            ? value_iteration(&problem, training->progress, report, error)
            : q_learning(&problem, training->seed, training->progress, report, error));
    TRY(qtrial(&problem, report, error));
    return qtable_save(&problem.table, training->rig->model, training->command, training->path,
                       error);
}

static const struct trainer trainers[] = {
    {"q", check_q, train_q},
};

int trainer_find(const char *name, const struct trainer **trainer, struct error *error)
{
    for (int i = 0; i < LENGTH(trainers); i++)
        if (strcasecmp(trainers[i].name, name) == 0) {
            *trainer = &trainers[i];
            return 0;
        }
    return FAIL_WITH(error, -EINVAL, "the first word after 'train' is one of: " TRAINER_NAMES,
                     "there is no trainer '%.64s'", name);
}

int train_check(const struct rig *rig, json_t **settings, struct error *error)
{
    const struct node *block = rig_block(rig, "train");
    json_auto_t *all = block ? json_object() : NULL;
    TRY(check_names(rig, error));
    for (int i = 0; i < LENGTH(trainers); i++) {
        json_t *own;
        if (!node_get(block, trainers[i].name))
            continue;
        TRY(trainers[i].check(rig, &own, error));
        json_object_set_new(all, trainers[i].name, own);
    }
    *settings = TAKE(all);
    return 0;
}
