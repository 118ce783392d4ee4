/* Where the application made a slow call. Each distinct stack goes to the recorder once, as
 * addresses in files; names are looked up only when a trace is read. */
#ifndef KT_STACKS_H
#define KT_STACKS_H

#include <stdint.h>

/* Loads the unwinder, which would otherwise happen inside one of the application's calls. */
void kt_stacks_start(void);
/* The number of this thread's stack, or 0. Not under the link's lock. */
uint32_t kt_stacks_take(void);

#endif
