#include "tools/output/shell.h"

#include <string.h>

struct kt_shell_word kt_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+=@";
    struct kt_shell_word word;
    const char *quote = *text && !text[strspn(text, plain)] ? "" : "'";
    char *end = stpcpy(word.text, quote);
    for (size_t i = 0; text[i] && i < PATH_MAX; i++) {
        if (text[i] == '\'')
            end = stpcpy(end, "'\\'");
        *end++ = text[i];
    }
    stpcpy(end, quote);
    return word;
}
