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
    "  --flight-dir DIR   where faults are saved (default: ~/.local/state/ctrld)\n"
    "  --flight-seconds S  how much is saved before each; 0 for nothing (default: 10)\n"
    "  --flight-cap MB    the most that those files take on disk (default: 256)\n"
    "  --flight-memory MB  the most that each loop keeps in memory for it (default: 16)\n"
    "  -h, --help         show this help\n"
    "  --version          show the version\n";

static int read_number(const char *option, double least, double most, double *value,
                       struct error *error)
{
    char *end;
    *value = strtod(optarg, &end);
    if (*end || end == optarg || !(*value >= least && *value <= most))
        return FAIL(error, -EINVAL, "--%s takes a number from %g to %g", option, least, most);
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
        {"flight-dir", required_argument, NULL, 'D'},
        {"flight-seconds", required_argument, NULL, 'T'},
        {"flight-cap", required_argument, NULL, 'C'},
        {"flight-memory", required_argument, NULL, 'M'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    const char *flight_folder = NULL;
    for (int option; (option = getopt_long(count, words, ":h", known, NULL)) != -1;) {
        switch (option) {
        case 's':
            options->socket = optarg;
            break;
        case 'S':
            options->sets[options->set_count++] = optarg;
            break;
        case 't':
            TRY(read_number("load-timeout", 1e-3, MAX_LOAD_TIMEOUT, &options->load_timeout, error));
            break;
        case 'D':
            flight_folder = optarg;
            break;
        case 'T':
            TRY(read_number("flight-seconds", 0, 3600, &options->flight.seconds, error));
            break;
        case 'C':
            TRY(read_number("flight-cap", 0.01, 1e6, &options->flight.cap, error));
            break;
        case 'M':
            TRY(read_number("flight-memory", 1, 4000, &options->flight.memory, error));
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
    options->flight.folder = archive_folder(flight_folder);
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
    struct options options = {.sets = sets,
                              .load_timeout = DEFAULT_LOAD_TIMEOUT,
                              .flight = {.seconds = 10, .cap = 256, .memory = 16}};
    int result = sets ? read_options(count, words, &options, &error) : FAIL_MEMORY(&error);
    if (result == 0)
        result = daemon_run(&options, &error);
    free(options.rights.directories);
    free(options.flight.folder);
    if (result >= 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "ctrld: %s\n", error_text(&error, text));
    return result == -EINVAL ? EXIT_BAD_INPUT : EXIT_FAILURE;
}
