/* Prepares each context for captures as the application makes it. Allocating, pinning and loading a
 * module can wait for the GPU with no deadline, so they must not be left until a capture. A plain
 * trace only makes up for CUPTI's stream. The calls that destroy a context are hooked here too,
 * because the mode must hear of them first. */
#ifndef KT_PREPARE_H
#define KT_PREPARE_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_prepare_hooks;

#endif
