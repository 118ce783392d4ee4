/* Loads the frameworks' adapters, which are the Python package in lib/ktrace/adapters, into the
 * application's interpreter. Python runs them on its main thread, as soon as that is between two
 * instructions, so no thread of ktrace's ever waits for the GIL. */
#ifndef KT_ADAPTERS_H
#define KT_ADAPTERS_H

#include <stdbool.h>

/* Starts the reading of Python stacks and the adapters, if the process has a Python. With
 * `is_waiting`, most of that is put off until a block of <ktrace/control.h> begins. */
void kt_adapters_start(bool is_waiting);
/* Ends that wait, if there is one. */
void kt_adapters_wake(void);
/* Starts them again if they have asked for that. Allocations and waits call it. */
void kt_adapters_retry(void);

#endif
