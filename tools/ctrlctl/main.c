/* ctrlctl: finds the command and hands over to it. */
#include <libgen.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/macros.h"
#include "tools/ctrlctl/command.h"
#include "tools/ctrlctl/commands.h"

#define COMMAND_ADDRESS(name) &name##_command,
static const struct command *const commands[] = {COMMANDS(COMMAND_ADDRESS) NULL};

static void list_commands(FILE *out, bool live)
{
    for (int i = 0; commands[i]; i++)
        if (commands[i]->live == live)
            fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
}

static void print_usage(FILE *out)
{
    fprintf(out, "Usage: ctrlctl COMMAND [--socket PATH] [--loop NAME] [--json] ...\n");
    fprintf(out, "\nOn the running daemon:\n");
    list_commands(out, true);
    fprintf(out, "\nWith no daemon:\n");
    list_commands(out, false);
    fprintf(out, "\n'ctrlctl COMMAND --help' describes one command.\n"
                 "Exit status: 0 done, 1 the run or the check failed, 2 bad usage or bad input.\n");
}

/* The position of the command's name, which the common options may precede. */
static int find_name(int argc, char **argv)
{
    int i = 1;
    while (i < argc && argv[i][0] == '-')
        i += strcmp(argv[i], "--socket") == 0 || strcmp(argv[i], "--loop") == 0 ? 2 : 1;
    return i;
}

static int hand_over(const char *program, char **argv)
{
    CLEANUP(free_at_exit) char *own = realpath("/proc/self/exe", NULL);
    CLEANUP(free_at_exit) char *path = own ? file_resolve(dirname(own), program) : NULL;
    if (path)
        execv(path, argv);
    fprintf(stderr, "ctrlctl: cannot run %s: %m; install ctrld whole\n", path ?: program);
    return EXIT_FAILED;
}

static int dispatch(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("ctrlctl %s\n", CTRLD_VERSION);
        return EXIT_DONE;
    }
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    int position = find_name(argc, argv);
    if (position >= argc) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    char *name = argv[position];
    memmove(argv + 2, argv + 1, (position - 1) * sizeof *argv);
    argv[1] = name;
    for (int i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i]->program ? hand_over(commands[i]->program, argv + 1)
                                        : command_main(commands[i], argc - 1, argv + 1);
    fprintf(stderr, "ctrlctl: unknown command '%s'; 'ctrlctl --help' lists them\n", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    return command_finish(dispatch(argc, argv));
}
