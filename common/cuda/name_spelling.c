#include "common/cuda/name_spelling.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/cuda/name_parts.h"
#include "common/util/numbers.h"

/* These say nothing about which kernel is meant. */
#define IGNORED_WORDS                                                                              \
    "__global__ static inline extern struct class typename restrict __restrict __restrict__ "      \
    "__grid_constant__"

/* Each replaces a phrase, whatever spaces it is written with. Earlier rows are tried first. */
static const struct {
    const char *phrase, *canonical;
} synonyms[] = {
    { "( anonymous namespace ) ::", "" },
    { "< unnamed > ::", "" },
    { "\"C\"", "" },
    { ";", "" },
    { "( void )", "()" },
    { "true", "1" },
    { "false", "0" },
    { "unsigned char", "unsigned char" },
    { "unsigned short", "unsigned short" },
    { "unsigned long", "unsigned long" },
    { "unsigned int", "unsigned int" },
    { "unsigned", "unsigned int" },
    { "std :: size_t", "unsigned long" },
    { "size_t", "unsigned long" },
    { "ptrdiff_t", "long" },
    { "int8_t", "signed char" },
    { "uint8_t", "unsigned char" },
    { "int16_t", "short" },
    { "uint16_t", "unsigned short" },
    { "int32_t", "int" },
    { "uint32_t", "unsigned int" },
    { "int64_t", "long" },
    { "uint64_t", "unsigned long" },
    { "half", "__half" },
    { "half2", "__half2" },
    { "nv_bfloat16", "__nv_bfloat16" },
    { "at :: Half", "c10::Half" },
    { "at :: BFloat16", "c10::BFloat16" },
};

struct speller {
    KT_ARRAY(char) out;
    bool failed;
    /* Each has a bit for every open round or angle bracket, with the innermost as the lowest. */
    uint64_t round;  /* the bracket is round, so it holds parameters */
    uint64_t consts; /* a leading const waits there for the end of its type */
};

static char last_letter(const struct speller *s)
{
    if (!s->out.count)
        return '\0';
    return s->out.items[s->out.count - 1];
}

static void put(struct speller *s, const char *text, size_t length)
{
    size_t space = length && kt_is_word_letter(*text) && kt_is_word_letter(last_letter(s));
    char *room = KT_EXTEND(s->out, space + length);
    if (room)
        memcpy(mempcpy(room, " ", space), text, length);
    s->failed |= !room;
}

/* Returns the text after a phrase, or NULL if it does not start with that. */
static const char *after_phrase(const char *text, const char *phrase)
{
    for (size_t length; (length = strcspn(phrase, " ")); phrase = kt_skip_spaces(phrase + length)) {
        text = kt_skip_spaces(text);
        if (strncmp(text, phrase, length) != 0 ||
            (kt_is_word_letter(phrase[length - 1]) && kt_is_word_letter(text[length])))
            return NULL;
        text += length;
    }
    return text;
}

/* Returns the text after the round bracket that closes the one at its start, or NULL. */
static const char *after_brackets(const char *text)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == '(') - (*text == ')');
        if (!depth)
            return kt_skip_spaces(text + 1);
    }
    return NULL;
}

/* NVIDIA's tools put a return type before the function that a lambda is written in. It ends where
 * a name follows it with no "::" between. */
static void drop_return_type(struct speller *s)
{
    char *start = s->out.items + s->out.count, *end = start, *function = NULL;
    for (int depth = 0; start > s->out.items && (depth || !strchr("(<,", start[-1])); start--) {
        if (!depth && !function && start < end && kt_is_word_letter(*start) &&
            strchr(" >*&", start[-1]))
            function = start;
        depth += (strchr(")>", start[-1]) != NULL) - (strchr("(<", start[-1]) != NULL);
    }
    if (!function)
        return;
    memmove(start, function, (size_t)(end - function));
    s->out.count -= (size_t)(function - start);
}

/* NVIDIA's `[lambda(int) (instance 2)]` becomes `{lambda(int)#2}`. This takes its start or its end.
 */
