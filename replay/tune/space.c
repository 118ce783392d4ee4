#include "replay/tune/space.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/read/declaration.h"
#include "common/util/numbers.h"

static int add_value(struct kt_tunable *t, const char *value, struct kt_error *err)
{
    if (kt_strlist_contains(&t->values, value))
        return 0;
    if (t->values.count == KT_TUNABLE_VALUE_LIMIT)
        return kt_fail(err, "it has more than %d values", KT_TUNABLE_VALUE_LIMIT);
    return kt_strlist_add(&t->values, value, SIZE_MAX) < 0 ? kt_no_memory(err) : 0;
}

static int add_range(struct kt_tunable *t, const char *text, struct kt_error *err)
{
    const char *rest = text;
    uint64_t first, last, step = 1;
    if (!kt_take_integer(&rest, &first) || !kt_take_mark(&rest, ".") || !kt_take_mark(&rest, ".") ||
        !kt_take_integer(&rest, &last) ||
        (kt_take_mark(&rest, ":") && !kt_take_integer(&rest, &step)) || *rest || !step ||
        first > last || last > INT64_MAX || step > INT64_MAX)
        return kt_fail(err, "'%.100s' is not a range such as 1..8 or 32..256:32", text);
    for (char value[24]; first <= last; first += step) {
        snprintf(value, sizeof(value), "%" PRIu64, first);
        if (add_value(t, value, err) < 0)
            return -1;
    }
    return 0;
}

static char *trim(char *text)
{
    text[kt_trimmed_length(text)] = '\0';
    return text + (kt_skip_spaces(text) - text);
}

/* A value goes into commands and source, so it is a number or a name. */
static int add_item(struct kt_tunable *t, const char *item, struct kt_error *err)
{
    const char *end = item + (*item == '-');
    if (strstr(item, ".."))
        return add_range(t, item, err);
    if (isdigit((unsigned char)*item) && strchr(item, '-') && !item[strspn(item, "0123456789- ")])
        return kt_fail(err, "write the range '%.100s' with two dots, as in 1..8", item);
    while (isalnum((unsigned char)*end) || (*end && strchr("_.:+-", *end)))
        end++;
    if (*end || !*item)
        return kt_fail(err, "'%.100s' is not a number or a name; values are joined by commas",
                       item);
    return add_value(t, item, err);
}

static int by_number(const void *a, const void *b)
{
    long long x = strtoll(*(char *const *)a, NULL, 10), y = strtoll(*(char *const *)b, NULL, 10);
    return (x > y) - (x < y);
}

static int read_tunable(struct kt_tunable *t, char *text, struct kt_error *err)
{
    char *name = trim(strsep(&text, "="));
    if (!text || !kt_is_identifier(name))
        return kt_fail(err, "write NAME=LIST, such as TILE=16,32,64");
    if (!(t->name = strdup(name)))
        return kt_no_memory(err);
    text = trim(text);
    size_t length = strlen(text);
    if (length > 1 && strchr("[(", *text) && strchr("])", text[length - 1])) {
        text[length - 1] = '\0';
        text++;
    }
    for (char *item; (item = strsep(&text, ","));)
        if ((*(item = trim(item)) || text || !t->values.count) && add_item(t, item, err) < 0)
            return -1;
    t->is_numeric = true;
    KT_EACH (value, t->values) {
        const char *digits = *value + (**value == '-');
        t->is_numeric &= *digits && strlen(digits) < 19 && !digits[strspn(digits, "0123456789")];
    }
    if (t->is_numeric && t->values.count)
        qsort(t->values.items, t->values.count, sizeof(*t->values.items), by_number);
    return 0;
}

static int check_newest(const struct kt_space *space, uint64_t size_before, struct kt_error *err)
{
    const struct kt_tunable *newest = &space->items[space->count - 1];
    for (const struct kt_tunable *t = space->items; t < newest; t++)
        if (strcmp(t->name, newest->name) == 0)
            return kt_fail(err, "%s is given twice", t->name);
    return size_before * newest->values.count > KT_SPACE_LIMIT
               ? kt_fail(err, "there are more than 10^12 configurations")
               : 0;
}

int kt_space_add(struct kt_space *space, const char *text, struct kt_error *err)
{
    if (space->count == KT_TUNABLE_LIMIT)
        return kt_fail(err, "there are more than %d parameters", KT_TUNABLE_LIMIT);
    uint64_t size = kt_space_size(space);
    char *copy = strdup(text);
    int status = copy ? read_tunable(&space->items[space->count++], copy, err) : kt_no_memory(err);
    free(copy);
    return status < 0 || check_newest(space, size, err) < 0 ? kt_error_wrap(err, "'%.100s'", text)
                                                            : 0;
}

uint64_t kt_space_size(const struct kt_space *space)
{
    uint64_t size = 1;
    KT_EACH (t, *space)
        size *= t->values.count;
    return size;
}

size_t kt_space_choice(const struct kt_space *space, uint64_t configuration, size_t parameter)
{
    for (size_t i = parameter + 1; i < space->count; i++)
        configuration /= space->items[i].values.count;
    return configuration % space->items[parameter].values.count;
}

const char *kt_space_value(const struct kt_space *space, uint64_t configuration, size_t parameter)
{
    return space->items[parameter].values.items[kt_space_choice(space, configuration, parameter)];
}

/* A word, or else one character. */
static size_t token_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return kt_max(length, 1);
}

static bool is_name(const struct kt_tunable *t, const char *token)
{
    return strlen(t->name) == token_length(token) && kt_starts_with(token, t->name);
}

bool kt_space_is_mentioned(const struct kt_space *space, size_t parameter, const char *text)
{
    for (; text && *text; text += token_length(text))
        if (is_name(&space->items[parameter], text))
            return true;
    return false;
}

char *kt_space_substitute(const struct kt_space *space, uint64_t configuration, const char *text)
{
    char *result = NULL;
    size_t size;
    FILE *out = open_memstream(&result, &size);
    for (; out && *text; text += token_length(text)) {
        size_t i = 0;
        while (i < space->count && !is_name(&space->items[i], text))
            i++;
        if (i < space->count)
            fputs(kt_space_value(space, configuration, i), out);
        else
            fwrite(text, 1, token_length(text), out);
    }
    if (out)
        fclose(out);
    return result;
}

void kt_space_free(struct kt_space *space)
{
    KT_EACH (t, *space) {
        free(t->name);
        kt_strlist_free(&t->values);
    }
    space->count = 0;
}
