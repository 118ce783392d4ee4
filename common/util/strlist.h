/* A list of strings that it owns. All zeros is the empty list. */
#ifndef KT_STRLIST_H
#define KT_STRLIST_H

#include "common/util/base.h"

struct kt_texts {
    char **items;
    size_t count, capacity;
};

/* Adds a copy of at most `length` bytes. Returns its index, or -1 when memory runs out. */
int kt_texts_add(struct kt_texts *texts, const char *text, size_t length);
/* The same, for what printf() would print. */
int kt_texts_format(struct kt_texts *texts, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool kt_texts_have(const struct kt_texts *texts, const char *text);
void kt_texts_free(struct kt_texts *texts);

#endif
