#include "common/util/strlist.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int kt_strlist_add(struct kt_strlist *list, const char *text, size_t length)
{
    char *copy = strndup(text, length), **slot = copy ? KT_PUSH(*list) : NULL;
    if (!slot) {
        free(copy);
        return -1;
    }
    *slot = copy;
    return (int)list->count - 1;
}

int kt_strlist_format(struct kt_strlist *list, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return -1;
    int index = kt_strlist_add(list, text, (size_t)length);
    free(text);
    return index;
}

bool kt_strlist_contains(const struct kt_strlist *list, const char *text)
{
    KT_EACH (item, *list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

void kt_strlist_free(struct kt_strlist *list)
{
    KT_EACH (text, *list)
        free(*text);
    free(list->items);
    *list = (struct kt_strlist){ 0 };
}
