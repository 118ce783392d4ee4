/* Follows the calls that instantiate, change and destroy executable graphs, to keep their copies up
 * to date. */
#ifndef KT_CHANGES_H
#define KT_CHANGES_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_graph_change_hooks;

#endif
