/* Unlike mbrtowc(), iconv() needs no locale such as C.UTF-8, which glibc has built in only from
 * 2.35 on. */
#include "common/util/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

static char *replace_bad_bytes(char *text, bool controls_too)
{
    int saved_errno = errno;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    for (char *c = text; *c;) {
        wchar_t code = 0;
        char *next = c;
        iconv(decoder, &next, &(size_t){ strnlen(c, 4) }, &(char *){ (char *)&code },
              &(size_t){ sizeof(code) });
        bool control = code < ' ' || (code >= 0x7f && code <= 0x9f);
        if (next == c || code > 0x10ffff || (control && controls_too))
            *c++ = '?';
        else
            c = next;
    }
    iconv_close(decoder);
    errno = saved_errno;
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
    int saved_errno = errno;
    iconv_t encoder = iconv_open("UTF-8", "WCHAR_T");
    iconv(encoder, &(char *){ (char *)wide }, &(size_t){ wcslen(wide) * sizeof(*wide) }, &text,
          &(size_t){ size - 1 });
    *text = '\0';
    iconv_close(encoder);
    errno = saved_errno;
}
