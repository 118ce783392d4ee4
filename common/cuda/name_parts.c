#include "common/cuda/name_parts.h"

#include <ctype.h>

struct kt_part kt_part_of(const char *text)
{
    return (struct kt_part){ text, text + strlen(text) };
}

char *kt_part_copy(struct kt_part part)
{
    return strndup(part.start, (size_t)(part.end - part.start));
}

bool kt_part_equal(struct kt_part a, struct kt_part b)
{
    return a.end - a.start == b.end - b.start &&
           memcmp(a.start, b.start, (size_t)(a.end - a.start)) == 0;
}

bool kt_is_word_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool has_at(struct kt_part part, const char *at, const char *text)
{
    return (size_t)(part.end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

/* Returns the length of the operator at `c` if it holds a '<' or '>' that is not a bracket, and
 * otherwise 0. A doubtful case, such as "A<T>::n<m", leaves a bracket open. What follows is then
 * not split at all, which is better than splitting it wrongly. */
static size_t operator_at(struct kt_part part, const char *c, bool shifts)
{
    static const char *const unmistakable[] = { "<=>", "<<", "<=", ">=", "->" };
    static const char keyword[] = "operator";
    const ptrdiff_t length = sizeof(keyword) - 1, before = c - part.start;
    if (*c != '<' && *c != '>' && *c != '-')
        return 0;
    for (size_t i = 0; i < KT_COUNT(unmistakable); i++)
        if (has_at(part, c, unmistakable[i]))
            return strlen(unmistakable[i]);
    bool named = before >= length && has_at(part, c - length, keyword) &&
                 (before == length || !kt_is_word_letter(c[-length - 1]));
    bool operand_follows = c + 2 < part.end && (c[2] == '(' || kt_is_word_letter(c[2]));
    if (has_at(part, c, ">>") && (named || (shifts && operand_follows)))
        return 2;
    bool after_call_operator = before >= length + 2 && has_at(part, c - length - 2, "operator()");
    return named || (*c == '<' && before && c[-1] == ')' && !after_call_operator);
}

const char *kt_part_find(struct kt_part part, const char *mark, enum kt_part_search search)
{
    const char *found = NULL;
    size_t length = strlen(mark);
    int round = 0, angle = 0;
    for (const char *c = part.start; c + length <= part.end; c++) {
        if (!round && !angle && memcmp(c, mark, length) == 0) {
            found = c;
            if (search != KT_LAST)
                break;
        }
        size_t skipped = operator_at(part, c, search == KT_FIRST_IN_TYPES);
        if (skipped)
            c += skipped - 1;
        else if (strchr("([{", *c))
            round++;
        else if (strchr(")]}", *c))
            round--;
        else if (!round)
            angle += (*c == '<') - (*c == '>');
    }
    return found;
}

struct kt_part kt_part_pop_component(struct kt_part *path)
{
    const char *colons = kt_part_find(*path, "::", KT_LAST);
    struct kt_part last = { colons ? colons + 2 : path->start, path->end };
    path->end = colons ? colons : path->start;
    return last;
}

struct kt_part kt_part_identifier(struct kt_part component)
{
    const char *c = component.start;
    while (c < component.end && *c != '<' && *c != '[')
        c++;
    return (struct kt_part){ component.start, c };
}

struct kt_part kt_part_pop_parameters(struct kt_part *signature)
{
    struct kt_part list = { signature->end, signature->end };
    int depth = 0;
    for (const char *c = signature->end; c > signature->start && (depth || c[-1] == ')');) {
        c--;
        depth += (*c == ')') - (*c == '(');
        if (!depth) {
            list.start = signature->end = c;
            break;
        }
    }
    return list;
}

bool kt_part_pop_item(struct kt_part *list, struct kt_part *item)
{
    if (list->start >= list->end)
        return false;
    const char *comma = kt_part_find(*list, ", ", KT_FIRST_IN_TYPES);
    *item = (struct kt_part){ list->start, comma ? comma : list->end };
    list->start = comma ? comma + 2 : list->end;
    return true;
}

bool kt_part_is_one_of(struct kt_part word, const char *words)
{
    size_t size = (size_t)(word.end - word.start);
    for (size_t length; (length = strcspn(words, " ")); words += length + (words[length] == ' '))
        if (length == size && strncasecmp(words, word.start, size) == 0)
            return true;
    return false;
}
