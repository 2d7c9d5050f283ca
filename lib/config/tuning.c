#include "lib/config/tuning.h"

#include <strings.h>

#include "lib/config/fields.h"

bool setting_is_under(const char *setting, const char *key)
{
    size_t length = strlen(key);
    return strncasecmp(setting, key, length) == 0 &&
           (!setting[length] || setting[length] == '.' || setting[length] == '=');
}

int tuning_classify(const struct rig *rig, const char **setting, struct error *error)
{
    static const char prefix[] = "controller.";
    if (setting_is_under(*setting, "dob")) {
        if (field_is_off(rig_block(rig, "dob")))
            return FAIL_WITH(error, -EINVAL, "give the rig a 'dob:' block and restart",
                             "the loop has no DOB to tune");
        return TUNED_DOB;
    }
    if (strncasecmp(*setting, prefix, strlen(prefix)) == 0)
        *setting += strlen(prefix);
    if (setting_is_under(*setting, "plugin") || setting_is_under(*setting, "isolation"))
        return FAIL_WITH(error, -EINVAL, "use 'load'",
                         "the plugin and its isolation cannot be tuned");
    return TUNED_CONTROLLER;
}
