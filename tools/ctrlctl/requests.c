/* The commands that send one request and have nothing to show but whether it was done. */
#include <string.h>

#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/live.h"

/* Adds a request's own members. */
typedef int describe_function(const struct arguments *arguments, json_t *members,
                              struct error *error);

static int send_request(const struct arguments *arguments, describe_function *describe,
                        double timeout)
{
    struct error error;
    json_auto_t *members = json_object();
    json_auto_t *reply = NULL;
    int result = describe ? describe(arguments, members, &error) : 0;
    if (result == 0)
        result = live_request(arguments, members, timeout, &reply, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    if (arguments->json)
        report_json(TAKE(reply));
    return EXIT_DONE;
}

static int add_text(json_t *members, const char *key, const char *text, struct error *error)
{
    json_t *string;
    TRY(live_string(text, &string, error));
    return json_object_set_new(members, key, string) < 0 ? FAIL_MEMORY(error) : 0;
}

/* Adds the operands from `first` on, as typed. */
static int add_pairs(json_t *members, const char *key, const struct arguments *arguments, int first,
                     struct error *error)
{
    json_t *pairs = json_array();
    if (json_object_set_new(members, key, pairs) < 0)
        return FAIL_MEMORY(error);
    for (int i = first; i < arguments->operand_count; i++) {
        const char *operand = arguments->operands[i];
        if (operand[0] == '=' || !strchr(operand, '='))
            return FAIL_WITH(error, -EINVAL, "write it with no spaces around '=', or quote it",
                             "'%s' is not NAME=VALUE", operand);
        json_t *string;
        TRY(live_string(operand, &string, error));
        if (json_array_append_new(pairs, string) < 0)
            return FAIL_MEMORY(error);
    }
    return 0;
}

static int add_settings(json_t *members, const struct arguments *arguments, int first,
                        struct error *error)
{
    TRY(add_pairs(members, "settings", arguments, first, error));
    CLEANUP(free_at_exit) char *directory = getcwd(NULL, 0);
    if (!directory)
        return FAIL(error, -EIO, "cannot find the working directory: %m");
    return add_text(members, "directory", directory, error);
}

static int describe_load(const struct arguments *arguments, json_t *members, struct error *error)
{
    if (option_text(arguments, "shadow") && json_object_set_new(members, "shadow", json_true()) < 0)
        return FAIL_MEMORY(error);
    TRY(add_text(members, "plugin", arguments->operands[0], error));
    return add_settings(members, arguments, 1, error);
}

static int describe_tune(const struct arguments *arguments, json_t *members, struct error *error)
{
    return add_settings(members, arguments, 0, error);
}

static int describe_excite(const struct arguments *arguments, json_t *members, struct error *error)
{
    TRY(add_text(members, "signal", arguments->operands[0], error));
    return add_pairs(members, "settings", arguments, 1, error);
}

static int describe_set(const struct arguments *arguments, json_t *members, struct error *error)
{
    return add_pairs(members, "values", arguments, 0, error);
}

static int run_quick(const struct arguments *arguments)
{
    return send_request(arguments, NULL, CTRLD_DEFAULT_TIMEOUT);
}

static int run_slow(const struct arguments *arguments)
{
    return send_request(arguments, NULL, LONG_TIMEOUT);
}

static int run_load(const struct arguments *arguments)
{
    return send_request(arguments, describe_load, LONG_TIMEOUT);
}

static int run_set(const struct arguments *arguments)
{
    return send_request(arguments, describe_set, LONG_TIMEOUT);
}

static int run_tune(const struct arguments *arguments)
{
    return send_request(arguments, describe_tune, LONG_TIMEOUT);
}

static int run_excite(const struct arguments *arguments)
{
    return send_request(arguments, describe_excite, LONG_TIMEOUT);
}

const struct command arm_command = {
    .name = "arm",
    .summary = "Give the controller authority over the plant",
    .details = "With a safety filter, arming needs a certificate for the present state.",
    .live = true,
    .run = run_slow,
};

const struct command disarm_command = {
    .name = "disarm",
    .summary = "Take the controller's authority away",
    .live = true,
    .run = run_quick,
};

const struct command stop_command = {
    .name = "stop",
    .summary = "Emergency stop",
    .details = "Without --loop it stops every loop.",
    .live = true,
    .run = run_quick,
};

const struct command reset_command = {
    .name = "reset",
    .summary = "Clear a latched fault",
    .live = true,
    .run = run_slow,
};

const struct command load_command = {
    .name = "load",
    .operands = "PLUGIN [KEY=VALUE...]",
    .summary = "Swap the controller while the loop runs",
    .details = "PLUGIN is a name or a path. The pairs, with YAML values, are the new controller:\n"
               "block. A failed load changes nothing.\n\n"
               "  ctrlctl load lqr 'Q={x: 1, v: 1}' 'R={force: 0.1}'",
    .min_operands = 1,
    .max_operands = -1,
    .live = true,
    .options = {{"shadow", 0, NULL, "run it beside the present one, with no authority"}},
    .run = run_load,
};

const struct command promote_command = {
    .name = "promote",
    .summary = "Give the shadow controller authority",
    .details = "It starts afresh, as after 'load'.",
    .live = true,
    .run = run_slow,
};

const struct command dismiss_command = {
    .name = "dismiss",
    .summary = "End the shadow controller",
    .live = true,
    .run = run_slow,
};

const struct command excite_command = {
    .name = "excite",
    .operands = "chirp|prbs|noise|off [KEY=VALUE...]",
    .summary = "Add a test signal under the running controller",
    .details =
        "The pairs are those of a rig's excitation: block. The limits and the safety filter\n"
        "still hold.\n\n"
        "  ctrlctl excite chirp amplitude=0.5 from=0.2 to=20 duration=30\n"
        "  ctrlctl excite prbs amplitude=0.5 hold=0.05",
    .min_operands = 1,
    .max_operands = -1,
    .live = true,
    .run = run_excite,
};

const struct command rollback_command = {
    .name = "rollback",
    .summary = "Return to the previous controller",
    .live = true,
    .run = run_slow,
};

const struct command set_command = {
    .name = "set",
    .operands = "STATE=VALUE...",
    .summary = "Change setpoints",
    .details = "A value may be an expression, such as pi/2. All take effect in one tick, and hold\n"
               "until changed.",
    .min_operands = 1,
    .max_operands = -1,
    .live = true,
    .run = run_set,
};

const struct command tune_command = {
    .name = "tune",
    .operands = "KEY=VALUE...",
    .summary = "Change live parameters",
    .details = "Values are YAML. All take effect in one tick.",
    .min_operands = 1,
    .max_operands = -1,
    .live = true,
    .run = run_tune,
};
