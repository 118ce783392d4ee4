/* Follows NVTX ranges and marks, for the trace and for --nvtx. NVTX loads this library through
 * NVTX_INJECTION64_PATH, possibly before the driver does, so this module reads the options for
 * itself. */
#ifndef KT_NVTX_H
#define KT_NVTX_H

#include <stdbool.h>

/* Returns whether this thread has pushed the range that --nvtx names, or any thread has started it.
 */
bool kt_nvtx_inside(void);
/* Sets NVTX_INJECTION64_PATH, for the parts of the application that have not used NVTX yet. */
void kt_nvtx_offer(void);

#endif
