/* Makes untrusted text, such as a name from a file, safe to print. Both functions replace each bad
 * byte with '?' in place, return their argument, and ignore the program's locale. */
#ifndef KT_UTF8_H
#define KT_UTF8_H

/* Replaces the bytes that are not valid UTF-8. */
char *kt_utf8_repair(char *text);
/* Also replaces control characters, so that the text cannot break a line or steer a terminal. */
char *kt_sanitize(char *text);

#endif
