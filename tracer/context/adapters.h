/* Loads the frameworks' adapters, which are the Python package in lib/ktrace/adapters, into the
 * application's interpreter. Python runs them on its main thread, as soon as that is between two
 * instructions, so no thread of ktrace's ever waits for the GIL. */
#ifndef KT_ADAPTERS_H
#define KT_ADAPTERS_H

/* Starts the reading of Python's stacks and, if that works, the adapters. Call it at most once. */
void kt_adapters_start(void);
/* Starts them again if they have asked for that. Allocations and waits call it. */
void kt_adapters_retry(void);

#endif
