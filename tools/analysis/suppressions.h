/* The file that names findings of --check which are known, and are not to be reported. Each line is
 * a kind and one or two patterns, which must match different sides of a finding. */
#ifndef KT_SUPPRESSIONS_H
#define KT_SUPPRESSIONS_H

#include "common/config/place.h"
#include "common/format/check.h"

/* In the working folder, unless another is named. */
#define KT_SUPPRESSIONS_FILE "ktrace.suppress"

/* All zeros suppresses nothing. */
struct kt_suppressions {
    KT_ARRAY(struct kt_suppression) rules;
    char *text;
};

/* `path` may be NULL. End the result with kt_suppressions_free(), also after a failure. */
int kt_suppressions_read(struct kt_suppressions *suppressions, const char *path,
                         struct kt_error *err);
/* Removes the findings that match, and returns how many there were. */
size_t kt_suppressions_apply(const struct kt_suppressions *suppressions,
                             struct kt_check_result *result);
void kt_suppressions_free(struct kt_suppressions *suppressions);

/* Returns a line that would suppress a finding. */
struct kt_suppression_text {
    char text[640];
};
struct kt_suppression_text kt_suppression_of(const struct kt_check_result *result,
                                             const struct kt_check_finding *finding);

#endif
