/* The second half of `ktrace run --check`: checks each process's recording, once it has ended. */
#ifndef KT_CHECK_RUN_H
#define KT_CHECK_RUN_H

#include "common/config/options.h"

/* A failure is logged, and kept as that process's result. */
void kt_check_recordings(const char *run, const struct kt_options *options);

#endif
