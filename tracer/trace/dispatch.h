/* Receives CUPTI's callbacks and runs the hooks. The callback keeps errno unchanged. In a prepared
 * process it also disables thread cancellation for the length of a call, and passes gated calls
 * through the gate. */
#ifndef KT_DISPATCH_H
#define KT_DISPATCH_H

#include "tracer/core/hooks.h"

/* Subscribes to CUPTI, and enables the hooks of the tables and the resource callbacks. */
int kt_dispatch_install(const struct kt_hook_table *const *tables, size_t count,
                        struct kt_error *err);
/* Unsubscribes, so that another tool can have CUPTI. A call in progress gets no exit hook. */
void kt_dispatch_remove(void);

#endif
