/* Takes out of a kernel's files what the kernel does not need. Preprocessor lines stay, and so does
 * every line's number, so that tools show the lines of the original. */
#ifndef KT_CUT_H
#define KT_CUT_H

#include "replay/source/unit.h"

struct kt_parse;

struct kt_source_cut {
    char **texts; /* for each of the unit's files; NULL for one that is copied as it is */
    size_t count;
    bool has_host_code; /* a function that the kernel's lambda or type is written in */
};

/* `linked` is for a kernel that other code will name, and so instantiate. End it with
 * kt_source_cut_free(), also after a failure. */
int kt_source_cut_make(struct kt_source_cut *cut, const struct kt_parse *parse,
                       const struct kt_origin *origin, const struct kt_unit *unit, bool linked,
                       struct kt_error *err);
void kt_source_cut_free(struct kt_source_cut *cut);

#endif
