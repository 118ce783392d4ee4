#include "common/cuda/name_match.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/cuda/name_parts.h"
#include "common/cuda/name_spelling.h"

/* Drops what people leave out or add at will: spaces, a leading "void", anonymous namespaces and
 * the suffixes of integers (3u). */
static char *normalise(const char *text)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *out = calloc(strlen(text) + 1, 1), *end = out;
    bool in_word = false, in_number = false;
    if (strncmp(text, "void ", 5) == 0)
        text += 5;
    for (; out && *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (strncmp(text, anonymous, strlen(anonymous)) == 0) {
            text += strlen(anonymous) - 1;
            continue;
        }
        bool word = kt_is_word_letter(*text);
        in_number = word && (in_word ? in_number : isdigit(c));
        in_word = word;
        if (!isspace(c) && !(in_number && strchr("uUlL", c)))
            *end++ = (char)c;
    }
    return out;
}

static bool component_matches(struct kt_part have, struct kt_part want)
{
    if (!kt_part_equal(kt_part_identifier(have), kt_part_identifier(want)))
        return false;
    const char *wanted = kt_part_find(want, "<", KT_FIRST),
               *given = kt_part_find(have, "<", KT_FIRST);
    if (!wanted)
        return true;
    ptrdiff_t length = want.end - wanted - 1; /* without the closing '>' */
    return given && want.end[-1] == '>' && have.end - given > length &&
           memcmp(given, wanted, (size_t)length) == 0 &&
           (given[length] == ',' || given + length + 1 == have.end);
}

/* `have` is the qualified name, because in the full one a return type may precede it. */
static bool signature_matches(struct kt_part have, struct kt_part full, struct kt_part want)
{
    if (kt_part_equal(full, want))
        return true;
    struct kt_part have_list = kt_part_pop_parameters(&full),
                   want_list = kt_part_pop_parameters(&want);
    if (want.start == want.end ||
        (want_list.start < want_list.end && !kt_part_equal(have_list, want_list)))
        return false;
    while (want.start < want.end)
        if (have.start == have.end ||
            !component_matches(kt_part_pop_component(&have), kt_part_pop_component(&want)))
            return false;
    return true;
}

/* A template's parameter may be spelled by its placeholder, such as T1, and a parameter in source
 * code has a name. Both types are canonical, so their words are separated by single spaces. */
static bool parameter_matches(struct kt_part have, struct kt_part want, bool is_template)
{
    for (const char *c = want.start; is_template && c < want.end; c++)
        if (*c == 'T' && (c == want.start || !kt_is_word_letter(c[-1])) &&
            !kt_is_word_letter(c[1 + strspn(c + 1, "0123456789")]))
            return true;
    struct kt_part last = { want.end, want.end };
    while (last.start > want.start && kt_is_word_letter(last.start[-1]))
        last.start--;
    if (kt_part_equal(have, want))
        return true;
    if (last.start == want.start ||
        kt_part_is_one_of(last, "const char short int long float double"))
        return false;
    want.end = last.start - (last.start[-1] == ' ');
    /* The const of a parameter itself is no part of a function's type. */
    if (want.end - want.start > 5 && memcmp(want.end - 5, "const", 5) == 0)
        want.end -= want.end[-6] == ' ' ? 6 : 5;
    return kt_part_equal(have, want);
}

/* Takes the first parameter off "(a,b)" or ",b)". */
static struct kt_part pop_parameter(struct kt_part *list)
{
    struct kt_part rest = { list->start + 1, list->end - 1 };
    const char *comma = kt_part_find(rest, ",", KT_FIRST);
    list->start = comma ? comma : list->end;
    return (struct kt_part){ rest.start, comma ? comma : rest.end };
}

static bool canonical_matches(struct kt_part have, struct kt_part full, struct kt_part want)
{
    struct kt_part have_list = kt_part_pop_parameters(&full),
                   want_list = kt_part_pop_parameters(&want);
    bool is_template = have.start < have.end && have.end[-1] == '>';
    bool ends_in_pack = is_template && kt_ends_with(want_list.start, "...)");
    bool is_whole = want_list.start < want_list.end && !ends_in_pack;
    while (have_list.start < have_list.end && want_list.start < want_list.end)
        if (!parameter_matches(pop_parameter(&have_list), pop_parameter(&want_list), is_template))
            return false;
    if (is_whole && (have_list.start < have_list.end || want_list.start < want_list.end))
        return false;
    return kt_part_equal(full, want) || signature_matches(have, have, want);
}

