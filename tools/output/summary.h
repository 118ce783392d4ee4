/* Prints a profile as text or as JSON, for `ktrace summary`. */
#ifndef KT_SUMMARY_H
#define KT_SUMMARY_H

#include "tools/analysis/profile/profile.h"
#include "tools/output/json.h"

/* Prints only the top of each list unless `all` is set. */
void kt_profile_print(const struct kt_profile *profile, bool all);
void kt_profile_json(const struct kt_profile *profile, struct kt_json *json);

#endif
