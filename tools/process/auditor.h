/* Decides whether `ktrace run` gives the application libktrace-nvrtc.so, which keeps the source of
 * kernels that NVRTC compiles. That library is an auditor of the dynamic loader (LD_AUDIT). */
#ifndef KT_AUDITOR_H
#define KT_AUDITOR_H

#include "common/config/options.h"

/* Adds the auditor to this process's environment, if it is wanted for `program`. */
int kt_auditor_add(const struct kt_options *options, const char *program, struct kt_error *err);
/* Says how to run without the auditor, if it was added and may explain how the application ended.
 */
void kt_auditor_explain(int wait_status);

#endif
