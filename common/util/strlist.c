#include "common/util/strlist.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int kt_strlist_add(struct kt_strlist *texts, const char *text, size_t length)
{
    char *copy = strndup(text, length), **slot = copy ? KT_PUSH(*texts) : NULL;
    if (!slot) {
        free(copy);
        return -1;
    }
    *slot = copy;
    return (int)texts->count - 1;
}

int kt_strlist_format(struct kt_strlist *texts, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return -1;
    int index = kt_strlist_add(texts, text, (size_t)length);
    free(text);
    return index;
}

bool kt_strlist_contains(const struct kt_strlist *texts, const char *text)
{
    KT_EACH (item, *texts)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

void kt_strlist_free(struct kt_strlist *texts)
{
    KT_EACH (text, *texts)
        free(*text);
    free(texts->items);
    *texts = (struct kt_strlist){ 0 };
}
