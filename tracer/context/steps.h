/* Counts the program's steps. A step begins at each call of the model, unless the program marks its
 * steps itself. One that begins while a CUDA graph is being recorded does not count then, but
 * begins again at each launch of that graph. Any thread may call these functions. */
#ifndef KT_STEPS_H
#define KT_STEPS_H

#include "common/util/base.h"

/* Returns the current step, from 1, or 0 before the first. */
uint32_t kt_steps_current(void);
/* Begins a step that the program has marked. From then on, calls of the model begin none. */
void kt_steps_mark(void);
/* With `restart`, the count begins again at 1. */
void kt_steps_call_model(bool restart);

/* Returns true, once, if a step has begun in the graph that is being recorded. */
bool kt_steps_take_recorded(void);
/* Begins such a step, as its graph is launched. */
void kt_steps_replay(void);

#endif
