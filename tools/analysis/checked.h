/* What --check found in one process or one replay, less what is suppressed. */
#ifndef KT_CHECKED_H
#define KT_CHECKED_H

#include "tools/analysis/suppressions.h"

/* All zeros says that no check was asked for. */
struct kt_checked {
    bool is_wanted;
    struct kt_check_result result;
    size_t suppressed;
};

/* Reads the result in a process's folder. One that is missing or damaged is an incomplete one. End
 * it with kt_check_result_clear(). */
void kt_checked_read(struct kt_checked *checked, const char *folder,
                     const struct kt_suppressions *suppressions);
/* Returns the finding that best explains a run: a proven one, the gravest, the first. Or NULL. */
const struct kt_check_finding *kt_checked_worst(const struct kt_checked *checked);
/* Gives the launch that a finding is about, and the other one, if it has such. */
void kt_checked_launches(const struct kt_checked *checked, const struct kt_check_finding *finding,
                         const struct kt_check_side **launch, const struct kt_check_side **other);

#endif
