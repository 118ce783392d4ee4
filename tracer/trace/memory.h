/* Follows the calls that allocate, map and free memory, to make their rows and to keep the registry
 * of allocations. An allocation counts from its call's exit and a free from its call's entry, so no
 * two live allocations ever overlap, whatever other threads do. */
#ifndef KT_MEMORY_H
#define KT_MEMORY_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_memory_hooks;

#endif
