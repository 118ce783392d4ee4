/* Adds up launches by where they came from: their line of Python, module, operator and ranges. */
#ifndef KT_PROFILE_PARTS_H
#define KT_PROFILE_PARTS_H

#include "tools/analysis/profile/figures.h"

/* The functions that return an int fail only when memory runs out. */

/* A launch counts for the user's line, for its innermost operator, for its module and each one
 * around that, and once for each name among its ranges. */
int kt_parts_add(struct kt_profile *profile, const struct kt_where *where,
                 const struct kt_call *launch);
/* Groups the modules, and sorts every list. */
int kt_parts_finish(struct kt_profile *profile);
/* Returns whether a list had too many parts to hold them all. */
bool kt_parts_are_cut(const struct kt_profile *profile);
void kt_parts_free(struct kt_profile *profile);

#endif
