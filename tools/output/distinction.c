#include "tools/output/distinction.h"

#include <ctype.h>
#include <stdio.h>

#include "common/cuda/name_parts.h"
#include "common/util/utf8.h"

#define WORD_LIMIT 48

static const char *word_start(const char *text, const char *at)
{
    while (at > text && kt_is_word_letter(at[-1]))
        at--;
    return at;
}

static const char *word_end(const char *at)
{
    while (kt_is_word_letter(*at))
        at++;
    return at;
}

/* Passes over namespaces, which tell a reader less than the name inside them. */
static const char *first_difference(const char *text, const char *other)
{
    const char *at = text;
    for (; *at && *at == *other; other++)
        at++;
    if (!*at && !*other)
        return NULL;
    at = word_start(text, at);
    for (;;) {
        if (kt_starts_with(at, "(anonymous namespace)"))
            at += strlen("(anonymous namespace)");
        else if (*at && !kt_is_word_letter(*at))
            at++;
        else if (kt_starts_with(word_end(at), "::"))
            at = word_end(at);
        else
            return *at ? at : NULL;
    }
}

void kt_distinction_add(struct kt_distinction *distinction, const struct kt_name *name,
                        const struct kt_name *other)
{
    const char *word = first_difference(name->full, other->full);
    if (!word)
        return;
    size_t *offsets = distinction->offsets, offset = (size_t)(word - name->full), before = 0;
    while (before < distinction->count && offsets[before] < offset)
        before++;
    if (before < distinction->count && offsets[before] == offset)
        return;
    if (distinction->count < KT_COUNT(distinction->offsets)) {
        memmove(offsets + before + 1, offsets + before,
                (distinction->count++ - before) * sizeof(*offsets));
        offsets[before] = offset;
    } else if (before) {
        memmove(offsets, offsets + 1, (before - 1) * sizeof(*offsets));
        offsets[before - 1] = offset;
    }
}

/* Returns the '<' of the innermost template whose arguments hold `at`, or NULL. */
static const char *enclosing_bracket(const char *text, const char *at)
{
    for (int depth = 0; at-- > text;) {
        depth += (*at == '>') - (*at == '<');
        if (depth < 0)
            return at;
    }
    return NULL;
}

static int length_of(const char *start, const char *end)
{
    return (int)kt_min((size_t)(end - start), WORD_LIMIT);
}

static void print_word(const char *text, const char *word)
{
    char out[3 * WORD_LIMIT];
    const char *end = word_end(word), *bracket = enclosing_bracket(text, word);
    if (word > text && word[-1] == '#') {
        snprintf(out, sizeof(out), "lambda #%.*s", length_of(word, end), word);
    } else if (bracket && !isupper((unsigned char)*word) && *end != '<' && *end != '(') {
        const char *owner = word_start(text, bracket);
        snprintf(out, sizeof(out), "%.*s<%s%.*s%s>", length_of(owner, bracket), owner,
                 word > bracket + 1 ? "..., " : "", length_of(word, end), word,
                 *end == '>' ? "" : ", ...");
    } else {
        snprintf(out, sizeof(out), "%.*s", length_of(word, end), word);
    }
    printf("  %s", kt_sanitize(out));
}

void kt_distinction_print(const struct kt_distinction *distinction, const struct kt_name *name)
{
    for (size_t i = 0; i < distinction->count; i++)
        print_word(name->full, name->full + distinction->offsets[i]);
}
