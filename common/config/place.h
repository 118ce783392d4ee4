/* The PLACE of --at: a source file and perhaps some of its lines, a module, or an operator. */
#ifndef KT_PLACE_H
#define KT_PLACE_H

#include <limits.h>

#include "common/format/where.h"
#include "common/util/numbers.h"

struct kt_place {
    char text[PATH_MAX];  /* as it was given; empty when it was not */
    char file[PATH_MAX];  /* a shell pattern for a path, or for its end after a slash */
    struct kt_list lines; /* empty for all */
    /* Without a file, `text` is a shell pattern for a module or an operator. */
};

/* Takes FILE:LINES, a FILE that ends in .py, .cu or the like, or any other name. */
int kt_place_parse(const char *text, struct kt_place *place, struct kt_error *err);
/* Returns whether the place is in a file of C, C++ or CUDA. */
bool kt_place_is_native(const struct kt_place *place);
bool kt_place_has_line(const struct kt_place *place, const char *file, uint32_t line);
/* A scope is at a place if its module or one around that is, or any of its operators, or any line
 * that its kernel was compiled from. */
bool kt_place_has_scope(const struct kt_place *place, const struct kt_scope *scope);
/* A launch is at a place if its scope is, or any frame of its stack. */
bool kt_place_has_launch(const struct kt_place *place, const struct kt_where *where);

#endif
