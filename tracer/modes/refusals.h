/* Warns of single launches that a mode could not handle. Each such warning names its launch, so
 * without a limit of their own they would crowd out every other warning. Any thread may call these
 * functions. */
#ifndef KT_REFUSALS_H
#define KT_REFUSALS_H

#include "tracer/registry/launch.h"

/* Counts one such warning, and returns whether it may still be printed. */
bool kt_refusals_may_warn(void);
/* Starts the count again. */
void kt_refusals_forget(void);
/* Warns that the launch was not `handled`, which is a word such as "captured". */
void kt_refusals_warn(const struct kt_launch *launch, const char *handled, const char *reason);

#endif