/* A name that was cut short may begin with any of the kernel's namespaces, or with its bare name.
 */
static bool start_matches(struct kt_part have, struct kt_part full, struct kt_part want)
{
    const char *name = strstr(full.start, have.start);
    size_t length = (size_t)(want.end - want.start);
    for (struct kt_part path = have; name && length && path.start < path.end;)
        if (strncmp(name + (kt_part_pop_component(&path).start - have.start), want.start, length) ==
            0)
            return true;
    return false;
}

/* Respells the kernel's names and the query in the same way, and compares them. */
static bool matches_as(const struct kt_name *name, const char *query,
                       char *(*respell)(const char *),
                       bool (*compare)(struct kt_part, struct kt_part, struct kt_part))
{
    char *have = respell(name->qualified), *full = respell(name->full), *want = respell(query);
    bool matches =
        have && full && want && compare(kt_part_of(have), kt_part_of(full), kt_part_of(want));
    free(have);
    free(full);
    free(want);
    return matches;
}

static bool is_label(const struct kt_name *name, const char *query)
{
    const char *label = name->label;
    for (; *query; query++)
        if (!isspace((unsigned char)*query) && *query != *label++)
            return false;
    return !*label;
}

/* In NVIDIA's spelling the cut may have gone through a cast or a placeholder, so the name is
 * compared only up to its parameter list, or else up to its last whole template argument. */
static bool foreign_start_matches(const struct kt_name *name, char *start)
{
    char *list = (char *)kt_part_find(kt_part_of(start), "(", KT_LAST),
         *comma = strrchr(start, ',');
    if (!list && !comma)
        return false;
    *(list ? list : comma + 1) = '\0';
    return matches_as(name, start, kt_name_canonical, list ? canonical_matches : start_matches);
}

static bool cut_name_matches(const struct kt_name *name, const char *query, size_t length)
{
    char *start = length ? strndup(query, length) : NULL;
    bool matches = start && (kt_starts_with(name->label, start) ||
                             matches_as(name, start, normalise, start_matches) ||
                             (kt_name_is_foreign(start) && foreign_start_matches(name, start)));
    free(start);
    return matches;
}

bool kt_name_matches(const struct kt_name *name, const char *query)
{
    if (strcmp(name->mangled, query) == 0 || is_label(name, query) ||
        matches_as(name, query, normalise, signature_matches))
        return true;
    if (kt_ends_with(query, "...") || kt_ends_with(query, "\u2026"))
        return cut_name_matches(name, query, strlen(query) - 3); /* both take three bytes */
    /* The canonical spelling cannot tell apart the lambdas of overloaded functions, and the
     * demangler's own can. */
    return strstr(query, name->bare) && !strstr(query, "{lambda") &&
           matches_as(name, query, kt_name_canonical, canonical_matches);
}

static size_t distance(const char *name, const char *query)
{
    enum { LONGEST = 128 };
    struct kt_part path = kt_part_of(query);
    kt_part_pop_parameters(&path);
    struct kt_part want = kt_part_identifier(kt_part_pop_component(&path));
    size_t length = kt_min((size_t)(want.end - want.start), LONGEST), row[LONGEST + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; name[i] && name[i] != '<' && i < LONGEST; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            bool same = tolower((unsigned char)name[i]) == tolower((unsigned char)want.start[j]);
            size_t best = kt_min(diagonal + !same, kt_min(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    /* The distance is Levenshtein's, doubled so that a query that is part of the name ranks
     * before any misspelling. */
    return strcasestr(name, query) ? kt_min(row[length], 1) : 2 * row[length];
}

size_t kt_name_distance(const struct kt_name *name, const char *query)
{
    return distance(name->bare, query);
}

size_t kt_name_label_distance(const struct kt_name *name, const char *query)
{
    return distance(name->label, query);
}
