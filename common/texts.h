/* A list of strings that it owns. All zeros is the empty list. */
#ifndef KT_TEXTS_H
#define KT_TEXTS_H

#include "common/base.h"

struct kt_texts {
    char **items;
    size_t count, capacity;
};

/* Adds a copy of at most `length` bytes. Returns its index, or -1 when memory runs out. */
int kt_texts_add(struct kt_texts *texts, const char *text, size_t length);
void kt_texts_free(struct kt_texts *texts);

#endif
