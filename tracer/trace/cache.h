/* Makes rows for calls that set the split between L1 cache and shared memory. Only a change gets a
 * row, because some libraries repeat a kernel's setting before each launch of it. */
#ifndef KT_CACHE_H
#define KT_CACHE_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_cache_hooks;

#endif
