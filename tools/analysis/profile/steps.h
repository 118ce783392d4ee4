/* Adds up launches by their step, and finds how long the steps took. */
#ifndef KT_PROFILE_STEPS_H
#define KT_PROFILE_STEPS_H

#include "tools/analysis/profile/figures.h"

/* The functions that return an int fail only when memory runs out. */

/* Takes every launch of a process. One that is not `counted` only helps to place its step in time.
 * A step of 0 is none. */
int kt_steps_add(struct kt_step_times *steps, const char *process, uint32_t step,
                 const struct kt_call *launch, bool counted);
/* Ends a process, and drops its steps that have no counted launch. */
void kt_steps_end_process(struct kt_step_times *steps);
/* Finds the medians, after the last process. */
int kt_steps_finish(struct kt_step_times *steps);
void kt_steps_free(struct kt_step_times *steps);

#endif
