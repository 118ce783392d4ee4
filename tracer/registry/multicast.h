/* Tells the mappings of multicast objects from those of ordinary memory. Both are made by
 * cuMemMap(), but a plain load from a multicast address is undefined, so ktrace's kernels must
 * never read one. Any thread may call these functions. */
#ifndef KT_MULTICAST_H
#define KT_MULTICAST_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_multicast_hooks;

bool kt_multicast_has_handle(CUmemGenericAllocationHandle handle);

#endif
