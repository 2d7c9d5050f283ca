#include "lib/chain/chain.h"

/* An angle that a constraint or the model ties to one turn is a limited joint: the fallback must
 * not take the shorter way round through its limit. */
static int add_safety(struct chain *chain, struct error *error)
{
    const struct rig *rig = chain->rig;
    TRY(constraints_read(rig, &chain->constraints, error));
    TRY(fallback_new(rig, chain->constraints.turning, &chain->fallback, error));
    TRY(filter_new(rig, &chain->constraints, chain->fallback, chain->estimator, &chain->filter,
                   error));
    if (!chain->filter)
        return chain->fallback ? fallback_tune(chain->fallback, rig, 1, error) : 0;
    chain->monitor = monitor_new(chain->filter);
    return chain->monitor ? 0 : FAIL_MEMORY(error);
}

int chain_new(const struct rig *rig, struct chain **result, struct error *error)
{
    CLEANUP(chain_free_at_exit) struct chain *chain = calloc(1, sizeof *chain);
    if (!chain)
        return FAIL_MEMORY(error);
    chain->rig = rig;
    chain->model = rig->model;
    TRY(excitation_read(rig, rig_block(rig, "excitation"), &chain->excitation, error));
    TRY(estimator_new(rig, &chain->estimator, error));
    TRY(dob_new(rig, &chain->dob, error));
    TRY(add_safety(chain, error));
    *result = TAKE(chain);
    return 0;
}

void chain_free(struct chain *chain)
{
    if (!chain)
        return;
    monitor_free(chain->monitor);
    filter_free(chain->filter);
    fallback_free(chain->fallback);
    constraints_close(&chain->constraints);
    dob_free(chain->dob);
    estimator_free(chain->estimator);
    free(chain);
}

json_t *chain_describe(const struct chain *chain)
{
    json_t *safety = chain->filter ? filter_describe(chain->filter)
                                   : json_pack("{s:s, s:s}", "filter", "off", "guarantee", "off");
    json_object_set_new(safety, "constraints", json_integer(chain->constraints.count));
    return json_pack("{s:o*, s:o*, s:o*, s:o*, s:o}", "excitation",
                     excitation_describe(chain->rig, &chain->excitation), "estimator",
                     estimator_describe(chain->estimator), "dob",
                     chain->dob ? dob_describe(chain->dob) : NULL, "fallback",
                     chain->fallback ? fallback_describe(chain->fallback, chain->rig) : NULL,
                     "safety", safety);
}
