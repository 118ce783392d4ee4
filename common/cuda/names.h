/* Kernel names: demangles them, and decides whether a name that a person typed refers to a
 * kernel. */
#ifndef KT_NAMES_H
#define KT_NAMES_H

#include "common/util/base.h"

/* Longer names are kept, but not demangled. */
#define KT_DEMANGLE_LIMIT 8192

struct kt_name {
    char *mangled;
    char *full;                  /* void img::blur<float>(float const*, int) */
    char *qualified;             /* img::blur<float> */
    char *bare;                  /* blur */
    bool typed;                  /* false for extern "C" kernels, whose names hold no types */
    KT_ARRAY(char *) parameters; /* "float const*", "int" */
};

/* Fails only when memory runs out. The caller ends `name` with kt_name_free() either way. */
int kt_name_parse(struct kt_name *name, const char *mangled);
void kt_name_free(struct kt_name *name);

/* `query` is the mangled name, or the whole function name. Namespaces, leading template arguments
 * and the parameter list are optional, and narrow the match. Spaces do not matter. */
bool kt_name_matches(const struct kt_name *name, const char *query);
/* Returns how far `query` is from the bare name, for suggestions. It is 0 when they differ only
 * in letter case. */
size_t kt_name_distance(const struct kt_name *name, const char *query);

#endif
