/* Gives each launch the Python stack of its thread. A frame is sent to the recorder once, and a
 * launch then carries only the number of its innermost frame. */
#ifndef KT_PYTHON_STACKS_H
#define KT_PYTHON_STACKS_H

#include "tracer/core/hooks.h"

/* Sets kt_tracer.reads_python if the process has a Python, and says so if that cannot be read. */
void kt_python_stacks_start(void);
/* Sets the call's `python_frame` and `is_at_place`, after its row was begun. The caller holds no
 * lock. */
void kt_python_stacks_take(struct kt_api_call *call);
/* Only returns the frame, or 0, under the same rules. It is for calls that are no launch. */
uint32_t kt_python_stacks_frame(const struct kt_api_call *call);

#endif
