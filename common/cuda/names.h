/* Kernel names: demangles them, and gives the forms in which ktrace shows them. */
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
    char *label;                 /* blur<f32>; see name_label.h */
    bool typed;                  /* false for extern "C" kernels, whose names hold no types */
    KT_ARRAY(char *) parameters; /* "float const*", "int" */
};

/* Fails only when memory runs out. The caller ends `name` with kt_name_free() either way. */
int kt_name_parse(struct kt_name *name, const char *mangled);
void kt_name_free(struct kt_name *name);

#endif
