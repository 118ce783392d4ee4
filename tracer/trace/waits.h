/* Makes rows for synchronising calls, and for stream work that is not a launch or a transfer:
 * waits, host functions and memory operations. */
#ifndef KT_WAITS_H
#define KT_WAITS_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_wait_hooks;

#endif
