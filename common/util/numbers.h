/* The parsers of the numbers that people type: counts, sizes, times, shapes, tolerances and lists.
 * All of them allow spaces around the parts of a value and any letter case in a unit. The decimal
 * point is always '.', because they also run inside applications that have set a locale.
 *
 * The kt_parse_* functions take a whole text and leave their result unchanged on failure. Their
 * messages quote the text, and the caller adds the name of the option. */
#ifndef KT_NUMBERS_H
#define KT_NUMBERS_H

#include "common/util/base.h"
#include "common/util/error.h"

/* A whole number from 1. */
int kt_parse_count(const char *text, uint64_t *value, struct kt_error *err);
/* 64M or 1.5 GiB. Every unit is a power of 1024. */
int kt_parse_size(const char *text, uint64_t *bytes, struct kt_error *err);
/* 10, 0.5, 200ms or 2min, and above zero. */
int kt_parse_seconds(const char *text, uint64_t *nanoseconds, struct kt_error *err);
/* 256, 16x16 or 8,8,4. Dimensions that are left out are 1. */
int kt_parse_shape(const char *text, uint32_t shape[3], struct kt_error *err);
/* 0.001, 1e-3 or 0.1%. */
int kt_parse_tolerance(const char *text, double *value, struct kt_error *err);

#define KT_LIST_LIMIT 1024 /* items in a list such as 3,7,10-20 */

struct kt_list {
    size_t count; /* 0 when the option was not given */
    struct {
        uint64_t first, last;
    } ranges[KT_LIST_LIMIT];
};

/* 3,7,10-20 or all. `lowest` is 1 for launches and 0 for ranks. */
int kt_parse_list(const char *text, uint64_t lowest, struct kt_list *list, struct kt_error *err);
bool kt_list_has(const struct kt_list *list, uint64_t value);
/* Returns the greatest item, which is UINT64_MAX for "all" and 0 for an empty list. */
uint64_t kt_list_last(const struct kt_list *list);

/* The pieces that those parsers are made of, for other grammars. A kt_take_* function moves `*text`
 * past what it reads, and returns false if that is not next. */
const char *kt_skip_spaces(const char *text);
/* Returns the length of the text without the spaces at its end. */
size_t kt_trimmed_length(const char *text);
/* Returns whether the text is this word, apart from letter case and surrounding spaces. */
bool kt_is_word(const char *text, const char *word);
/* Takes decimal digits and nothing else. A number beyond 64 bits is a failure. */
bool kt_take_digits(const char **text, uint64_t *value);
/* Takes decimal digits and the spaces around them. */
bool kt_take_integer(const char **text, uint64_t *value);
/* Takes any spaces, and then one of the characters in `marks`. */
bool kt_take_mark(const char **text, const char *marks);

#endif
