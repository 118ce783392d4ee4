/* Builds a run's profile in one pass over its traces: where the time and the memory went, and
 * advice. */
#ifndef KT_PROFILE_H
#define KT_PROFILE_H

#include "common/read/launch_filter.h"
#include "common/read/run_view.h"
#include "tools/analysis/profile/figures.h"

/* The launches are counted only if they pass the filter's --at, --step and --nvtx. Call
 * kt_profile_free() afterwards, even after a failure. */
int kt_profile_make(struct kt_profile *profile, const struct kt_run_view *run,
                    const struct kt_options *filter, struct kt_error *err);
void kt_profile_free(struct kt_profile *profile);

#endif
