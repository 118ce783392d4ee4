#include "common/util/utf8.h"

#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

static char *replace_bad_bytes(char *text, bool controls_too)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), previous = uselocale(utf8);
    for (char *c = text; *c;) {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, c, strnlen(c, 4), &(mbstate_t){ 0 });
        bool control = code < ' ' || (code >= 0x7f && code <= 0x9f);
        if (length > 4 || code > 0x10ffff || (control && controls_too))
            *c++ = '?';
        else
            c += length;
    }
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    return text;
}

/* Nearly all text is plain ASCII, which spares the cost of making a locale. */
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
