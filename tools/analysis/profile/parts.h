/* Adds up launches by the line of Python that made them, and by the NVTX ranges around them. */
#ifndef KT_PROFILE_PARTS_H
#define KT_PROFILE_PARTS_H

#include "tools/analysis/profile/figures.h"

/* A launch counts for the user's line, and once for each name among its ranges. Returns -1 when
 * memory runs out. */
int kt_parts_add(struct kt_profile *profile, const struct kt_where *where,
                 const struct kt_call *launch);
void kt_parts_sort(struct kt_part_times *parts);
void kt_parts_free(struct kt_part_times *parts);

#endif
