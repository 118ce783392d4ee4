/* Makes untrusted text, such as a name from a file, safe to print, whatever the program's locale.
 * The first two functions replace each bad byte with '?' in place, and return their argument. */
#ifndef KT_UTF8_H
#define KT_UTF8_H

#include <stddef.h>

/* Replaces the bytes that are not valid UTF-8. */
char *kt_utf8_repair(char *text);
/* Also replaces control characters, so that the text cannot break a line or steer a terminal. */
char *kt_sanitize(char *text);

/* Converts up to the first character that is not valid or does not fit. `size` is at least 1. */
void kt_utf8_from_wide(char *text, size_t size, const wchar_t *wide);

#endif
