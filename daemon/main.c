/* ctrld's command line. */
#include <getopt.h>

#include "daemon/daemon.h"
#include "daemon/worker_main.h"

#define EXIT_BAD_INPUT 2
#define DEFAULT_LOAD_TIMEOUT 60
#define MAX_LOAD_TIMEOUT 86400

static const char help[] =
    "Usage: ctrld [OPTION...] RIG.yaml|DIRECTORY...\n"
    "Run one control loop for each rig, until SIGINT or SIGTERM. Command them with ctrlctl.\n"
    "A simulated plant starts armed; hardware waits for 'ctrlctl arm'. A directory stands for\n"
    "the rigs in it. SIGHUP rereads the rigs.\n"
    "\n"
    "  --socket PATH      listen here (default: $CTRLD_SOCKET, or this user's usual place)\n"
    "  --set KEY=VALUE    replace a dotted key of every rig; VALUE is YAML (repeatable)\n"
    "  --load-timeout S   give up on a controller that takes longer to load (default: 60)\n"
    "  --plugin-dir DIR   let the load group name files under DIR (repeatable)\n"
    "  --watch-group G    who may watch and stop (default: ctrld-watch)\n"
    "  --command-group G  who may also command (default: ctrld-command)\n"
    "  --load-group G     who may also load (default: ctrld-load)\n"
    "  -h, --help         show this help\n"
    "  --version          show the version\n";

static int read_timeout(const char *text, double *seconds, struct error *error)
{
    char *end;
    *seconds = strtod(text, &end);
    if (*end || !(*seconds > 0 && *seconds <= MAX_LOAD_TIMEOUT))
        return FAIL(error, -EINVAL, "--load-timeout takes seconds, above 0 and at most %d",
                    MAX_LOAD_TIMEOUT);
    return 0;
}

/* Returns 1 if there is nothing more to do. */
static int read_options(int count, char **words, struct options *options, struct error *error)
{
    static const struct option known[] = {
        {"socket", required_argument, NULL, 's'},
        {"set", required_argument, NULL, 'S'},
        {"load-timeout", required_argument, NULL, 't'},
        {"plugin-dir", required_argument, NULL, 'p'},
        {"watch-group", required_argument, NULL, RIGHT_WATCH},
        {"command-group", required_argument, NULL, RIGHT_COMMAND},
        {"load-group", required_argument, NULL, RIGHT_LOAD},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    for (int option; (option = getopt_long(count, words, ":h", known, NULL)) != -1;) {
        switch (option) {
        case 's':
            options->socket = optarg;
            break;
        case 'S':
            options->sets[options->set_count++] = optarg;
            break;
        case 't':
            TRY(read_timeout(optarg, &options->load_timeout, error));
            break;
        case 'p':
            TRY(rights_add_directory(&options->rights, optarg, error));
            break;
        case RIGHT_WATCH:
        case RIGHT_COMMAND:
        case RIGHT_LOAD:
            options->rights.groups[option].name = optarg;
            break;
        case 'h':
        case 'v':
            fputs(option == 'h' ? help : "ctrld " CTRLD_VERSION "\n", stdout);
            return 1;
        default:
            return FAIL_WITH(error, -EINVAL, "see 'ctrld --help'", "'%s' %s", words[optind - 1],
                             option == ':' ? "needs a value" : "is not an option");
        }
    }
    options->rigs = words + optind;
    options->rig_count = count - optind;
    if (options->rig_count < 1 || options->rig_count > MAX_LOOPS)
        return FAIL_WITH(error, -EINVAL, "see 'ctrld --help'", "give from 1 to %d rig files",
                         MAX_LOOPS);
    return rights_find_groups(&options->rights, error);
}

int main(int count, char **words)
{
    if (count == 1 && strcmp(words[0], WORKER_NAME) == 0)
        return worker_main();

    struct error error;
    char text[ERROR_TEXT_SIZE];
    CLEANUP(free_at_exit) const char **sets = calloc(count, sizeof *sets);
    struct options options = {.sets = sets, .load_timeout = DEFAULT_LOAD_TIMEOUT};
    int result = sets ? read_options(count, words, &options, &error) : FAIL_MEMORY(&error);
    if (result == 0)
        result = daemon_run(&options, &error);
    free(options.rights.directories);
    if (result >= 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "ctrld: %s\n", error_text(&error, text));
    return result == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILURE;
}
