#include "lib/fitting/dictionary.h"

#include <stdarg.h>

#define TEXT_SIZE 200
#define MAX_OFFERED 200
#define MAX_PRODUCTS 70 /* of the offered terms, those that are mixed polynomials */
#define MAX_DEGREE 9
#define LAGS_OFFERED 8

struct coordinate {
    char text[TEXT_SIZE];
};

struct pool {
    json_t *terms;
    size_t limit;
};

__attribute__((format(printf, 2, 3))) static void add(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (json_array_size(pool->terms) < pool->limit)
        json_array_append_new(pool->terms, json_vsprintf(format, arguments));
    va_end(arguments);
}

static struct coordinate delayed(const struct koopman_signal *signal, int lag)
{
    struct coordinate result;
    snprintf(result.text, TEXT_SIZE, lag ? "%s.%d" : "%s", signal->name, lag);
    return result;
}

static double half_range(const struct koopman_signal *signal)
{
    return (signal->high - signal->low) / 2;
}

/* A signal scaled to at most 1 over the data, about zero if that is well within it. It stops at 2,
 * so that no power of it runs away. */
static struct coordinate level(const struct koopman_signal *signal, int lag)
{
    struct coordinate result;
    if (signal->low < -half_range(signal) / 2 && signal->high > half_range(signal) / 2)
        snprintf(result.text, TEXT_SIZE, "clamp(%.60s*%.3g, -2, 2)", delayed(signal, lag).text,
                 1 / greater(-signal->low, signal->high));
    else
        snprintf(result.text, TEXT_SIZE, "clamp((%.60s%+.9g)*%.3g, -2, 2)",
                 delayed(signal, lag).text, -(signal->low + signal->high) / 2,
                 1 / half_range(signal));
    return result;
}

/* The same for a state's change over `span` samples. */
static struct coordinate change(const struct series *series, int state, int lag, int span)
{
    const struct koopman_signal *signal = &series->signals.all[state];
    struct coordinate result;
    snprintf(result.text, TEXT_SIZE, "clamp((%.60s-%.60s)*%.3g, -2, 2)", delayed(signal, lag).text,
             delayed(signal, lag + span).text,
             1 / lesser(span * greater(series->pace[state], 1e-9 * half_range(signal)),
                        2 * half_range(signal)));
    return result;
}

/* Every product of `prefix` and `degree` more factors from the coordinates. */
static void add_products(struct pool *pool, const char *prefix, const struct coordinate *from,
                         int count, int degree)
{
    for (int i = 0; i < count && json_array_size(pool->terms) < pool->limit; i++)
        for (int power = degree; power > 0; power--) {
            json_auto_t *text = json_sprintf(power > 1 ? "%s%s%s^%d" : "%s%s%s", prefix,
                                             prefix[0] ? "*" : "", from[i].text, power);
            if (power == degree)
                add(pool, "%s", json_string_value(text) ?: "");
            else
                add_products(pool, json_string_value(text) ?: "", from + i + 1, count - i - 1,
                             degree - power);
        }
}

/* Gaussians about samples from all along the logs. */
static void add_radial(struct pool *pool, struct series *series, int count)
{
    int n = series->signals.state_count;
    double width = 2 * sqrt(n) / pow(count, 1.0 / n); /* in half ranges */
    for (int k = 0; k < count; k++) {
        int64_t sample =
            (int64_t)(fmod((k + 1) * 0.6180339887498949, 1) * (double)series->spool.count);
        const double *centre = spool_rows(&series->spool, sample, 1) + SAMPLE_VALUES;
        char sum[MAX_STATES * TEXT_SIZE] = "";
        for (int i = 0; i < n; i++) {
            const struct koopman_signal *signal = &series->signals.all[i];
            snprintf(sum + strlen(sum), TEXT_SIZE, "-(%s(%s%+.9g)*%.3g)^2",
                     signal->periodic ? "wrap" : "", signal->name, -centre[i],
                     1 / (width * (series_turns(series, i) ? M_PI : half_range(signal))));
        }
        add(pool, "exp(%s)", sum);
    }
}

