#include "tools/fit/request.h"

#include <ctype.h>
#include <sys/stat.h>

#define REQUESTED ".requested"

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = 0;
    return text;
}

/* An item is COLUMN or NAME=COLUMN. */
static int add_signal(struct request *request, int index, char *item, struct error *error)
{
    char *equals = strchr(item, '=');
    if (equals)
        *equals = 0;
    const char *name = trim(item);
    const char *column = equals ? trim(equals + 1) : name;
    const char *dot = strrchr(column, '.');
    bool requested = dot && strcmp(dot, REQUESTED) == 0;
    size_t length = requested && !equals ? (size_t)(dot - name) : strlen(name);
    struct koopman_signal *signal = &request->signals.all[index];
    snprintf(signal->name, MAX_NAME, "%.*s", (int)length, name);
    if (length == 0 || length >= MAX_NAME || strspn(name, NAME_LETTERS) < length ||
        isdigit((unsigned char)name[0]) || expression_reserves(signal->name) ||
        strcmp(name, "t") == 0) {
        error_cause(error, "'%.64s' cannot be the name of a signal", name);
        error_remedy(error, "give the column another, as in 'x=%.64s'", column);
        return -EINVAL;
    }
    for (int i = 0; i < index; i++)
        if (strcmp(request->signals.all[i].name, signal->name) == 0)
            return FAIL(error, -EINVAL, "'%s' is named twice", signal->name);
    request->columns.signals[index] = column;
    request->signals.under_dob |= requested;
    return 0;
}

/* Returns their number. */
static int read_signals(struct request *request, const struct arguments *arguments, bool inputs,
                        struct error *error)
{
    const char *option = inputs ? "inputs" : "states";
    const char *text = option_text(arguments, option);
    if (!text)
        return FAIL_WITH(error, -EINVAL, "name columns of the logs, as in --states x,v --inputs u",
                         "fit needs --%s", option);
    char *rest = request->lists[inputs] = strdup(text);
    if (!rest)
        return FAIL_MEMORY(error);
    int limit = inputs ? MAX_INPUTS : MAX_STATES;
    int count = 0;
    for (; rest; count++) {
        if (count == limit)
            return FAIL(error, -EINVAL, "--%s takes at most %d names", option, limit);
        TRY(add_signal(request, request->signals.state_count + count, strsep(&rest, ","), error));
    }
    return count;
}

static int read_periodic(struct request *request, const char *text, struct error *error)
{
    char *rest = request->lists[2] = strdup(text);
    if (!rest)
        return FAIL_MEMORY(error);
    while (rest) {
        const char *name = trim(strsep(&rest, ","));
        int i = 0;
        while (i < request->signals.state_count && strcmp(request->signals.all[i].name, name) != 0)
            i++;
        if (i == request->signals.state_count)
            return FAIL(error, -EINVAL, "--periodic names '%.64s', which is not a state", name);
        request->signals.all[i].periodic = true;
    }
    return 0;
}

static int read_wishes(struct wishes *wishes, const struct arguments *arguments,
                       struct error *error)
{
    int64_t delays = -1;
    wishes->ridge = -1;
    TRY(option_whole(arguments, "delays", 0, KOOPMAN_MAX_DELAYS, &delays, error));
    TRY(option_real(arguments, "ridge", 0, 1e6, &wishes->ridge, error));
    /* No delays can only mean the present sample alone. */
    wishes->delays = delays < 0 ? 0 : (int)delays ?: 1;
    const char *form = option_text(arguments, "form");
    if (form && strcmp(form, "linear") != 0 && strcmp(form, "nonlinear") != 0)
        return FAIL(error, -EINVAL, "--form takes linear or nonlinear, not '%.32s'", form);
    wishes->form = !form ? FORM_AUTOMATIC : form[0] == 'l' ? FORM_LINEAR : FORM_NONLINEAR;
    return 0;
}

/* Before the work, not after it. */
static int check_output(const struct arguments *arguments, const char *path, struct error *error)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    for (int i = 0; exists && i < arguments->operand_count + arguments->repeated_count; i++) {
        int other = i - arguments->operand_count;
        struct stat log;
        if (stat(other < 0 ? arguments->operands[i] : arguments->repeated[other], &log) == 0 &&
            old.st_dev == log.st_dev && old.st_ino == log.st_ino)
            return FAIL_WITH(error, -EINVAL, "name another file", "%s is one of the logs", path);
    }
    CLEANUP(output_close) struct output trial = {0};
    return exists && S_ISFIFO(old.st_mode) ? 0 : output_open(&trial, path, error);
}

int request_read(struct request *request, const struct arguments *arguments, struct error *error)
{
    int64_t steps = 0;
    int count;
    TRY(count = read_signals(request, arguments, false, error));
    request->signals.state_count = count;
    TRY(count = read_signals(request, arguments, true, error));
    request->signals.input_count = count;
    if (option_text(arguments, "periodic"))
        TRY(read_periodic(request, option_text(arguments, "periodic"), error));
    request->signals.under_dob |= option_text(arguments, "under-dob") != NULL;
    TRY(option_real(arguments, "period", 1e-9, 1e9, &request->signals.period, error));
    request->columns.period = request->signals.period;
    request->columns.time = option_text(arguments, "time");
    TRY(read_wishes(&request->wishes, arguments, error));
    TRY(option_whole(arguments, "steps", 1, MAX_STEPS, &steps, error));
    request->steps = (int)steps;
    TRY(option_real(arguments, "skip", 0, 1e9, &request->skip, error));
    const char *output = option_text(arguments, "output");
    return output ? check_output(arguments, output, error) : 0;
}

void request_close(struct request *request)
{
    for (int i = 0; i < LENGTH(request->lists); i++)
        free(request->lists[i]);
    json_decref(request->wishes.terms);
}

char *request_describe(const struct arguments *arguments)
{
    static const char *const options[] = {"states", "inputs", "period", "delays",   "basis",
                                          "form",   "ridge",  "steps",  "periodic", "time"};
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    fputs("ctrlctl fit", stream);
    for (int i = 0; i < arguments->operand_count; i++)
        fprintf(stream, " %s", basename(arguments->operands[i]));
    for (int i = 0; i < LENGTH(options); i++)
        if (option_text(arguments, options[i]))
            fprintf(stream, " --%s '%s'", options[i], option_text(arguments, options[i]));
    fclose(stream);
    return text;
}
