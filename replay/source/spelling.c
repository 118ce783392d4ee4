#include "replay/source/spelling.h"

#include <ctype.h>
#include <stdlib.h>

#define ANONYMOUS "(anonymous namespace)::"

static bool is_word_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static bool starts_word(const char *text, const char *at)
{
    return at == text || !is_word_letter(at[-1]);
}

/* If a namespace that must be left out starts at `at`, gives the length of its name and the "::"
 * after it. Otherwise gives 0. */
static size_t hidden_length(const char *text, const char *at)
{
    static const char *const starts[] = { "CUB_", "THRUST_", "_INTERNAL_" };
    size_t length = 0;
    if (kt_starts_with(at, ANONYMOUS))
        return strlen(ANONYMOUS);
    for (size_t i = 0; i < KT_COUNT(starts) && starts_word(text, at); i++)
        if (kt_starts_with(at, starts[i]) && isxdigit((unsigned char)at[strlen(starts[i])]) &&
            (i == 2 || isdigit((unsigned char)at[strlen(starts[i])])))
            while (is_word_letter(at[length]))
                length++;
    return length && kt_starts_with(at + length, "::") ? length + 2 : 0;
}

bool kt_can_spell_text(const char *text)
{
    for (const char *c = text; *c; c += kt_max(hidden_length(text, c), 1))
        if (!hidden_length(text, c) &&
            ((!is_word_letter(*c) && !strchr(" :<>,*&()[]-+!=", *c)) || kt_starts_with(c, ")::") ||
             (starts_word(text, c) && kt_starts_with(c, "main::")) || kt_starts_with(c, "[abi:") ||
             kt_starts_with(c, " const::") || kt_starts_with(c, "__nv_dl_") ||
             kt_starts_with(c, "__nv_hdl_")))
            return false;
    return *text;
}

bool kt_can_spell(const struct kt_name *name)
{
    if (kt_starts_with(name->full, "_Z")) /* it could not be demangled */
        return false;
    KT_EACH (parameter, name->parameters)
        if (!kt_can_spell_text(*parameter))
            return false;
    return kt_can_spell_text(name->qualified);
}

struct address_of {
    const char *name, *name_end, *end;
};

/* The demangler writes a function's address as "&(f(int))", or as "&(int f<int>(int))". */
static bool read_address(const char *at, const char *end, struct address_of *address)
{
    if (!kt_starts_with(at, "&("))
        return false;
    *address = (struct address_of){ at + 2, at + 2, at + 2 };
    for (int depth = 1; depth && address->end < end; address->end++) {
        char c = *address->end;
        if (depth == 1 && c == ' ')
            address->name = address->end + 1;
        if (depth == 1 && c == '(')
            address->name_end = address->end;
        depth += (c == '(' || c == '<') - (c == ')' || c == '>');
    }
    return address->name < address->name_end && memcmp(address->end - 2, "))", 2) == 0;
}

static void spell_part(FILE *out, const char *text, size_t length)
{
    for (const char *c = text, *end = text + length; c < end;) {
        struct address_of address;
        size_t hidden = hidden_length(text, c);
        if (hidden) {
            c += hidden;
        } else if (read_address(c, end, &address)) {
            fputc('&', out);
            spell_part(out, address.name, (size_t)(address.name_end - address.name));
            c = address.end;
        } else {
            fputc(*c++, out);
        }
    }
}

void kt_spell(FILE *out, const char *text)
{
    spell_part(out, text, strlen(text));
}

static bool surrounds_the_name(const char *type)
{
    return kt_ends_with(type, ")") || kt_ends_with(type, "]");
}

void kt_spell_declaration(FILE *out, const char *type, const char *name)
{
    size_t length = strlen(type), stars = 0;
    if (surrounds_the_name(type)) {
        fputs("kt::type<", out);
        kt_spell(out, type);
        fprintf(out, "> %s", name);
        return;
    }
    for (; length && (type[length - 1] == '*' || type[length - 1] == ' '); length--)
        stars += type[length - 1] == '*';
    if (length > 6 && memcmp(type + length - 6, " const", 6) == 0 && type[length - 7] != '*') {
        fputs("const ", out);
        length -= 6;
    }
    spell_part(out, type, length);
    fputc(' ', out);
    while (stars--)
        fputc('*', out);
    fputs(name, out);
}
