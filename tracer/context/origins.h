/* Works out where a launch comes from: its Python stack and its scope. A scope is sent to
 * the recorder once, and a launch then carries only its number. The caller holds no lock. */
#ifndef KT_ORIGINS_H
#define KT_ORIGINS_H

#include "tracer/registry/launch.h"

/* Says that an adapter reports backward passes, so that launches get scopes from now on. */
void kt_origins_follow_passes(void);
/* Returns the number of a module's path, from 1, or 0 if there is no room for it. */
uint32_t kt_origins_number_module(const char *path);

/* Sets the launch's frame, its scope and `is_at_place` from the calling thread. */
void kt_origins_take(struct kt_launch *launch);
/* Returns the innermost Python frame that a call other than a launch is attributed to, or 0. */
uint32_t kt_origins_frame(void);

#endif
