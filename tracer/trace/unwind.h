/* Reads the calling thread's stack, as backtrace() does. A stack that was read before is
 * recognised by a few loads, where unwinding it would take tens of microseconds. */
#ifndef KT_UNWIND_H
#define KT_UNWIND_H

#include <stdbool.h>
#include <stddef.h>

#include "common/format/schema.h"

/* Loads the unwinder, and returns false if there is none. */
bool kt_unwind_start(void);

/* A fibre's stack is never unwound, because it may end in an address on which the unwinder would
 * fault. */
bool kt_unwind_is_on_own_stack(void);

/* Stores the return addresses, from the caller's outwards, and returns their number. That is 0 on a
 * fibre's stack. Only one thread may call this at a time. */
size_t kt_unwind(void *addresses[KT_STACK_DEPTH]);

#endif