/* Returns whether the item is WORD:N. */
static int read_family(const char *item, const char *word, int most, int *size, struct error *error)
{
    size_t length = strlen(word);
    if (strncmp(item, word, length) != 0 || item[length] != ':')
        return 0;
    char *end;
    long value = strtol(item + length + 1, &end, 10);
    if (*end || value < 1 || value > most)
        return FAIL(error, -EINVAL, "--basis takes %s:1 to %s:%d, not '%.40s'", word, word, most,
                    item);
    *size = (int)value;
    return 1;
}

static int add_item(struct pool *pool, struct series *series, const char *item, struct error *error)
{
    const struct koopman_signals *signals = &series->signals;
    int degree = 0;
    int centres = 0;
    TRY(read_family(item, "poly", MAX_DEGREE, &degree, error));
    TRY(read_family(item, "rbf", KOOPMAN_MAX_TERMS, &centres, error));
    struct coordinate states[MAX_STATES];
    bool plain = strcmp(item, "1") == 0 || strcmp(item, "linear") == 0;
    for (int i = 0; i < signals->state_count + signals->input_count; i++)
        plain |= strcmp(item, signals->all[i].name) == 0;
    for (int i = 0; i < signals->state_count; i++) {
        /* Powers of a signal far from zero are all but proportional. */
        const struct koopman_signal *signal = &signals->all[i];
        states[i] = delayed(signal, 0);
        if (signal->low > 0 || signal->high < 0)
            snprintf(states[i].text, TEXT_SIZE, "(%s%+.9g)", signal->name, -signal->mean);
    }
    for (int power = 2; power <= degree; power++)
        add_products(pool, "", states, signals->state_count, power);
    if (centres)
        add_radial(pool, series, centres);
    if (!plain && !degree && !centres)
        add(pool, "%s", item);
    return 0;
}

int dictionary_parse(const char *basis, struct series *series, json_t *terms, struct error *error)
{
    struct pool pool = {terms, KOOPMAN_MAX_TERMS + 1};
    for (const char *next = basis; *next; next += *next == ',') {
        next += strspn(next, " ");
        const char *start = next;
        for (int depth = 0; *next && (*next != ',' || depth > 0); next++)
            depth += (*next == '(') - (*next == ')');
        size_t length = next - start;
        while (length > 0 && start[length - 1] == ' ')
            length--;
        CLEANUP(free_at_exit) char *item = strndup(start, length);
        json_auto_t *text = json_string(item);
        if (!text)
            return FAIL(error, -EINVAL, "--basis is not UTF-8");
        if (length > 0)
            TRY(add_item(&pool, series, item, error));
    }
    return 0;
}

/* Nothing says which signals are angles: a sine is offered wherever it could matter. */
static bool may_be_angle(const struct koopman_signal *signal)
{
    return signal->periodic || (half_range(signal) > 0.2 && half_range(signal) < 100);
}

/* Drag and dry friction, which turn on the sign of a speed. */
static void offer_signed(struct pool *pool, const char *speed, double scale)
{
    add(pool, "%s*abs(%s)", speed, speed);
    add(pool, "tanh(%s*%.3g)", speed, 5 / scale);
    add(pool, "tanh(%s*%.3g)", speed, 40 / scale);
}

/* Curves in one signal. */
static void offer_curves(struct pool *pool, const struct series *series, int index, int lag)
{
    const struct koopman_signal *signal = &series->signals.all[index];
    bool is_state = index < series->signals.state_count;
    if (is_state && may_be_angle(signal)) {
        add(pool, "sin(%s)", delayed(signal, lag).text);
        add(pool, "cos(%s)", delayed(signal, lag).text);
    }
    if (is_state && series_turns(series, index))
        return;
    add(pool, "%s^2", level(signal, lag).text);
    add(pool, "%s^3", level(signal, lag).text);
    if (lag == 0 && signal->low < 0 && signal->high > 0 && !signal->periodic)
        offer_signed(pool, signal->name, half_range(signal));
}

