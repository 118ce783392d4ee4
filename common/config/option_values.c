#include "common/config/option_values.h"

#include <regex.h>
#include <stdio.h>

#include "common/format/check.h"
#include "common/util/view_spec.h"

#define VIEW_BYTE_LIMIT ((uint64_t)1 << 48) /* more than any GPU can address */

int kt_option_parse_launches(const char *text, void *member, struct kt_error *err)
{
    return kt_parse_list(text, 1, member, err);
}

int kt_option_parse_ranks(const char *text, void *member, struct kt_error *err)
{
    return kt_parse_list(text, 0, member, err);
}

int kt_option_parse_count(const char *text, void *member, struct kt_error *err)
{
    return kt_parse_count(text, member, err);
}

int kt_option_parse_time(const char *text, void *member, struct kt_error *err)
{
    return kt_parse_seconds(text, member, err);
}

int kt_option_parse_pool(const char *text, void *member, struct kt_error *err)
{
    uint64_t bytes;
    if (kt_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < KT_MIB || bytes > 64 * KT_GIB)
        return kt_fail(err, "'%s' is not between 1 MiB and 64 GiB", text);
    *(uint64_t *)member = kt_round_up(bytes, KT_MIB);
    return 0;
}

int kt_option_parse_budget(const char *text, void *member, struct kt_error *err)
{
    uint64_t bytes;
    if (kt_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < 64 * KT_KIB)
        return kt_fail(err, "'%s' is less than any capture takes; write a size such as 10G", text);
    *(uint64_t *)member = bytes;
    return 0;
}

int kt_option_parse_keep(const char *text, void *member, struct kt_error *err)
{
    uint64_t bytes;
    if (kt_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < KT_MIB || bytes > 2 * KT_GIB)
        return kt_fail(err, "'%s' is not between 1 MiB and 2 GiB", text);
    *(uint64_t *)member = bytes;
    return 0;
}

static int copy_trimmed(const char *text, char *member, size_t size, struct kt_error *err)
{
    text = kt_skip_spaces(text);
    size_t length = kt_trimmed_length(text);
    if (!length)
        return kt_fail(err, "the value is empty");
    if (length >= size)
        return kt_fail(err, "the value is longer than %zu bytes", size - 1);
    memcpy(member, text, length);
    member[length] = '\0';
    return 0;
}

/* Spaces are part of a path, as they are for the commands that read it. Only a line's end is
 * dropped, which a variable gets from a file with Windows line ends. */
int kt_option_parse_path(const char *text, void *member, struct kt_error *err)
{
    size_t length = strlen(text);
    while (length && strchr("\r\n", text[length - 1]))
        length--;
    if (!*kt_skip_spaces(text))
        return kt_fail(err, "the value is empty");
    if (length >= PATH_MAX)
        return kt_fail(err, "the value is longer than %d bytes", PATH_MAX - 1);
    snprintf(member, PATH_MAX, "%.*s", (int)length, text);
    return 0;
}

int kt_option_parse_nvtx_range(const char *text, void *member, struct kt_error *err)
{
    return copy_trimmed(text, member, sizeof(((struct kt_options *)0)->nvtx), err);
}

int kt_option_parse_place(const char *text, void *member, struct kt_error *err)
{
    return kt_place_parse(text, member, err);
}

int kt_option_parse_kernel(const char *text, void *member, struct kt_error *err)
{
    char query[KT_QUERY_LIMIT];
    if (copy_trimmed(text, query, sizeof(query), err) < 0)
        return -1;
    const char *expression = kt_query_regex(query);
    if (expression) {
        regex_t regex;
        int code = regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB);
        if (code) {
            char reason[128];
            regerror(code, &regex, reason, sizeof(reason));
            return kt_fail(err, "'%s' is not a regular expression: %s", expression, reason);
        }
        regfree(&regex);
    }
    memcpy(member, query, strlen(query) + 1);
    return 0;
}

