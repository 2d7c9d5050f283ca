#include "lib/plot/script.h"

#include <ctype.h>
#include <fcntl.h>
#include <jansson.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/base/file.h"

/* Each terminal has its own units for size, type and line; these make them agree. */
static const struct format {
    const char *ending;
    const char *terminal;
    double scale;
    const char *unit;
    const char *options;
} formats[] = {
    {".png", "pngcairo", 2, "",
     "font 'sans,9' fontscale 2 linewidth 2 dashlength 2.5 pointscale 2"},
    {".svg", "svg", 1, "", "font 'sans-serif,12'"},
    {".pdf", "pdfcairo", 1.0 / 96, "in",
     "font 'sans,9' fontscale 0.75 linewidth 1.5 dashlength 2.5"},
};

static int find_format(const char *path, struct error *error)
{
    const char *ending = strrchr(path, '.');
    for (int i = 0; ending && i < LENGTH(formats); i++)
        if (strcasecmp(ending, formats[i].ending) == 0)
            return i;
    return FAIL_WITH(error, -EINVAL, "end its name in .png, .svg or .pdf",
                     "cannot tell what kind of picture %s is to be", path);
}

/* The three descriptors become gnuplot's standard ones. It reads no start-up file. */
static int spawn_gnuplot(const int descriptors[3], pid_t *pid, struct error *error)
{
    char *words[] = {"gnuplot", "--default-settings", NULL};
    posix_spawn_file_actions_t actions;
    int result = posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3 && result == 0; i++)
        result = posix_spawn_file_actions_adddup2(&actions, descriptors[i], i);
    if (result == 0)
        result = posix_spawnp(pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (result != 0)
        return FAIL_WITH(error, -EIO, "install it (on Debian: apt install gnuplot-nox)",
                         "cannot run gnuplot, which draws the figures: %s", strerror(result));
    return 0;
}

static int fail_with_last_words(int messages, struct error *error)
{
    char text[400];
    off_t start = lseek(messages, 0, SEEK_END) - (off_t)sizeof text + 1;
    ssize_t length = pread(messages, text, sizeof text - 1, start > 0 ? start : 0);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length > 0 ? length : 0] = 0;
    const char *line = strrchr(text, '\n');
    line = line ? line + 1 : text;
    return FAIL(error, -EIO, "gnuplot failed: %s",
                *line ? line + strspn(line, " \t") : "it gave no reason");
}

static int run_gnuplot(int commands, int picture, struct error *error)
{
    CLEANUP(close_at_exit) int messages = memfd_create("messages", MFD_CLOEXEC);
    if (commands < 0 || picture < 0 || messages < 0)
        return FAIL(error, -EIO, "cannot prepare to run gnuplot: %m");
    pid_t pid;
    int status;
    TRY(spawn_gnuplot((int[]){commands, picture, messages}, &pid, error));
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return FAIL(error, -EIO, "cannot wait for gnuplot: %m");
    return status == 0 ? 0 : fail_with_last_words(messages, error);
}

int figure_check(const char *path, struct error *error)
{
    TRY(find_format(path, error));
    CLEANUP(close_at_exit) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    TRY(run_gnuplot(nothing, nothing, error));
    CLEANUP(output_close) struct output output = {0};
    return output_open(&output, path, error);
}

const char *figure_label(const char *name, const char *unit, char label[LABEL_SIZE])
{
    if (unit && *unit)
        snprintf(label, LABEL_SIZE, "%s (%s)", name, unit);
    else
        snprintf(label, LABEL_SIZE, "%s", name);
    return label;
}

int script_open(struct script *script, const struct figure *figure, double width, double height,
                struct error *error)
{
    int index = find_format(figure->path, error);
    TRY(index);
    CLEANUP(close_at_exit) int memory = memfd_create("script", MFD_CLOEXEC);
    *script = (struct script){memory < 0 ? NULL : fdopen(memory, "w+"), figure, width, height};
    if (!script->stream)
        return FAIL(error, -EIO, "cannot start a figure: %m");
    take_fd(&memory);

