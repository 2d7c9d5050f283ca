/* ctrlctl new: writes a rig or a plugin to start from. */
#include <libgen.h>
#include <limits.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/limits.h"
#include "lib/base/macros.h"
#include "lib/model/expression.h"
#include "places.h"
#include "tools/ctrlctl/commands.h"

#define PLACEHOLDER "template" /* stands for the name in both files */
#define PLAIN_LETTERS NAME_LETTERS "-./+"

static const unsigned char rig_text[] = {
#include "template.yaml.bytes"
    0};

static const unsigned char plugin_text[] = {
#include "template.c.bytes"
    0};

/* It lies at a fixed place relative to this program, installed or built. */
static int find_header(char directory[PATH_MAX], struct error *error)
{
    static const char *const places[] = {CTRLD_HEADERS_FROM_BINDIR, "../plugins/include"};
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return FAIL(error, -EIO, "cannot find this program's own file: %m");
    const char *home = dirname(program);
    for (int i = 0; i < LENGTH(places); i++) {
        CLEANUP(free_at_exit) char *place = file_resolve(home, places[i]);
        CLEANUP(free_at_exit) char *header = place ? file_resolve(place, "ctrld/plugin.h") : NULL;
        if (header && access(header, R_OK) == 0 && realpath(place, directory))
            return 0;
    }
    return FAIL_WITH(error, -ENOENT, "install ctrld whole", "ctrld/plugin.h is missing from %s/%s",
                     home, places[0]);
}

/* As one word of a shell's command. */
static void put_path(FILE *stream, const char *stem, const char *suffix)
{
    const char *quote = stem[strspn(stem, PLAIN_LETTERS)] ? "'" : "";
    fprintf(stream, " %s%s", quote, stem[0] == '-' ? "./" : "");
    for (const char *c = stem; *c; c++)
        if (*c == '\'')
            fputs("'\\''", stream);
        else
            fputc(*c, stream);
    fprintf(stream, "%s%s", suffix, quote);
}

/* The command to run next. The caller frees it. */
static int next_command(bool plugin, const char *stem, char **command, struct error *error)
{
    char headers[PATH_MAX];
    if (plugin)
        TRY(find_header(headers, error));
    size_t size;
    CLEANUP(fclose_at_exit) FILE *stream = open_memstream(command, &size);
    if (!stream)
        return FAIL_MEMORY(error);
    if (!plugin) {
        fputs("ctrlctl sim", stream);
        put_path(stream, stem, ".yaml");
        return 0;
    }
    fputs("cc -shared -fPIC -O2 -I", stream);
    put_path(stream, headers, "");
    put_path(stream, stem, ".c");
    fputs(" -o", stream);
    put_path(stream, stem, ".so");
    fputs(" -lm", stream);
    return 0;
}

static int write_file(const char *path, const char *text, const char *name, struct error *error)
{
    CLEANUP(fclose_at_exit) FILE *stream = fopen(path, "wxe");
    if (!stream && errno == EEXIST)
        return FAIL_WITH(error, -EINVAL, "choose another name", "%s exists already", path);
    if (!stream)
        return FAIL(error, -EINVAL, "cannot write %s: %m", path);
    for (const char *found; (found = strstr(text, PLACEHOLDER)); text = found + strlen(PLACEHOLDER))
        fprintf(stream, "%.*s%s", (int)(found - text), text, name);
    fputs(text, stream);
    if (fflush(stream) == 0 && !ferror(stream))
        return 0;
    error_cause(error, "cannot write %s: %m", path);
    unlink(path);
    return -EIO;
}

static int make(const struct arguments *arguments, struct error *error)
{
    const char *kind = arguments->operands[0];
    bool plugin = strcmp(kind, "plugin") == 0;
    if (!plugin && strcmp(kind, "rig") != 0)
        return FAIL_WITH(error, -EINVAL, "write 'new rig NAME' or 'new plugin NAME'",
                         "cannot make a new '%s'", kind);
    const char *suffix = plugin ? ".c" : ".yaml";
    const char *given = arguments->operands[1];
    const char *dot = strrchr(given, '.');
    CLEANUP(free_at_exit)
    char *stem = dot && strcmp(dot, suffix) == 0 ? strndup(given, dot - given) : strdup(given);
    if (!stem)
        return FAIL_MEMORY(error);
    const char *name = strrchr(stem, '/') ? strrchr(stem, '/') + 1 : stem;
    if (!name[0] || name[0] == '-' || name[strspn(name, NAME_LETTERS "-")] ||
        strlen(name) >= MAX_NAME)
        return FAIL(error, -EINVAL,
                    "'%.80s' will not do: a name is up to %d letters, digits, '_' and '-'", name,
                    MAX_NAME - 1);

    char path[PATH_MAX + sizeof ".yaml"];
    CLEANUP(free_at_exit) char *command = NULL;
    snprintf(path, sizeof path, "%s%s", stem, suffix);
    TRY(next_command(plugin, stem, &command, error));
    TRY(write_file(path, (const char *)(plugin ? plugin_text : rig_text), name, error));
    if (arguments->json) {
        report_json(
            json_pack("{s:o?, s:o?}", "file", json_string(path), "next", json_string(command)));
        return 0;
    }
    fprintf(stderr, "Wrote %s. To %s it:\n", path, plugin ? "build" : "run");
    puts(command);
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = make(arguments, &error);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command new_command = {
    .name = "new",
    .operands = "rig|plugin NAME",
    .summary = "Write a rig or a controller plugin to start from",
    .details =
        "It writes NAME.yaml or NAME.c, never over an existing file, and prints the command\n"
        "that runs or builds it.",
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
