/* The commands of ctrlctl, in the order of its help. NAME.c, or requests.c, defines NAME_command.
 */
#pragma once

#include "tools/ctrlctl/command.h"

/* clang-format off */
#define LIVE_COMMANDS(X) \
    X(status) X(arm) X(disarm) X(stop) X(reset) X(load) X(rollback) X(set) X(tune) \
    X(promote) X(dismiss) X(excite) X(rig) \
    X(reload) \
    X(record) X(dump) \
    X(trace) \
    X(watch) \
    X(top)

#define OFFLINE_COMMANDS(X) \
    X(new) \
    X(check) \
    X(doctor) \
    X(sim) \
    X(sweep) \
    X(replay) \
    X(export) \
    X(fit) \
    X(plot) \
    X(train)
/* clang-format on */

#define FIT_SUMMARY "Fit a model to logs"

#define COMMANDS(X) LIVE_COMMANDS(X) OFFLINE_COMMANDS(X)

#define COMMAND_DECLARATION(name) extern const struct command name##_command;
COMMANDS(COMMAND_DECLARATION)