int kt_option_parse_memory(const char *text, void *member, struct kt_error *err)
{
    static const char *const words[] = {
        [KT_SAVE_REACHABLE] = "reachable", [KT_SAVE_TENSORS] = "tensors", [KT_SAVE_ALL] = "all"
    };
    for (enum kt_saved_memory memory = KT_SAVE_REACHABLE; memory < KT_COUNT(words); memory++)
        if (kt_is_word(text, words[memory])) {
            *(enum kt_saved_memory *)member = memory;
            return 0;
        }
    return kt_fail(err, "'%s' is neither 'reachable' nor 'all' nor 'tensors'", text);
}

int kt_option_parse_switch(const char *text, void *member, struct kt_error *err)
{
    static const struct {
        const char *off, *on;
    } words[] = { { "0", "1" }, { "no", "yes" }, { "false", "true" }, { "off", "on" } };
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (kt_is_word(text, words[i].off) || kt_is_word(text, words[i].on)) {
            *(bool *)member = kt_is_word(text, words[i].on);
            return 0;
        }
    return kt_fail(err, "'%s' is neither 1 nor 0", text);
}

int kt_option_parse_value_check(const char *text, void *member, struct kt_error *err)
{
    struct kt_value_check check = { .wanted = true, .type = KT_U8 };
    text = kt_skip_spaces(text);
    if (kt_option_parse_switch(text, &check.wanted, err) < 0 &&
        (kt_type_parse(text, kt_trimmed_length(text), &check.type, err) < 0 || check.type < KT_F16))
        return kt_fail(err, "'%s' is not one of f16, bf16, f32 and f64", text);
    *(struct kt_value_check *)member = check;
    return 0;
}

int kt_option_parse_checks(const char *text, void *member, struct kt_error *err)
{
    static const struct {
        const char *name;
        unsigned checks;
    } names[] = { { "races", KT_CHECK_RACES },
                  { "race", KT_CHECK_RACES },
                  { "bounds", KT_CHECK_BOUNDS },
                  { "init", KT_CHECK_INIT },
                  { "all", KT_CHECK_ALL } };
    static const char separators[] = ", \t\r\n";
    unsigned checks = 0;
    bool is_on;
    if (kt_option_parse_switch(text, &is_on, err) == 0) {
        *(unsigned *)member = is_on ? KT_CHECK_ALL : 0;
        return 0;
    }
    for (const char *word = text; *(word += strspn(word, separators));) {
        size_t length = strcspn(word, separators), i = 0;
        while (i < KT_COUNT(names) &&
               (strlen(names[i].name) != length || strncasecmp(word, names[i].name, length) != 0))
            i++;
        if (i == KT_COUNT(names))
            return kt_fail(err, "'%.*s' is not one of races, bounds and init", (int)length, word);
        checks |= names[i].checks;
        word += length;
    }
    if (!checks)
        return kt_fail(err, "give some of races, bounds and init");
    *(unsigned *)member = checks;
    return 0;
}

static int take_pointer_type(const char **text, struct kt_pointer_type *out, struct kt_error *err)
{
    struct kt_view_spec spec;
    if (kt_view_spec_take(text, &spec, err) < 0)
        return -1;
    if (spec.name[0])
        return kt_fail(err,
                       "a recording knows arguments by number, as in 0=bf16 or 2+16=f32[1000]");
    if (spec.elements >= VIEW_BYTE_LIMIT / kt_type_size(spec.type))
        return kt_fail(err, "it has a shape that is larger than any memory");
    *out =
        (struct kt_pointer_type){ .argument = spec.argument,
                                  .at = spec.at,
                                  .bytes = spec.rank ? spec.elements * kt_type_size(spec.type) : 0,
                                  .type = spec.type };
    return 0;
}

int kt_option_parse_views(const char *text, void *member, struct kt_error *err)
{
    struct kt_pointer_types types = { 0 };
    const char *rest = text;
    do {
        if (types.count == KT_COUNT(types.items))
            return kt_fail(err, "at most %zu pointers can be given types", types.count);
        if (take_pointer_type(&rest, &types.items[types.count++], err) < 0)
            return kt_error_wrap(err, "'%s'", text);
    } while (*rest);
    *(struct kt_pointer_types *)member = types;
    return 0;
}
