#include "lib/model/expression.h"

#include <ctype.h>
#include <locale.h>
#include <strings.h>

#include "lib/base/limits.h"

static const struct function {
    const char *name;
    int arity;
    enum operation operation;
} functions[] = {
    {"sin", 1, OP_SIN},   {"cos", 1, OP_COS},   {"tan", 1, OP_TAN},   {"atan2", 2, OP_ATAN2},
    {"exp", 1, OP_EXP},   {"log", 1, OP_LOG},   {"sqrt", 1, OP_SQRT}, {"tanh", 1, OP_TANH},
    {"abs", 1, OP_ABS},   {"min", 2, OP_MIN},   {"max", 2, OP_MAX},   {"clamp", 3, OP_MAX},
    {"sign", 1, OP_SIGN}, {"wrap", 1, OP_WRAP},
};

struct parser {
    struct scope *scope;
    const char *text;
    const char *next;
    struct error *error;
};

static const struct function *find_function(const char *name)
{
    for (int i = 0; i < LENGTH(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

bool expression_reserves(const char *name)
{
    return find_function(name) || strcmp(name, "pi") == 0;
}

static unsigned char peek(struct parser *parser)
{
    while (isspace((unsigned char)*parser->next))
        parser->next++;
    return *parser->next;
}

static bool accept(struct parser *parser, const char *token)
{
    peek(parser);
    size_t length = strlen(token);
    if (strncmp(parser->next, token, length) != 0)
        return false;
    parser->next += length;
    return true;
}

static const char *remedy_for(const char *found)
{
    unsigned char first = found[0];
    if (first == ',' && isdigit((unsigned char)found[1]))
        return "write numbers with a decimal point and no separators";
    if (first >= 0x80)
        return "write equations in plain ASCII: - * / ^ <= >=";
    if (first == '<' || first == '>')
        return "a comparison belongs under safety.constraints";
    if (first == '=')
        return "write only the right-hand side of an equation, and a constraint with <= or >=";
    if (first == '&' || strncmp(found, "and ", 4) == 0)
        return "give each constraint a line of its own";
    if (first == '|')
        return "write abs(x)";
    if (isalnum(first) || first == '(')
        return "write '*' between factors, and numbers without units";
    return "check the operators and brackets";
}

static int unexpected(struct parser *parser, const char *wanted)
{
    if (!peek(parser))
        return FAIL_WITH(parser->error, -EINVAL, "complete the expression",
                         "'%.80s' ends where %s should follow", parser->text, wanted);
    return FAIL_WITH(parser->error, -EINVAL, remedy_for(parser->next),
                     "expected %s at '%.24s' in '%.80s'", wanted, parser->next, parser->text);
}

static int parse_sum(struct parser *parser, int *term);

static int parse_number(struct parser *parser, int *term)
{
    /* A plugin may have changed the process's locale. For "C", glibc allocates nothing. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    double value = strtod_l(parser->next, &end, plain);
    freelocale(plain);
    if (!isfinite(value))
        return FAIL_WITH(parser->error, -EINVAL, "give a finite number",
                         "'%.24s' is too large a number", parser->next);
    parser->next = end;
    *term = graph_constant(parser->scope->graph, value);
    return 0;
}

static int refuse_function(struct parser *parser, const char *name)
{
    /* For these the nearest name is another function, and taking it would be a mistake. */
    static const char *const spelt_out[][2] = {
        {"atan", "atan2(x, 1)"},
        {"asin", "atan2(x, sqrt(1 - x^2))"},
        {"acos", "atan2(sqrt(1 - x^2), x)"},
        {"sinh", "(exp(x) - exp(-x))/2"},
        {"cosh", "(exp(x) + exp(-x))/2"},
        {"ln", "log(x)"},
        {"log10", "log(x)/log(10)"},
        {"pow", "x^y"},
    };
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < LENGTH(functions); i++)
        suggestion_offer_words(&suggestion, functions[i].name);
    error_cause(parser->error, "unknown function '%s'", name);
    suggestion_remedy(&suggestion, parser->error);
    for (int i = 0; i < LENGTH(spelt_out); i++)
        if (strcmp(name, spelt_out[i][0]) == 0)
            error_remedy(parser->error, "write %s", spelt_out[i][1]);
    struct scope *scope = parser->scope;
    if (scope->lookup && scope->lookup(scope, name, &(int){0}, &(struct error){0}) == 0)
        error_remedy(parser->error, "to multiply, write %s*(...)", name);
    return -EINVAL;
}

static int parse_call(struct parser *parser, const char *name, int *term)
{
    const struct function *function = find_function(name);
    if (!function)
        return refuse_function(parser, name);
    int arguments[3] = {0};
    int count = 0;
    do {
        TRY(parse_sum(parser, &arguments[count < 3 ? count : 2]));
        count++;
    } while (accept(parser, ","));
    if (!accept(parser, ")"))
        return unexpected(parser, "')'");
    if (count != function->arity)
        return FAIL_WITH(parser->error, -EINVAL,
                         "separate arguments with commas, and write numbers with a decimal point",
                         "%s() takes %d argument%s, not %d", name, function->arity,
                         function->arity > 1 ? "s" : "", count);

    struct graph *graph = parser->scope->graph;
    *term = count == 1 ? graph_unary(graph, function->operation, arguments[0])
                       : graph_binary(graph, function->operation, arguments[0], arguments[1]);
    if (count == 3)
        *term = graph_binary(graph, OP_MIN, *term, arguments[2]);
    return 0;
}

static int parse_name(struct parser *parser, int *term)
{
    const char *start = parser->next;
    while (isalnum((unsigned char)*parser->next) || *parser->next == '_' || *parser->next == '.')
        parser->next++;
    char name[2 * MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)(parser->next - start), start);

    if (accept(parser, "("))
        return parse_call(parser, name, term);
    if (find_function(name))
        return FAIL_WITH(parser->error, -EINVAL, "put its argument in round brackets",
                         "'%s' is a function", name);
    if (strcmp(name, "pi") == 0) {
        *term = graph_constant(parser->scope->graph, M_PI);
        return 0;
    }
    const char *word = name + (name[0] == '.');
    if (strcasecmp(word, "nan") == 0 || strcasecmp(word, "inf") == 0)
        return FAIL_WITH(parser->error, -EINVAL, "give a finite number",
                         "'%s' is not a finite number", name);
    if (!parser->scope->lookup)
        return FAIL_WITH(parser->error, -EINVAL, "give a number, such as 0.5, 1e-3 or pi/2",
                         "'%s' is not a number", name);
    return parser->scope->lookup(parser->scope, name, term, parser->error);
}

static int parse_primary(struct parser *parser, int *term)
{
    unsigned char first = peek(parser);
    if (isdigit(first) || (first == '.' && isdigit((unsigned char)parser->next[1])))
        return parse_number(parser, term);
    if (isalpha(first) || first == '_' || first == '.')
        return parse_name(parser, term);
    if (!accept(parser, "("))
        return unexpected(parser, "a number, a name or '('");
    TRY(parse_sum(parser, term));
    return accept(parser, ")") ? 0 : unexpected(parser, "')'");
}

/* A sign binds less tightly than ^, which groups from the right. All nesting passes here. */
static int parse_factor(struct parser *parser, int *term)
{
    struct scope *scope = parser->scope;
    if (++scope->depth > EXPRESSION_MAX_DEPTH)
        return FAIL_WITH(parser->error, -EINVAL,
                         "name its parts under model.define, each before its first use",
                         "the expression nests more than %d deep", EXPRESSION_MAX_DEPTH);
    if (accept(parser, "-")) {
        TRY(parse_factor(parser, term));
        *term = graph_unary(scope->graph, OP_NEGATE, *term);
    } else if (accept(parser, "+")) {
        TRY(parse_factor(parser, term));
    } else {
        TRY(parse_primary(parser, term));
        if (accept(parser, "^") || accept(parser, "**")) {
            int exponent = 0;
            TRY(parse_factor(parser, &exponent));
            *term = graph_binary(scope->graph, OP_POWER, *term, exponent);
        }
    }
    scope->depth--;
    return 0;
}

static int parse_product(struct parser *parser, int *term)
{
    TRY(parse_factor(parser, term));
    while (peek(parser) == '*' || peek(parser) == '/') {
        enum operation operation = *parser->next++ == '*' ? OP_MULTIPLY : OP_DIVIDE;
        int right = 0;
        TRY(parse_factor(parser, &right));
        *term = graph_binary(parser->scope->graph, operation, *term, right);
    }
    return 0;
}

static int parse_sum(struct parser *parser, int *term)
{
    TRY(parse_product(parser, term));
    while (peek(parser) == '+' || peek(parser) == '-') {
        enum operation operation = *parser->next++ == '+' ? OP_ADD : OP_SUBTRACT;
        int right = 0;
        TRY(parse_product(parser, &right));
        *term = graph_binary(parser->scope->graph, operation, *term, right);
    }
    return 0;
}

int expression_parse(struct scope *scope, const char *text, int *term, struct error *error)
{
    struct parser parser = {scope, text, text, error};
    TRY(parse_sum(&parser, term));
    return peek(&parser) ? unexpected(&parser, "an operator") : 0;
}

int expression_parse_inequality(struct scope *scope, const char *text, int *term,
                                struct error *error)
{
    struct parser parser = {scope, text, text, error};
    int left = 0;
    int count = 0;
    TRY(parse_sum(&parser, &left));
    for (; peek(&parser) == '<' || peek(&parser) == '>'; count++) {
        bool below = *parser.next++ == '<';
        parser.next += *parser.next == '=';
        int right = 0;
        TRY(parse_sum(&parser, &right));
        int excess =
            graph_binary(scope->graph, OP_SUBTRACT, below ? left : right, below ? right : left);
        *term = count == 0 ? excess : graph_binary(scope->graph, OP_MAX, *term, excess);
        left = right;
    }
    return count == 0 || peek(&parser) ? unexpected(&parser, "'<=' or '>='") : 0;
}