    const struct format *format = &formats[index];
    SAY(script, "set encoding utf8\n");
    SAY(script, "set terminal %s size %g%s,%g%s noenhanced rounded background 'white' %s\n",
        format->terminal, width * format->scale, format->unit, height * format->scale, format->unit,
        format->options);
    SAY(script, "set border 3 back linecolor '#444444' linewidth 0.8\n"
                "set tics out nomirror scale 0.5,0.25 textcolor '" INK "'\n"
                "set grid back linetype 1 linecolor '#e6e6e6' linewidth 0.6\n"
                "unset key\n");
    if (figure->title)
        script_label(script, figure->title, width / 2, 15, "center");
    if (figure->x_label)
        script_phrase(script, "set xlabel ", figure->x_label, " offset 0,0.3\n");
    if (figure->y_label) /* gnuplot's own would be pushed off the figure by long numbers */
        script_label(script, figure->y_label, LINE_HEIGHT, (height - LINE_HEIGHT) / 2,
                     "center rotate");
    return 0;
}

void script_close(struct script *script)
{
    fclose_at_exit(&script->stream);
    script->stream = NULL;
}

/* gnuplot does not report a failed write, so it draws into memory and the file is written here. */
int script_run(struct script *script, struct error *error)
{
    if (fflush(script->stream) != 0 || ferror(script->stream) ||
        lseek(fileno(script->stream), 0, SEEK_SET) < 0)
        return FAIL(error, -EIO, "cannot prepare the figure: %m");
    CLEANUP(close_at_exit) int picture = memfd_create("picture", MFD_CLOEXEC);
    TRY(run_gnuplot(fileno(script->stream), picture, error));
    if (lseek(picture, 0, SEEK_END) <= 0 || lseek(picture, 0, SEEK_SET) < 0)
        return FAIL(error, -EIO, "gnuplot drew nothing");

    CLEANUP(output_close) struct output output = {0};
    TRY(output_open(&output, script->figure->path, error));
    char block[1 << 16];
    ssize_t length;
    while ((length = read(picture, block, sizeof block)) > 0)
        fwrite(block, 1, length, output.stream);
    if (length < 0)
        return FAIL(error, -EIO, "cannot read the figure back: %m");
    return output_commit(&output, error);
}

/* Pairs that gnuplot would pass into an SVG as markup, or take for a character's code. */
static bool needs_parting(const char *text)
{
    return strncmp(text, "&#", 2) == 0 || strncmp(text, "]>", 2) == 0 ||
           strncmp(text, "\\U", 2) == 0;
}

/* gnuplot looks for quotes, backquotes and macros before it reads octal escapes. */
void script_text(struct script *script, const char *text)
{
    size_t length = strnlen(text, LABEL_SIZE);
    json_auto_t *valid = json_stringn(text, length); /* NULL unless it is UTF-8 */
    fputc('"', script->stream);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = text[i];
        if (byte > 0x7f && !valid)
            byte = '?';
        SAY(script, "\\%03o", byte < ' ' || byte == 0x7f ? ' ' : byte);
        if (needs_parting(text + i))
            SAY(script, "\\342\\201\\240"); /* U+2060, which has no width */
    }
    fputc('"', script->stream);
}

void script_phrase(struct script *script, const char *before, const char *text, const char *after)
{
    fputs(before, script->stream);
    script_text(script, text);
    fputs(after, script->stream);
}

void script_label(struct script *script, const char *text, double x, double y, const char *manner)
{
    script_phrase(script, "set label ", text, " front ");
    SAY(script, "at screen %f,%f %s\n", x / script->width, 1 - y / script->height, manner);
}

void script_frame(struct script *script, struct frame frame)
{
    SAY(script, "set lmargin at screen %f\nset rmargin at screen %f\n", frame.left / script->width,
        frame.right / script->width);
    SAY(script, "set tmargin at screen %f\nset bmargin at screen %f\n",
        1 - frame.top / script->height, 1 - frame.bottom / script->height);
}

void script_legend(struct script *script, double x, double y)
{
    SAY(script, "set key at screen %f,%f left top vertical maxrows 1 Left reverse samplen 2.5\n",
        x / script->width, 1 - y / script->height);
}

const char *nth_colour(int n)
{
    static const char *const colours[] = {BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY};
    return colours[n % LENGTH(colours)];
}
