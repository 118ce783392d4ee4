/* libc converts UTF-8 only in a locale such as C.UTF-8, which need not be installed before glibc
 * 2.35. */
#include "common/util/utf8.h"

#include <stdbool.h>
#include <stdint.h>

/* Returns how many bytes a code point takes, or 0 if it is no character. */
static size_t length_of(uint32_t code)
{
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    if (code < 0x800)
        return code < 0x80 ? 1 : 2;
    return code < 0x10000 ? 3 : 4;
}

/* By length: the bits that mark a character's first byte, and those that are left for its value. */
static const unsigned char first_marks[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
static const unsigned char first_values[] = { 0, 0x7f, 0x1f, 0x0f, 0x07 };

/* Returns the length of the first character, or 0 if it is not valid. */
static size_t decode(const unsigned char *bytes, uint32_t *code)
{
    size_t length = 4;
    while (length && (bytes[0] & ~first_values[length]) != first_marks[length])
        length--;
    *code = bytes[0] & first_values[length];
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    return length == length_of(*code) ? length : 0;
}

static char *replace_bad_bytes(char *text, bool controls_too)
{
    for (unsigned char *c = (unsigned char *)text; *c;) {
        uint32_t code;
        size_t length = decode(c, &code);
        bool control = code < ' ' || (code >= 0x7f && code <= 0x9f);
        if (!length || (control && controls_too))
            *c++ = '?';
        else
            c += length;
    }
    return text;
}

/* Nearly all text is plain ASCII, which needs no decoding. */
static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

char *kt_utf8_repair(char *text)
{
    return is_printable_ascii(text) ? text : replace_bad_bytes(text, false);
}

char *kt_sanitize(char *text)
{
    return is_printable_ascii(text) ? text : replace_bad_bytes(text, true);
}

void kt_utf8_from_wide(char *text, size_t size, const wchar_t *wide)
{
    unsigned char *at = (unsigned char *)text;
    for (size_t length; *wide && (length = length_of((uint32_t)*wide)) && length < size; wide++) {
        uint32_t code = (uint32_t)*wide;
        for (size_t i = length - 1; i > 0; i--, code >>= 6)
            at[i] = 0x80 | (code & 0x3f);
        at[0] = (unsigned char)(first_marks[length] | code);
        at += length;
        size -= length;
    }
    *at = '\0';
}
