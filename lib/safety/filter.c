#include "lib/config/fields.h"
#include "lib/safety/certifier.h"

int filter_new(const struct rig *rig, const struct constraints *constraints,
               struct fallback *fallback, const struct estimator *estimator, struct filter **filter,
               struct error *error)
{
    (void)constraints, (void)fallback, (void)estimator;
    const struct node *block = rig_block(rig, "safety");
    const struct node *kind = node_get(block, "filter");
    *filter = NULL;
    if (field_is_off(block) || (kind && field_is_off(kind)))
        return 0;
    return REFUSE(error, block, "set safety.filter to off", "there is no certifier");
}

void filter_free(struct filter *filter)
{
    free(filter);
}

json_t *filter_describe(const struct filter *filter)
{
    (void)filter;
    return NULL;
}

struct certifier *certifier_new(const struct filter *filter)
{
    (void)filter;
    return NULL;
}

void certifier_free(struct certifier *certifier)
{
    free(certifier);
}

const struct certificate *certify(struct certifier *certifier,
                                  const struct certify_request *request)
{
    (void)certifier, (void)request;
    return NULL;
}
