#include "common/util/expression.h"

#include <ctype.h>
#include <stdio.h>

#include "common/util/numbers.h"

#define NAME_LIMIT 256

enum operation {
    OR,
    AND,
    EQUAL,
    UNEQUAL,
    LEFT,
    RIGHT,
    AT_MOST,
    AT_LEAST,
    LESS,
    MORE,
    PLUS,
    MINUS,
    TIMES,
    FLOOR,
    OVER,
    REST,
    CDIV,
    MIN,
    MAX
};

/* A longer spelling comes before one that it begins with. The functions have no precedence. */
static const struct {
    const char *text;
    int precedence;
} operations[] = {
    [OR] = { "||", 1 },      [AND] = { "&&", 2 },      [EQUAL] = { "==", 3 },
    [UNEQUAL] = { "!=", 3 }, [LEFT] = { "<<", 5 },     [RIGHT] = { ">>", 5 },
    [AT_MOST] = { "<=", 4 }, [AT_LEAST] = { ">=", 4 }, [LESS] = { "<", 4 },
    [MORE] = { ">", 4 },     [PLUS] = { "+", 6 },      [MINUS] = { "-", 6 },
    [TIMES] = { "*", 7 },    [FLOOR] = { "//", 7 },    [OVER] = { "/", 7 },
    [REST] = { "%", 7 },     [CDIV] = { "cdiv", 0 },   [MIN] = { "min", 0 },
    [MAX] = { "max", 0 },
};

struct parser {
    const char *rest;
    const struct kt_variables *variables; /* NULL while values do not count */
    unsigned depth;
    struct kt_error *err;
};

static int expect(const struct parser *p, const char *what)
{
    const char *rest = kt_skip_spaces(p->rest);
    return *rest ? kt_fail(p->err, "%s is missing before '%.40s'", what, rest)
                 : kt_fail(p->err, "%s is missing at its end", what);
}

static int divide(enum operation operation, int64_t a, int64_t b, int64_t *result,
                  struct kt_error *err)
{
    if (b <= 0)
        return kt_fail(err, "it divides by %lld", (long long)b);
    *result = operation == REST
                  ? a % b
                  : a / b + (operation == CDIV && a % b > 0) - (operation == FLOOR && a % b < 0);
    return 0;
}

static int apply(const struct parser *p, enum operation operation, int64_t a, int64_t b,
                 int64_t *result)
{
    const int64_t plain[] = { [OR] = a || b,
                              [AND] = a && b,
                              [EQUAL] = a == b,
                              [UNEQUAL] = a != b,
                              [AT_MOST] = a <= b,
                              [AT_LEAST] = a >= b,
                              [LESS] = a<b, [MORE] = a> b,
                              [MIN] = a < b ? a : b,
                              [MAX] = a > b ? a : b };
    bool overflows = false;
    *result = plain[operation];
    if (!p->variables)
        return 0;
    if (operation >= FLOOR && operation <= CDIV)
        return divide(operation, a, b, result, p->err);
    if ((operation == LEFT || operation == RIGHT) && (b < 0 || b > 62))
        return kt_fail(p->err, "it shifts by %lld", (long long)b);
    if (operation == RIGHT)
        *result = a >> b;
    else if (operation == TIMES || operation == LEFT)
        overflows = __builtin_mul_overflow(a, operation == LEFT ? (int64_t)1 << b : b, result);
    else if (operation == PLUS)
        overflows = __builtin_add_overflow(a, b, result);
    else if (operation == MINUS)
        overflows = __builtin_sub_overflow(a, b, result);
    return overflows ? kt_fail(p->err, "it does not fit 64 bits") : 0;
}

static int parse_binary(struct parser *p, int least_precedence, int64_t *value);

static int parse_before(struct parser *p, const char *mark, const char *quoted, int64_t *value)
{
    if (parse_binary(p, 1, value) < 0)
        return -1;
    return kt_take_mark(&p->rest, mark) ? 0 : expect(p, quoted);
}

