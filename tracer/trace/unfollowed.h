/* Decides about each call that the loaded CUPTI reports and that has no hook. Most need none. The
 * rest get one that says what ktrace misses, and that takes an unknown call for GPU work. */
#ifndef KT_UNFOLLOWED_H
#define KT_UNFOLLOWED_H

#include "tracer/core/hooks.h"

/* Returns NULL for a call that needs no hook. It keeps `name`. Only one thread may call it. */
const struct kt_hook *kt_unfollowed_hook(uint32_t id, const char *name);
/* Says so if a GPU here can do work that CUPTI does not report at all. It calls the driver. */
void kt_unfollowed_note_unreported(void);

#endif
