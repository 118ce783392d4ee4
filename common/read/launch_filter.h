/* The --at, --step and --nvtx of the commands that read a trace. */
#ifndef KT_LAUNCH_FILTER_H
#define KT_LAUNCH_FILTER_H

#include "common/config/options.h"

/* Any text may be NULL. */
int kt_launch_filter_set(struct kt_options *filter, const char *at, const char *step,
                         const char *nvtx, struct kt_error *err);
bool kt_launch_filter_passes(const struct kt_options *filter, const struct kt_where *where);
/* Says why no launch passed. `has_stacks` tells whether any trace of the run has Python stacks. */
const char *kt_launch_filter_explain(const struct kt_options *filter, bool has_stacks);

#endif
