/* ctrlctl rig: the rig as it now runs. */
#include <sys/stat.h>

#include "ipc/connection.h"
#include "lib/base/file.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/live.h"

static int fetch(const struct arguments *arguments, char **text, struct error *error)
{
    CLEANUP(ctrld_free_at_exit) struct ctrld_client *client = NULL;
    TRY(live_connect(arguments, &client, error));
    CLEANUP(close_at_exit) int file = connection_fetch(client, "rig", arguments->loop);
    TRY(live_result(client, file, error));
    struct stat status;
    if (fstat(file, &status) < 0 || !(*text = calloc(1, status.st_size + 1)) ||
        pread(file, *text, status.st_size, 0) != status.st_size)
        return FAIL(error, -EIO, "cannot read the daemon's reply: %m");
    return 0;
}

static int save(const char *path, const char *text, struct error *error)
{
    CLEANUP(output_close) struct output output = {0};
    TRY(output_open(&output, path, error));
    fputs(text, output.stream);
    return output_commit(&output, error);
}

static int run(const struct arguments *arguments)
{
    struct error error;
    const char *path = option_text(arguments, "output");
    CLEANUP(free_at_exit) char *text = NULL;
    int result = fetch(arguments, &text, &error);
    if (result == 0 && path)
        result = save(path, text, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    if (arguments->json)
        report_json(json_pack("{s:s}", "rig", text));
    else if (!path)
        printf("%s", text);
    return EXIT_DONE;
}

const struct command rig_command = {
    .name = "rig",
    .summary = "Print the rig as it now runs, as YAML",
    .details = "It has the present controller, setpoint and DOB bandwidth. The model is included,\n"
               "and paths are absolute, so it runs from any folder.",
    .live = true,
    .options = {{"output", 'o', "FILE.yaml", "save it there"}},
    .run = run,
};
