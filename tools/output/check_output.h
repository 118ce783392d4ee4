/* Writes what --check found, for `why` and for `replay --check`. */
#ifndef KT_CHECK_OUTPUT_H
#define KT_CHECK_OUTPUT_H

#include "tools/analysis/checked.h"
#include "tools/output/json.h"

/* Prints what was checked, at most `limit` findings, and what is unchecked. */
void kt_check_print(const struct kt_checked *checked, const char *indent, uint64_t limit);
/* Prints a sentence that says what was looked for and not found. */
void kt_check_print_all_clear(const struct kt_checked *checked);

/* Adds all of a finding's keys but `launch` and `other_launch` to an open object. */
void kt_check_finding_json(struct kt_json *json, const struct kt_checked *checked,
                           const struct kt_check_finding *finding);
/* Adds a launch as a side knows it. `side` may be NULL. */
void kt_check_launch_json(struct kt_json *json, const char *key, const struct kt_check_side *side);
/* Adds the key `check`. */
void kt_check_json(struct kt_json *json, const struct kt_checked *checked);

#endif
