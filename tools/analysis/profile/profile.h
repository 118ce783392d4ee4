/* Where a run's time and memory went, and what to do about it. All times are nanoseconds. */
#ifndef KT_PROFILE_H
#define KT_PROFILE_H

#include "common/read/run_view.h"
#include "tools/analysis/profile/figures.h"

/* End it with kt_profile_free(), also after a failure. */
int kt_profile_make(struct kt_profile *profile, const struct kt_run_view *run,
                    struct kt_error *err);
void kt_profile_free(struct kt_profile *profile);

#endif
