/* Makes a row for each kernel launch, and hands the selected launches to the mode. This is the hot
 * path. For a kernel that it has seen before, it does not allocate, wait or call the driver. */
#ifndef KT_TRACE_LAUNCH_H
#define KT_TRACE_LAUNCH_H

#include "tracer/core/hooks.h"
#include "tracer/registry/launch.h"

extern const struct kt_hook_table kt_launch_hooks;

/* Numbers a launch and sends its row. Returns whether the launch goes to the mode. The caller holds
 * the link's lock. */
bool kt_launch_record(struct kt_api_call *call, struct kt_launch *launch);

#endif