static const char *take_lambda(struct speller *s, const char *text)
{
    const char *rest = strchr("{[", *text) ? after_phrase(text + 1, "lambda") : NULL;
    if (rest) {
        if (s->out.count)
            drop_return_type(s);
        put(s, "{lambda", strlen("{lambda"));
        return rest;
    }
    if (!(rest = after_phrase(text, "( instance")))
        return NULL;
    rest = kt_skip_spaces(rest);
    size_t digits = strspn(rest, "0123456789");
    put(s, "#", 1);
    put(s, rest, digits);
    put(s, "}", 1);
    const char *end = after_phrase(rest + digits, ") ]");
    return end ? end : rest + digits;
}

/* Drops the cast of a number, and the parameters of a function that a lambda is written in.
 * NVIDIA's tools spell those with placeholders, which cannot be compared. */
static const char *take_brackets(const char *text)
{
    const char *rest = *text == '(' ? after_brackets(text) : NULL;
    if (!rest || isdigit((unsigned char)*rest) || (*rest == '-' && isdigit((unsigned char)rest[1])))
        return rest;
    const char *after_const = after_phrase(rest, "const");
    rest = after_const ? kt_skip_spaces(after_const) : rest;
    return kt_starts_with(rest, "::") ? rest : NULL;
}

static const char *take_synonym(struct speller *s, const char *text)
{
    for (size_t i = 0; i < KT_COUNT(synonyms); i++) {
        const char *rest = after_phrase(text, synonyms[i].phrase);
        if (rest) {
            put(s, synonyms[i].canonical, strlen(synonyms[i].canonical));
            return rest;
        }
    }
    return NULL;
}

static const char *take_word(struct speller *s, const char *text)
{
    struct kt_part word = { text, text };
    while (kt_is_word_letter(*word.end))
        word.end++;
    const char *next = kt_skip_spaces(word.end);
    bool leads = !last_letter(s) || strchr("(<,", last_letter(s));
    if (kt_part_is_one_of(word, "const") && leads) {
        s->consts |= 1;
        return next;
    }
    bool is_return_type =
        kt_part_is_one_of(word, "void") && leads &&
        (kt_is_word_letter(*next) || *next == '<' || after_phrase(next, "( anonymous")) &&
        !after_phrase(next, "const") && !after_phrase(next, "volatile");
    /* nvcc puts static functions into a namespace of this name, which its own tools hide. */
    if (kt_starts_with(text, "_INTERNAL_") && kt_starts_with(next, "::"))
        return next + 2;
    if (is_return_type || kt_part_is_one_of(word, IGNORED_WORDS))
        return next;
    size_t length =
        isdigit((unsigned char)*text) ? strspn(text, "0123456789") : (size_t)(word.end - text);
    put(s, text, length);
    return next;
}

/* A leading const moves behind its type, where the demangler has it. The const of a parameter that
 * is passed by value is no part of the function's type. */
static const char *take_mark(struct speller *s, const char *text)
{
    /* NVIDIA's tools leave a comma before an empty pack of template arguments. */
    if (*text == ',' && *kt_skip_spaces(text + 1) == '>')
        return text + 1;
    if (s->consts & 1 && strchr("*&,>)", *text)) {
        if (strchr("*&", *text) || !(s->round & 1))
            put(s, "const", strlen("const"));
        s->consts--;
    }
    if (strchr("(<", *text)) {
        s->round = s->round << 1 | (*text == '(');
        s->consts <<= 1;
    } else if (strchr(")>", *text)) {
        s->round >>= 1;
        s->consts >>= 1;
    }
    put(s, text, 1);
    return text + 1;
}

char *kt_name_canonical(const char *text)
{
    struct speller s = { 0 };
    while (*(text = kt_skip_spaces(text))) {
        const char *rest = take_synonym(&s, text);
        rest = rest ? rest : take_lambda(&s, text);
        rest = rest ? rest : take_brackets(text);
        text = rest ? rest : (kt_is_word_letter(*text) ? take_word : take_mark)(&s, text);
    }
    if (!s.failed && KT_PUSH(s.out))
        return s.out.items;
    free(s.out.items);
    return NULL;
}

bool kt_name_is_foreign(const char *text)
{
    static const char *const signs[] = { "<unnamed>", "[lambda", "(int)", "(bool)", "(unsigned" };
    for (size_t i = 0; i < KT_COUNT(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}