static int parse_name(struct parser *p, int64_t *value)
{
    char name[NAME_LIMIT];
    size_t length = 0;
    while (isalnum((unsigned char)p->rest[length]) ||
           (p->rest[length] && strchr("_.[]", p->rest[length])))
        length++;
    if (length >= sizeof(name))
        return kt_fail(p->err, "a name is longer than %d bytes", NAME_LIMIT - 1);
    snprintf(name, sizeof(name), "%.*s", (int)length, p->rest);
    p->rest += length;
    if (!kt_take_mark(&p->rest, "("))
        return p->variables ? p->variables->find(p->variables->context, name, value, p->err) : 0;
    for (enum operation function = CDIV; function <= MAX; function++) {
        int64_t a, b;
        if (strcasecmp(name, operations[function].text) == 0)
            return parse_before(p, ",", "','", &a) < 0 || parse_before(p, ")", "')'", &b) < 0
                       ? -1
                       : apply(p, function, a, b, value);
    }
    return kt_fail(p->err, "'%s' is not one of the functions cdiv, min and max", name);
}

static int parse_nested(struct parser *p, int64_t *value)
{
    uint64_t number;
    p->rest = kt_skip_spaces(p->rest);
    if (kt_take_mark(&p->rest, "("))
        return parse_before(p, ")", "')'", value);
    if (kt_take_mark(&p->rest, "-!")) {
        enum operation operation = p->rest[-1] == '-' ? MINUS : EQUAL;
        return parse_binary(p, 8, value) < 0 ? -1 : apply(p, operation, 0, *value, value);
    }
    if (isalpha((unsigned char)*p->rest) || *p->rest == '_')
        return parse_name(p, value);
    if (!isdigit((unsigned char)*p->rest))
        return expect(p, "a number or a name");
    if (!kt_take_digits(&p->rest, &number) || number > INT64_MAX)
        return kt_fail(p->err, "a number does not fit 64 bits");
    *value = (int64_t)number;
    return 0;
}

static int parse_operand(struct parser *p, int64_t *value)
{
    *value = 0;
    if (++p->depth > KT_EXPRESSION_NESTING_LIMIT)
        return kt_fail(p->err, "it is nested more than %d deep", KT_EXPRESSION_NESTING_LIMIT);
    int status = parse_nested(p, value);
    p->depth--;
    return status;
}

static bool take_operation(struct parser *p, int least_precedence, enum operation *operation)
{
    const char *rest = kt_skip_spaces(p->rest);
    for (*operation = OR; *operation < CDIV; ++*operation)
        if (kt_starts_with(rest, operations[*operation].text)) {
            if (operations[*operation].precedence < least_precedence)
                return false;
            p->rest = rest + strlen(operations[*operation].text);
            return true;
        }
    return false;
}

static int parse_binary(struct parser *p, int least_precedence, int64_t *value)
{
    const struct kt_variables *variables = p->variables;
    enum operation operation;
    if (parse_operand(p, value) < 0)
        return -1;
    for (bool has_compared = false; take_operation(p, least_precedence, &operation);) {
        bool compares = operation >= AT_MOST && operation <= MORE;
        int64_t right;
        /* C and Python would give it different values. */
        if (compares && has_compared)
            return kt_fail(p->err, "write a chain of comparisons with &&, as in 0 < a && a < 9");
        has_compared = compares;
        if ((operation == OR && *value) || (operation == AND && !*value))
            p->variables = NULL;
        int status = parse_binary(p, operations[operation].precedence + 1, &right);
        p->variables = variables;
        if (status < 0 || apply(p, operation, *value, right, value) < 0)
            return -1;
    }
    return 0;
}

static int parse_list(struct parser *p, int64_t *values, size_t limit)
{
    for (size_t i = 0; i < limit; i++) {
        if (parse_binary(p, 1, &values[i]) < 0)
            return -1;
        if (!*kt_skip_spaces(p->rest))
            return 0;
        if (!kt_take_mark(&p->rest, ","))
            return expect(p, "an operator");
    }
    return kt_fail(p->err, "it has more than %zu %s", limit, kt_plural(limit, "part", "parts"));
}

int kt_expression_evaluate(const char *text, const struct kt_variables *variables, int64_t *values,
                           size_t limit, struct kt_error *err)
{
    struct parser p = { .rest = text, .variables = variables, .err = err };
    return parse_list(&p, values, limit) < 0 ? kt_error_wrap(err, "'%.200s'", text) : 0;
}
