/* The configurations of a search: every way to choose one value of each parameter. Each has a
 * number, in which the last parameter changes fastest. */
#ifndef KT_SPACE_H
#define KT_SPACE_H

#include "common/util/error.h"
#include "common/util/strlist.h"

#define KT_TUNABLE_LIMIT 32
#define KT_TUNABLE_VALUE_LIMIT 4096
#define KT_SPACE_LIMIT 1000000000000

struct kt_tunable {
    char *name;
    struct kt_strlist values;
    bool is_numeric; /* all its values are integers, and are sorted */
};

/* All zeros has no parameter. */
struct kt_space {
    struct kt_tunable items[KT_TUNABLE_LIMIT];
    size_t count;
};

/* Adds `NAME=16,32`, `NAME=1..8` or `NAME=32..256:32`. */
int kt_space_add(struct kt_space *space, const char *text, struct kt_error *err);
uint64_t kt_space_size(const struct kt_space *space);
/* Return the index of one parameter's value in a configuration, and that value. */
size_t kt_space_choice(const struct kt_space *space, uint64_t configuration, size_t parameter);
const char *kt_space_value(const struct kt_space *space, uint64_t configuration, size_t parameter);
/* Returns whether a text has a parameter's name as a whole word. NULL has none. */
bool kt_space_is_mentioned(const struct kt_space *space, size_t parameter, const char *text);
/* Returns a text with values in the place of the names, for the caller to free; or NULL. */
char *kt_space_substitute(const struct kt_space *space, uint64_t configuration, const char *text);
void kt_space_free(struct kt_space *space);

#endif
