/* Which keys can be tuned while a loop runs, for the daemon and for scenarios alike. */
#pragma once

#include "lib/config/rig.h"

enum tuned {
    TUNED_CONTROLLER,
    TUNED_DOB, /* of which only the bandwidth can be */
};

/* [setup] Whether a dotted key, which may be followed by "=VALUE", is `key` or lies below it. */
bool setting_is_under(const char *setting, const char *key);

/* [setup] Returns what such a key tunes, or an error with no place. For the controller, it moves
 * `*setting` on to the key within the controller's block. */
int tuning_classify(const struct rig *rig, const char **setting, struct error *error);
