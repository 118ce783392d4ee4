/* The place in the application from which a call was made. */
#ifndef KT_SITE_H
#define KT_SITE_H

#include "common/util/base.h"
#include "common/util/strlist.h"

#define KT_CALLER_LIMIT 3

/* Every string but `text` may be NULL. */
struct kt_site {
    char *text; /* the whole site as one readable line */
    char *function, *file, *module;
    char *through; /* the library function that was called there */
    int line;
    bool is_python;
    struct kt_strlist callers; /* the next few places up the stack, as readable lines */
};

#endif
