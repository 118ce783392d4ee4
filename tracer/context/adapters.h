/* Loads the frameworks' adapters, which are the Python package in lib/ktrace/adapters, into the
 * application's interpreter. Python runs them on its main thread, as soon as that is between two
 * instructions, so no thread of ktrace's ever waits for the GIL. */
#ifndef KT_ADAPTERS_H
#define KT_ADAPTERS_H

/* Call this once, if the process has a Python whose stacks are read. */
void kt_adapters_start(void);
/* Starts them again if they have asked for that. Allocations and waits call it. */
void kt_adapters_retry(void);

#endif
