#include "common/texts.h"

#include <stdlib.h>
#include <string.h>

int kt_texts_add(struct kt_texts *texts, const char *text, size_t length)
{
    char *copy = strndup(text, length), **slot = copy ? KT_PUSH(*texts) : NULL;
    if (!slot) {
        free(copy);
        return -1;
    }
    *slot = copy;
    return (int)texts->count - 1;
}

void kt_texts_free(struct kt_texts *texts)
{
    KT_EACH (text, *texts)
        free(*text);
    free(texts->items);
    *texts = (struct kt_texts){ 0 };
}
