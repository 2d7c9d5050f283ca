/* ctrlctl top: a live dashboard. It only watches: no key commands the loop. */
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/top_screen.h"

#define FRAME_MS 100
#define PATIENCE 1.0 /* s, for a status */

/* All that comes from one daemon. */
struct source {
    struct ctrld_client *client;
    json_t *loops; /* the last status of each */
    int count;
    struct history *histories;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

static void source_close(struct source *source)
{
    for (int i = 0; i < source->count; i++)
        history_close(&source->histories[i]);
    free(source->histories);
    json_decref(source->loops);
    ctrld_free(source->client);
}

static int source_update(struct source *source, struct error *error)
{
    const char *text;
    int result = ctrld_request(source->client, "{\"request\": \"status\"}", &text);
    for (int i = 0; i < source->count; i++)
        history_update(&source->histories[i]);
    TRY(live_result(source->client, result, error));
    json_auto_t *reply = json_loads(text, 0, NULL);
    json_t *loops = json_object_get(reply, "loops");
    if (json_array_size(loops) == 0)
        return FAIL(error, -EPROTO, "the daemon's status lists no loop");
    json_decref(source->loops);
    source->loops = json_incref(loops);
    return 0;
}

/* Replaces `*source` only if it succeeds. */
static int source_open(struct source *source, const struct arguments *arguments,
                       struct error *error)
{
    CLEANUP(source_close) struct source fresh = {0};
    TRY(live_connect(arguments, &fresh.client, error));
    TRY(live_result(fresh.client, ctrld_set_timeout(fresh.client, PATIENCE), error));
    TRY(source_update(&fresh, error));
    int count = (int)json_array_size(fresh.loops);
    fresh.histories = calloc(count, sizeof *fresh.histories);
    if (!fresh.histories)
        return FAIL_MEMORY(error);
    for (int i = 0; i < count; i++) {
        fresh.count++;
        TRY(history_open(&fresh.histories[i], arguments, json_array_get(fresh.loops, i), error));
    }
    struct source old = *source;
    *source = fresh;
    fresh = old;
    return 0;
}

static int find_loop(const struct source *source, const char *name, struct error *error)
{
    for (int i = 0; i < source->count; i++) {
        const json_t *own = json_object_get(json_array_get(source->loops, i), "name");
        if (!name || (json_is_string(own) && strcmp(json_string_value(own), name) == 0))
            return i;
    }
    return FAIL_WITH(error, -EINVAL, "'ctrlctl status' lists them", "there is no loop '%s'", name);
}

static int check_signal(const struct source *source, const char *name, struct error *error)
{
    for (int i = 0; i < source->count; i++)
        for (int j = 0; j < source->histories[i].trace_count; j++)
            if (strcmp(source->histories[i].traces[j].name, name) == 0)
                return 0;
    return FAIL_WITH(error, -EINVAL, "'ctrlctl watch --csv --count 1' lists them",
                     "unknown signal '%s'", name);
}

static void obey(struct view *view, int key)
{
    if (key == 'q')
        interrupted = 1;
    else if (key == '\t' || key == KEY_RIGHT)
        view->loop++;
    else if (key == KEY_BTAB || key == KEY_LEFT)
        view->loop += view->loop_count - 1;
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        view->scroll += key == KEY_NPAGE ? view->page : 1;
    else if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        view->scroll -= key == KEY_PPAGE ? view->page : 1;
    else if (key == '+' || key == '=' || key == '-')
        view->window *= key == '-' ? 2 : 0.5;
}

/* When the daemon has gone, its last picture stays until another answers. */
static void show(struct source *source, struct view *view, const struct arguments *arguments)
{
    char trouble[ERROR_TEXT_SIZE];
    while (!interrupted) {
        struct error error;
        bool lost = view->trouble && source_open(source, arguments, &error) < 0;
        lost = lost || source_update(source, &error) < 0;
        view->trouble = lost ? error_text(&error, trouble) : NULL;
        view->loop_count = source->count;
        view->loop %= source->count;
        view->history = &source->histories[view->loop];
        view->status = json_array_get(source->loops, view->loop);
        screen_draw(view);

        struct pollfd keyboard = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&keyboard, 1, FRAME_MS) > 0 && keyboard.revents & (POLLHUP | POLLERR))
            break;
        for (int key; (key = getch()) != ERR;)
            obey(view, key);
    }
    view->trouble = NULL;
}

static int top(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = {0};
    struct view view = {.window = 10};
    TRY(option_real(arguments, "window", 1e-3, 1e6, &view.window, error));
    if (arguments->json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return FAIL_WITH(error, -EINVAL, "scripts can use 'ctrlctl status' and 'ctrlctl watch'",
                         "top needs a terminal, and has no JSON");
    TRY(source_open(&source, arguments, error));
    TRY(view.loop = find_loop(&source, arguments->loop, error));
    for (int i = 0; i < arguments->operand_count; i++)
        TRY(check_signal(&source, arguments->operands[i], error));

    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (int i = 0; i < LENGTH(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = interrupt}, NULL);
    setlocale(LC_CTYPE, "");
    view.unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return FAIL_WITH(error, -EINVAL, "check $TERM", "the terminal's type is unknown");
    screen_prepare();
    show(&source, &view, arguments);
    endwin();
    delscreen(screen);
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = top(arguments, &error);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command top_command = {
    .name = "top",
    .operands = "[SIGNAL...]",
    .summary = "Show a live dashboard",
    .details =
        "Traces of the named signals, or of the states, the inputs and the latency, with the\n"
        "mode, the safety margin and the timing.\n"
        "Keys: q quits, + and - zoom, the arrows scroll, tab goes to the next loop.",
    .max_operands = -1,
    .live = true,
    .options = {{"window", 0, "S", "the time across the screen (default: 10)"}},
    .run = run,
};
