/* A list that owns its strings. All zeros is the empty list. */
#ifndef KT_STRLIST_H
#define KT_STRLIST_H

#include "common/util/base.h"

struct kt_strlist {
    char **items;
    size_t count, capacity;
};

/* Adds a copy of at most `length` bytes. Returns its index, or -1 when memory runs out. */
int kt_strlist_add(struct kt_strlist *list, const char *text, size_t length);
/* Adds what printf() would print, and returns its index or -1. */
int kt_strlist_format(struct kt_strlist *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool kt_strlist_contains(const struct kt_strlist *list, const char *text);
void kt_strlist_free(struct kt_strlist *list);

#endif
