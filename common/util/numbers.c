#include "common/util/numbers.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>

const char *kt_skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

size_t kt_trimmed_length(const char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return length;
}

bool kt_is_word(const char *text, const char *word)
{
    text = kt_skip_spaces(text);
    return kt_trimmed_length(text) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

bool kt_take_digits(const char **text, uint64_t *value)
{
    const char *c = *text;
    uint64_t number = 0;
    for (; isdigit((unsigned char)*c); c++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *c - '0', &number))
            return false;
    if (c == *text)
        return false;
    *text = c;
    *value = number;
    return true;
}

bool kt_take_integer(const char **text, uint64_t *value)
{
    const char *rest = kt_skip_spaces(*text);
    if (!kt_take_digits(&rest, value))
        return false;
    *text = kt_skip_spaces(rest);
    return true;
}

bool kt_take_mark(const char **text, const char *marks)
{
    *text = kt_skip_spaces(*text);
    if (!**text || !strchr(marks, **text))
        return false;
    ++*text;
    return true;
}

/* Takes digits with at most one point. strtod() would also take signs, "nan" and "0x1p3". */
static bool take_decimal(const char **text, double *value)
{
    const char *c = kt_skip_spaces(*text);
    double divisor = 1;
    bool has_digits = false, has_point = false;
    for (*value = 0; isdigit((unsigned char)*c) || (*c == '.' && !has_point); c++) {
        if (*c == '.') {
            has_point = true;
            continue;
        }
        has_digits = true;
        *value = *value * 10 + (*c - '0');
        if (has_point)
            divisor *= 10;
    }
    *value /= divisor;
    *text = c;
    return has_digits;
}

struct unit {
    const char *name;
    double factor;
};

/* Results stay below 2^62, so that a caller can add two of them, or round one up. */
static bool parse_quantity(const char *text, const struct unit *units, size_t count, uint64_t *out)
{
    double value;
    if (!take_decimal(&text, &value))
        return false;
    for (size_t i = 0; i < count; i++)
        if (kt_is_word(text, units[i].name) && value * units[i].factor < 0x1p62) {
            *out = (uint64_t)(value * units[i].factor + 0.5);
            return true;
        }
    return false;
}

int kt_parse_size(const char *text, uint64_t *bytes, struct kt_error *err)
{
    /* GB means GiB, as it does in the specification of a GPU's memory. */
    static const struct unit units[] = {
        { "", 1 },         { "B", 1 },        { "K", 0x1p10 },   { "KB", 0x1p10 },
        { "KiB", 0x1p10 }, { "M", 0x1p20 },   { "MB", 0x1p20 },  { "MiB", 0x1p20 },
        { "G", 0x1p30 },   { "GB", 0x1p30 },  { "GiB", 0x1p30 }, { "T", 0x1p40 },
        { "TB", 0x1p40 },  { "TiB", 0x1p40 },
    };
    if (!parse_quantity(text, units, KT_COUNT(units), bytes))
        return kt_fail(err, "'%s' is not a size such as 64M or 1.5 GiB", text);
    return 0;
}

int kt_parse_seconds(const char *text, uint64_t *nanoseconds, struct kt_error *err)
{
    static const struct unit units[] = {
        { "", 1e9 }, { "s", 1e9 }, { "ms", 1e6 }, { "min", 6e10 }
    };
    uint64_t value;
    if (!parse_quantity(text, units, KT_COUNT(units), &value) || !value)
        return kt_fail(err, "'%s' is not a time above zero, such as 10, 0.5 or 200ms", text);
    *nanoseconds = value;
    return 0;
}

int kt_parse_count(const char *text, uint64_t *value, struct kt_error *err)
{
    const char *rest = text;
    uint64_t number;
    if (!kt_take_integer(&rest, &number) || *rest || !number)
        return kt_fail(err, "'%s' is not a whole number from 1", text);
    *value = number;
    return 0;
}

int kt_parse_shape(const char *text, uint32_t shape[3], struct kt_error *err)
{
    const char *rest = text;
    uint32_t sizes[3] = { 1, 1, 1 };
    for (size_t i = 0; i < KT_COUNT(sizes); i++) {
        uint64_t size;
        if (!kt_take_integer(&rest, &size) || !size || size > UINT32_MAX)
            break;
        sizes[i] = (uint32_t)size;
        if (!*rest) {
            memcpy(shape, sizes, sizeof(sizes));
            return 0;
        }
        if (!kt_take_mark(&rest, "xX,"))
            break;
    }
    return kt_fail(err, "'%s' is not a shape such as 256, 16x16 or 8,8,4", text);
}

int kt_parse_tolerance(const char *text, double *value, struct kt_error *err)
{
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return kt_no_memory(err);
    double number = strtod_l(text, &end, plain);
    freelocale(plain);
    bool percent = kt_is_word(end, "%");
    if (end == text || (!percent && *kt_skip_spaces(end)) || !(number >= 0 && number < 1e300))
        return kt_fail(err, "'%s' is not a tolerance such as 0.001, 1e-3 or 0.1%%", text);
    *value = percent ? number / 100 : number;
    return 0;
}

/* Takes N or N-M, which must be followed by a comma or the end. */
static bool take_range(const char **text, uint64_t *first, uint64_t *last)
{
    if (!kt_take_integer(text, first))
        return false;
    *last = *first;
    if (kt_take_mark(text, "-") && !kt_take_integer(text, last))
        return false;
    return !**text || **text == ',';
}

int kt_parse_list(const char *text, uint64_t lowest, struct kt_list *list, struct kt_error *err)
{
    if (kt_is_word(text, "all")) {
        *list = (struct kt_list){ .count = 1, .ranges = { { lowest, UINT64_MAX } } };
        return 0;
    }
    struct kt_list parsed = { 0 };
    const char *rest = text;
    do {
        uint64_t first, last;
        if (parsed.count == KT_LIST_LIMIT)
            return kt_fail(err, "a list holds at most %d items", KT_LIST_LIMIT);
        if (!take_range(&rest, &first, &last))
            return kt_fail(err, "'%s' is not a list such as 3, 3,7, 10-20 or all", text);
        if (first < lowest)
            return kt_fail(err, "'%s' holds 0, but launches are counted from 1", text);
        if (last < first)
            return kt_fail(err, "'%s' holds a range that runs backwards", text);
        parsed.ranges[parsed.count].first = first;
        parsed.ranges[parsed.count++].last = last;
    } while (kt_take_mark(&rest, ","));
    *list = parsed;
    return 0;
}

bool kt_list_has(const struct kt_list *list, uint64_t value)
{
    for (size_t i = 0; i < list->count; i++)
        if (value >= list->ranges[i].first && value <= list->ranges[i].last)
            return true;
    return false;
}

uint64_t kt_list_last(const struct kt_list *list)
{
    uint64_t last = 0;
    for (size_t i = 0; i < list->count; i++)
        last = kt_max(last, list->ranges[i].last);
    return last;
}
