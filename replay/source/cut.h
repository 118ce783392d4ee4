/* Cuts a kernel's source files down to what the kernel needs. Preprocessor lines are kept and
 * removed lines become blank, so debuggers and sanitizers show the original line numbers. */
#ifndef KT_CUT_H
#define KT_CUT_H

#include "replay/source/unit.h"

struct kt_parse;

struct kt_source_cut {
    char **texts; /* one for each file of the unit; NULL for a file that is copied whole */
    size_t count;
    size_t kept_count; /* of declarations that the cut files keep */
    /* A host function was kept, because it defines the kernel's lambda or type. */
    bool has_host_code;
};

/* Set `linked` if replay.cu will name the kernel and so instantiate it; explicit instantiations are
 * then dropped. `missed` holds names that a compiler missed in an earlier cut, whose declarations
 * are all kept. Call kt_source_cut_free() afterwards, even after a failure. */
int kt_source_cut_make(struct kt_source_cut *cut, const struct kt_parse *parse,
                       const struct kt_origin *origin, const struct kt_unit *unit, bool linked,
                       const struct kt_strlist *missed, struct kt_error *err);
void kt_source_cut_free(struct kt_source_cut *cut);

#endif
