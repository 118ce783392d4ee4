/* Follows cuGraphLaunch(). It makes a row for each node that does work, and has the graph run node
 * by node if any of its kernels is selected. */
#ifndef KT_LAUNCHES_H
#define KT_LAUNCHES_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_graph_launch_hooks;

#endif
