#include "tools/ctrlctl/top_screen.h"

#include <curses.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

#define LEAST_ROWS 9
#define LEAST_COLUMNS 44

void screen_prepare(void)
{
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    curs_set(0);
    start_color();
    use_default_colors();
    init_pair(INK_TRACE, COLOR_CYAN, -1);
    init_pair(INK_SETPOINT, COLOR_MAGENTA, -1);
    init_pair(INK_GOOD, COLOR_GREEN, -1);
    init_pair(INK_CAUTION, COLOR_YELLOW, -1);
    init_pair(INK_BAD, COLOR_RED, -1);
}

int screen_put(int row, int column, int width, enum ink ink, const char *format, ...)
{
    char text[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    int end = column + width < COLS ? column + width : COLS;
    attr_t attributes = ink == INK_FAINT ? A_DIM : COLOR_PAIR(ink);
    attron(attributes);
    for (const char *next = text; *next;) {
        wchar_t character = L'?';
        int length = mbtowc(&character, next, MB_CUR_MAX);
        next += length > 0 ? length : 1;
        character = wcwidth(character) < 0 ? L' ' : character;
        if (column + wcwidth(character) > end)
            break;
        mvaddnwstr(row, column, &character, 1);
        column += wcwidth(character);
    }
    attroff(attributes);
    return column;
}

static const char *word(const struct view *view, const char *key)
{
    const char *text = json_string_value(json_object_get(view->status, key));
    return text ? text : "";
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* A faint name and its value; returns the column for the next. */
static int put_field(int row, int column, const char *name, enum ink ink, const char *value)
{
    column = screen_put(row, column, COLS, INK_FAINT, "%s ", name);
    attron(A_BOLD);
    column = screen_put(row, column, COLS, ink, "%s", value);
    attroff(A_BOLD);
    return column + 2;
}

static void draw_title(const struct view *view)
{
    bool realtime = json_is_true(json_object_get(view->status, "realtime"));
    double time = view->history->sample.tick * ctrld_period(view->history->client);
    attron(A_REVERSE);
    mvhline(0, 0, ' ', COLS);
    int column = screen_put(0, 1, COLS, INK_PLAIN, "ctrld  %s", word(view, "name"));
    if (view->loop_count > 1)
        column =
            screen_put(0, column, COLS, INK_PLAIN, " (%d of %d)", view->loop + 1, view->loop_count);
    screen_put(0, column, COLS, INK_PLAIN, "  %g Hz, %s", number(view->status, "rate"),
               realtime ? "real-time" : "not real-time");
    screen_put(0, COLS - 14, 14, INK_PLAIN, "%11.1f s", time);
    attroff(A_REVERSE);
}

static void draw_safety(const struct view *view, int row)
{
    const char *mode = word(view, "mode");
    const json_t *margin = json_object_get(view->status, "margin");
    enum ink ink = strcmp(mode, "armed") == 0   ? INK_GOOD
                   : strcmp(mode, "fault") == 0 ? INK_BAD
                                                : INK_CAUTION;
    char text[32] = "none";
    if (json_is_number(margin))
        snprintf(text, sizeof text, "%.3g", json_number_value(margin));
    int column = put_field(row, 1, "mode", ink, mode);
    column = put_field(row, column, "controller", INK_PLAIN, word(view, "controller"));
    column = put_field(row, column, "guarantee", *word(view, "alarm") ? INK_BAD : INK_PLAIN,
                       word(view, "guarantee"));
    put_field(row, column, "margin", json_number_value(margin) < 0 ? INK_BAD : INK_PLAIN, text);
}

static void draw_counts(const struct view *view, int row)
{
    static const char *const counts[] = {"violations", "missed"};
    static const char *const spans[][2] = {{"latency", "latency_us"}, {"compute", "compute_us"}};
    char text[64];
    int column = 1;
    for (int i = 0; i < LENGTH(counts); i++) {
        double count = number(view->status, counts[i]);
        snprintf(text, sizeof text, "%.0f", count);
        enum ink ink = count == 0 ? INK_PLAIN : i == 0 ? INK_BAD : INK_CAUTION;
        column = put_field(row, column, counts[i], ink, text);
    }
    for (int i = 0; i < LENGTH(spans); i++) {
        const json_t *span = json_object_get(view->status, spans[i][1]);
        snprintf(text, sizeof text, "%.0f/%.0f", number(span, "mean"), number(span, "worst"));
        column = put_field(row, column, spans[i][0], INK_PLAIN, text);
    }
    screen_put(row, column - 1, COLS, INK_FAINT, "us, mean/worst");
}

/* Wraps a message at spaces; returns the row after it. */
static int draw_message(int row, const char *name, const char *text)
{
    int column = 1;
    if (!text || !*text)
        return row;
    column = screen_put(row, column, COLS, INK_BAD, "%s", name);
    while (*text && row < LINES / 2) {
        int length = (int)strcspn(text + 1, " ") + 1;
        if (column + length > COLS) {
            row++;
            column = 2;
        }
        column = screen_put(row, column, COLS, INK_BAD, "%.*s", length, text);
        text += length;
    }
    return row + 1;
}

static void draw_keys(const struct view *view, int row)
{
    int count = view->history->trace_count;
    int column = screen_put(row, 1, COLS, INK_FAINT, "q quit  +- zoom  %s",
                            view->loop_count > 1 ? "tab loop  " : "");
    if (view->page < count)
        column = screen_put(row, column, COLS, INK_FAINT, "%s %d-%d of %d  ",
                            view->unicode ? "↑↓" : "jk", view->scroll + 1,
                            view->scroll + view->page, count);
    if (column < COLS - 37)
        column = COLS - 37;
    column =
        screen_put(row, column, COLS, INK_SETPOINT, "%s setpoint  ", view->unicode ? "⠂" : ".");
    column = screen_put(row, column, COLS, INK_CAUTION, "%s override  ", view->unicode ? "▀" : "#");
    screen_put(row, column, COLS, INK_BAD, "x not armed");
}

void screen_draw(struct view *view)
{
    erase();
    if (LINES < LEAST_ROWS || COLS < LEAST_COLUMNS) {
        screen_put(0, 0, COLS, INK_PLAIN, "top needs %d x %d", LEAST_COLUMNS, LEAST_ROWS);
    } else {
        draw_title(view);
        draw_safety(view, 1);
        draw_counts(view, 2);
        int row = draw_message(3, "waiting for the daemon: ", view->trouble);
        row = draw_message(row, "cause: ", word(view, "cause"));
        row = draw_message(row, "alarm: ", word(view, "alarm"));
        screen_draw_traces(view, row > 4 ? row : 4, LINES - 1);
        draw_keys(view, LINES - 1);
    }
    refresh();
}
