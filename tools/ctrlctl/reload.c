/* ctrlctl reload. */
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/live.h"

static void print_outcome(const json_t *outcome)
{
    const char *name = json_string_value(json_object_get(outcome, "name"));
    const char *failure = json_string_value(json_object_get(outcome, "error"));
    const json_t *applied = json_object_get(outcome, "applied");
    if (failure) {
        fprintf(stderr, "%s: nothing was changed: %s\n", name, failure);
        return;
    }
    printf("%s: %s", name, json_array_size(applied) ? "applied" : "the file has not changed");
    for (size_t i = 0; i < json_array_size(applied); i++)
        printf("%s %s", i ? "," : "", json_string_value(json_array_get(applied, i)));
    putchar('\n');
}

static int run(const struct arguments *arguments)
{
    struct error error;
    json_auto_t *reply = NULL;
    int result = live_request(arguments, NULL, LONG_TIMEOUT, &reply, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    int status = EXIT_DONE;
    const json_t *outcomes = json_object_get(reply, "loops");
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        const json_t *outcome = json_array_get(outcomes, i);
        const json_t *bad_input = json_object_get(outcome, "bad_input");
        if (bad_input && status != EXIT_USAGE)
            status = json_is_true(bad_input) ? EXIT_USAGE : EXIT_FAILED;
        if (!arguments->json)
            print_outcome(outcome);
    }
    json_object_del(reply, "ok");
    if (arguments->json)
        report_json(TAKE(reply));
    return status;
}

const struct command reload_command = {
    .name = "reload",
    .summary = "Reread the rig files, and apply what can change live",
    .details = "That is the controller's block, the setpoint and dob.bandwidth. A rig with any\n"
               "other change, or with an error, stays as it is. Without --loop it rereads all.",
    .live = true,
    .run = run,
};
