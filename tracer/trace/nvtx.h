/* NVTX's ranges, for the trace and for --nvtx. NVTX loads this library by itself, through
 * NVTX_INJECTION64_PATH, possibly before the driver does. */
#ifndef KT_NVTX_H
#define KT_NVTX_H

#include <stdbool.h>

/* Whether this thread has pushed the range, or any thread has started it. */
bool kt_nvtx_inside(void);
/* Names this library to NVTX, for the parts of the application that have not used it yet. */
void kt_nvtx_offer(void);

#endif
