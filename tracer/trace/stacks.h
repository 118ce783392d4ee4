/* Records where the application made a slow call. Each distinct stack goes to the recorder once, as
 * addresses within files and the number of a Python frame. Function names are looked up only when
 * a trace is read. With --launch-sites a launch has a stack too, which the recorder names at once.
 */
#ifndef KT_STACKS_H
#define KT_STACKS_H

#include "tracer/core/hooks.h"
#include "tracer/registry/launch.h"

/* Loads the unwinder, which would otherwise happen inside one of the application's calls. */
void kt_stacks_start(void);
/* Returns the number of this thread's current stack, or 0 if it cannot be taken. The caller must
 * not hold the link's lock. */
uint32_t kt_stacks_take(const struct kt_api_call *call);
/* Sets the launch's origin and `is_at_place`, from Python's stack if the process has one and
 * otherwise from the native stack. It needs kt_tracer.locates_launches, and the caller holds no
 * lock. */
void kt_stacks_locate_launch(const struct kt_api_call *call, struct kt_launch *launch);

#endif
