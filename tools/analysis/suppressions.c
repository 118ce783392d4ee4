#include "tools/analysis/suppressions.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/files.h"

#define SPACES " \t\r"
#define ANY_KIND UINT32_MAX
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct kt_suppression {
    uint32_t kind;
    const char *patterns[2]; /* the second may be NULL */
};

static int parse_kind(const char *word, uint32_t *kind, struct kt_error *err)
{
    for (*kind = 0; *kind < kt_bug_names.count; ++*kind)
        if (strcasecmp(word, kt_bug_names.items[*kind]) == 0)
            return 0;
    *kind = strcasecmp(word, "uninitialized") == 0 ? KT_BUG_UNINITIALISED : ANY_KIND;
    if (*kind != ANY_KIND || strcmp(word, "*") == 0)
        return 0;
    return kt_fail(err, "'%.100s' is not one of race, overrun, use-after-free, uninitialised and *",
                   word);
}

static int parse_line(struct kt_suppressions *s, char *line, struct kt_error *err)
{
    static struct kt_place place;
    struct kt_suppression rule = { 0 };
    char *rest;
    line[strcspn(line, "#")] = '\0';
    const char *kind = strtok_r(line, SPACES, &rest);
    if (!kind)
        return 0;
    if (parse_kind(kind, &rule.kind, err) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(rule.patterns); i++)
        if ((rule.patterns[i] = strtok_r(NULL, SPACES, &rest)) &&
            kt_place_parse(rule.patterns[i], &place, err) < 0)
            return -1;
    if (!rule.patterns[0] || strtok_r(NULL, SPACES, &rest))
        return kt_fail(
            err, "give one or two kernels or places after the kind, with ? for a space in a name");
    return kt_array_append(&s->rules, sizeof(rule), &rule, 1) ? 0 : kt_no_memory(err);
}

int kt_suppressions_read(struct kt_suppressions *s, const char *path, struct kt_error *err)
{
    size_t size, number = 0;
    *s = (struct kt_suppressions){ 0 };
    if (!path && !kt_is_file(KT_SUPPRESSIONS_FILE))
        return 0;
    path = path ? path : KT_SUPPRESSIONS_FILE;
    if (kt_read_file(path, KT_MIB, &s->text, &size, err) < 0)
        return -1;
    if (strlen(s->text) != size)
        return kt_fail(err, "'%s' is not text in UTF-8", path);
    char *rest = s->text + (kt_starts_with(s->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    for (char *line; number++, (line = strsep(&rest, "\n"));)
        if (parse_line(s, line, err) < 0)
            return kt_error_wrap(err, "%s:%zu", path, number);
    return 0;
}

static bool matches(const char *pattern, const struct kt_check_side *side)
{
    static struct kt_place place;
    struct kt_stored_where stored;
    struct kt_error ignored;
    if (!pattern || fnmatch(pattern, side->label, 0) == 0)
        return true;
    if (kt_place_parse(pattern, &place, &ignored) < 0)
        return false;
    bool is_there = kt_where_parse(&stored, side->where, strlen(side->where), &ignored) == 0 &&
                    kt_place_has_launch(&place, &stored.where);
    kt_stored_where_clear(&stored);
    return is_there ||
           (side->source_line && kt_place_has_line(&place, side->source_file, side->source_line));
}

static bool is_suppressed(const struct kt_suppressions *s, const struct kt_check_result *result,
                          const struct kt_check_finding *f)
{
    const struct kt_check_side *a = &result->sides.items[f->first_side], *b = a + f->side_count - 1;
    KT_EACH (rule, s->rules) {
        const char *const *p = rule->patterns;
        if ((rule->kind == ANY_KIND || rule->kind == f->kind) &&
            ((matches(p[0], a) && matches(p[1], b)) || (matches(p[0], b) && matches(p[1], a))))
            return true;
    }
    return false;
}

size_t kt_suppressions_apply(const struct kt_suppressions *s, struct kt_check_result *result)
{
    size_t kept = 0, count = result->findings.count;
    KT_EACH (finding, result->findings)
        if (!is_suppressed(s, result, finding))
            result->findings.items[kept++] = *finding;
    result->findings.count = kept;
    return count - kept;
}

void kt_suppressions_free(struct kt_suppressions *s)
{
    free(s->rules.items);
    free(s->text);
}

/* Appends a side's line, or else its kernel. Whatever a pattern could misread becomes a `?`. */
static void append_pattern(struct kt_suppression_text *out, const struct kt_check_side *side,
                           bool prefers_label)
{
    struct kt_stored_where stored;
    char *end = out->text + strlen(out->text);
    size_t room = sizeof(out->text) - (size_t)(end - out->text);
    kt_where_parse(&stored, side->where, strlen(side->where), &(struct kt_error){ 0 });
    struct kt_python_frame line = kt_where_line(&stored.where);
    if (!(prefers_label && side->label[0]) && line.file && line.line &&
        strchr(basename(line.file), '.'))
        snprintf(end, room, " %.200s:%u", basename(line.file), line.line);
    else if (side->label[0])
        snprintf(end, room, " %.255s", side->label);
    for (char *c = *end ? end + 1 : end; *c; c++)
        if (strchr(SPACES "#[]\\*", *c))
            *c = '?';
    kt_stored_where_clear(&stored);
}

struct kt_suppression_text kt_suppression_of(const struct kt_check_result *result,
                                             const struct kt_check_finding *finding)
{
    struct kt_suppression_text out;
    size_t length =
        (size_t)snprintf(out.text, sizeof(out.text), "%s", kt_bug_names.items[finding->kind]);
    const struct kt_check_side *sides = &result->sides.items[finding->first_side];
    struct kt_suppression_text places[2] = { 0 };
    for (uint32_t i = 0; i < finding->side_count; i++)
        append_pattern(&places[i], &sides[i], false);
    /* One line for both sides may be that of a helper, through which all kernels are launched. */
    for (uint32_t i = 0; i < finding->side_count; i++)
        append_pattern(&out, &sides[i], strcmp(places[0].text, places[1].text) == 0);
    if (!out.text[length])
        snprintf(out.text + length, sizeof(out.text) - length, " *");
    return out;
}