static void offer_polynomials(struct pool *pool, const struct coordinate *coordinates, int count)
{
    double total = 0;
    double products = count;
    for (int degree = 2; degree <= 5; degree++) {
        products *= (count + degree - 1.0) / degree;
        total += products;
        if (total <= MAX_PRODUCTS || (degree == 2 && total <= 2 * MAX_PRODUCTS))
            add_products(pool, "", coordinates, count, degree);
    }
}

/* A gain that varies with the state, and the couplings of a mechanism. */
static void offer_couplings(struct pool *pool, const struct series *series,
                            const struct coordinate *coordinates, int count, bool inputs)
{
    const struct koopman_signals *signals = &series->signals;
    int n = signals->state_count;
    for (int j = n; inputs && j < n + signals->input_count; j++) {
        for (int k = 0; k < count; k++) {
            add(pool, "%s*%s", signals->all[j].name, coordinates[k].text);
            add(pool, "%s*%s^2", signals->all[j].name, coordinates[k].text);
        }
        for (int i = 0; i < n; i++)
            if (may_be_angle(&signals->all[i])) {
                add(pool, "%s*cos(%s)", signals->all[j].name, signals->all[i].name);
                add(pool, "%s*sin(%s)", signals->all[j].name, signals->all[i].name);
            }
    }
    for (int i = 0; i < n; i++) {
        const char *name = signals->all[i].name;
        if (!may_be_angle(&signals->all[i]))
            continue;
        add(pool, "sin(2*%s)", name);
        for (int k = 0; k < count && count <= 4; k++) {
            add(pool, "sin(%s)*%s^2", name, coordinates[k].text);
            add(pool, "sin(2*%s)*%s^2", name, coordinates[k].text);
        }
    }
}

/* Noise makes a fit average over the history, and the nonlinear terms have to follow suit. */
static void offer_past(struct pool *pool, const struct series *series, int delays)
{
    const struct koopman_signals *signals = &series->signals;
    int step = (delays + LAGS_OFFERED - 1) / LAGS_OFFERED;
    for (int lag = 1; lag < delays; lag += step)
        for (int i = 0; i < signals->state_count + signals->input_count; i++) {
            offer_curves(pool, series, i, lag);
            int reach = (int)lesser(step, lesser(lag, delays - 1 - lag));
            if (i >= signals->state_count || signals->state_count > 2 || reach < 1)
                continue;
            struct coordinate speed = change(series, i, lag - reach, 2 * reach);
            offer_signed(pool, speed.text, 1);
            if (series_turns(series, i))
                continue;
            add(pool, "%s*%s", level(&signals->all[i], lag).text, speed.text);
            add(pool, "%s^2*%s", level(&signals->all[i], lag).text, speed.text);
        }
}

void dictionary_offer(const struct series *series, int delays, bool inputs, json_t *terms)
{
    const struct koopman_signals *signals = &series->signals;
    struct pool pool = {terms, MAX_OFFERED};
    struct coordinate coordinates[MAX_STATES];
    int n = signals->state_count;
    int count = 0;
    for (int i = 0; i < n + (inputs ? signals->input_count : 0); i++)
        offer_curves(&pool, series, i, 0);
    for (int i = 0; i < n; i++) {
        if (!series_turns(series, i))
            coordinates[count++] = level(&signals->all[i], 0);
        /* Among many states, the speeds are likely to be measured. */
        if (delays > 1 && n <= 3) {
            coordinates[count] = change(series, i, 0, 1);
            offer_signed(&pool, coordinates[count++].text, 1);
        }
    }
    offer_polynomials(&pool, coordinates, count);
    offer_couplings(&pool, series, coordinates, count, inputs);
    for (int i = 0; i < n && n <= 2; i++)
        for (int k = -3; k <= 3 && !series_turns(series, i); k++)
            add(&pool, "exp(-(3*%s%+d)^2)", level(&signals->all[i], 0).text, k);
    offer_past(&pool, series, delays);
}
