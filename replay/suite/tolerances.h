/* Tolerances and launch shapes by kernel, from a file of lines such as `blur rtol=1e-5 as=f32`. */
#ifndef KT_TOLERANCES_H
#define KT_TOLERANCES_H

#include "common/read/views.h"
#include "common/util/strlist.h"
#include "replay/suite/shape_rule.h"

#define KT_TOLERANCES_FILE "tolerances.txt"

struct kt_tolerance {
    char *kernel; /* as for --kernel */
    size_t line;
    bool tolerant;
    double rtol, atol;
    enum kt_type type;           /* of memory that has no other; KT_U8 for none */
    struct kt_strlist views;     /* as for --as */
    bool sets_tolerance;         /* the line has more than a shape */
    char *shape[KT_SHAPE_PARTS]; /* each may be NULL */
};

struct kt_tolerances {
    struct kt_tolerance *items;
    size_t count, capacity;
};

/* End it with kt_tolerances_free(), also after a failure. */
int kt_tolerances_read(struct kt_tolerances *tolerances, const char *path, struct kt_error *err);
/* The first line that names the kernel, or NULL. */
const struct kt_tolerance *kt_tolerances_find(const struct kt_tolerances *tolerances,
                                              const struct kt_name *name);
void kt_tolerances_free(struct kt_tolerances *tolerances);

#endif
