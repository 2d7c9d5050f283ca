#include "tools/ctrlctl/command.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/macros.h"

enum {
    SOCKET,
    LOOP,
    SET,
    JSON,
    HELP,
    COMMON_COUNT
};

/* getopt's codes for long options lie above every letter. */
#define FIRST_CODE 256

static const struct command_option common[COMMON_COUNT] = {
    [SOCKET] = {"socket", 0, "PATH", "the daemon's socket (default: $CTRLD_SOCKET)"},
    [LOOP] = {"loop", 0, "NAME", "the loop, if the daemon runs several"},
    [SET] = {"set", 0, "KEY=VALUE", "replace one node of the rig (dotted key, YAML value)"},
    [JSON] = {"json", 0, NULL, "print JSON"},
    [HELP] = {"help", 'h', NULL, "print this text"},
};

/* The common options, then the command's own; NULL past the last. */
static const struct command_option *option_at(const struct command *command, int index)
{
    if (index < COMMON_COUNT)
        return &common[index];
    index -= COMMON_COUNT;
    return index < COMMAND_MAX_OPTIONS && command->options[index].name ? &command->options[index]
                                                                       : NULL;
}

static void print_help(const struct command *command)
{
    printf("Usage: ctrlctl %s [OPTION...] %s\n\n%s.\n", command->name,
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\nOptions:\n");
    const struct command_option *option;
    for (int i = 0; (option = option_at(command, i)); i++) {
        if ((i == SET && !command->reads_rig) || (i <= LOOP && !command->live))
            continue;
        char left[64];
        char letter[] = {'-', option->letter, ',', 0};
        snprintf(left, sizeof left, "%3s --%s %s", option->letter ? letter : "", option->name,
                 option->value ? option->value : "");
        printf("  %-24s %s\n", left, option->help);
    }
}

static int store_option(struct arguments *arguments, int index, struct error *error)
{
    if (index == SET && !arguments->command->reads_rig)
        return FAIL(error, -EINVAL, "this command reads no rig, so it takes no --set");
    if (index == SOCKET)
        arguments->socket = optarg;
    else if (index == LOOP)
        arguments->loop = optarg;
    else if (index == SET)
        arguments->sets[arguments->set_count++] = optarg;
    else if (index == JSON)
        arguments->json = true;
    else
        arguments->values[index - COMMON_COUNT] = optarg ? optarg : "";
    const char *repeatable = arguments->command->repeatable;
    if (repeatable && strcmp(option_at(arguments->command, index)->name, repeatable) == 0)
        arguments->repeated[arguments->repeated_count++] = optarg;
    return 0;
}

/* Returns 1 if help was asked for. */
static int parse_options(struct arguments *arguments, int argc, char **argv, struct error *error)
{
    struct option table[COMMON_COUNT + COMMAND_MAX_OPTIONS + 1] = {0};
    char letters[2 * LENGTH(table) + 2] = ":";
    int index_of_letter[FIRST_CODE] = {0};
    size_t letter_count = 1;
    const struct command_option *option;
    for (int i = 0; (option = option_at(arguments->command, i)); i++) {
        table[i] = (struct option){option->name, option->value != NULL, NULL, FIRST_CODE + i};
        if (!option->letter)
            continue;
        index_of_letter[(int)option->letter] = i;
        letters[letter_count++] = option->letter;
        if (option->value)
            letters[letter_count++] = ':';
    }

    for (int code; (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (code == ':')
            return FAIL(error, -EINVAL, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            return FAIL(error, -EINVAL, "unknown option %s", argv[optind - 1]);
        int index = code >= FIRST_CODE ? code - FIRST_CODE : index_of_letter[code];
        if (index == HELP)
            return 1;
        TRY(store_option(arguments, index, error));
        const char *value = option_at(arguments->command, index)->value;
        while (value && strstr(value, "...") && optind < argc && argv[optind][0] != '-') {
            optarg = argv[optind++];
            TRY(store_option(arguments, index, error));
        }
    }
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    return 0;
}

static int check_operands(const struct arguments *arguments, struct error *error)
{
    const struct command *command = arguments->command;
    if (arguments->operand_count < command->min_operands)
        return FAIL(error, -EINVAL, "%s needs %s", command->name, command->operands);
    if (command->max_operands >= 0 && arguments->operand_count > command->max_operands)
        return FAIL(error, -EINVAL, "unexpected argument '%s'",
                    arguments->operands[command->max_operands]);
    return 0;
}

int command_main(const struct command *command, int argc, char **argv)
{
    CLEANUP(free_at_exit) const char **sets = calloc(argc, sizeof *sets);
    CLEANUP(free_at_exit) const char **repeated = calloc(argc, sizeof *repeated);
    struct arguments arguments = {.command = command, .sets = sets, .repeated = repeated};
    struct error error;
    int result =
        sets && repeated ? parse_options(&arguments, argc, argv, &error) : FAIL_MEMORY(&error);
    if (result > 0) {
        print_help(command);
        return EXIT_DONE;
    }
    if (result == 0)
        result = check_operands(&arguments, &error);
    if (result < 0) {
        error_remedy(&error, "see 'ctrlctl %s --help'", command->name);
        return report_failure(&arguments, result, &error);
    }
    return command->run(&arguments);
}

int command_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fprintf(stderr, "ctrlctl: cannot write the output: %m\n");
    return EXIT_FAILED;
}

const char *option_text(const struct arguments *arguments, const char *name)
{
    const struct command_option *options = arguments->command->options;
    for (int i = 0; i < COMMAND_MAX_OPTIONS && options[i].name; i++)
        if (strcmp(options[i].name, name) == 0)
            return arguments->values[i];
    return NULL;
}

int option_real(const struct arguments *arguments, const char *name, double min, double max,
                double *value, struct error *error)
{
    const char *text = option_text(arguments, name);
    if (!text)
        return 0;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= min && number <= max))
        return FAIL(error, -EINVAL, "--%s takes a number from %g to %g, not '%s'", name, min, max,
                    text);
    *value = number;
    return 0;
}

int option_whole(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
                 int64_t *value, struct error *error)
{
    const char *text = option_text(arguments, name);
    if (!text)
        return 0;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max)
        return FAIL(error, -EINVAL,
                    "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name,
                    min, max, text);
    *value = number;
    return 0;
}

int report_failure(const struct arguments *arguments, int code, const struct error *error)
{
    char text[ERROR_TEXT_SIZE];
    fprintf(stderr, "ctrlctl: %s\n", error_text(error, text));
    if (arguments->json)
        report_json(json_pack("{s:o?}", "error", json_string(text)));
    return code == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

void report_json(json_t *object)
{
    json_dumpf(object, stdout, 0);
    putchar('\n');
    json_decref(object);
}
