/* The kernels that ktrace itself launches inside the application. They are launched from within one
 * of the application's calls, so CUPTI gives them that call's correlation id. A kernel that is
 * missing from this list would therefore lend its GPU times to the application's launch. */
#ifndef KT_OWN_KERNELS_H
#define KT_OWN_KERNELS_H

#include <stdbool.h>

/* The name of the kernel in watch/watch_kernel.cu. The scan kernel's is KT_SCAN_KERNEL. */
#define KT_WATCH_KERNEL "ktrace_probe"
/* The name of the kernel in modes/digest_kernel.cu. */
#define KT_DIGEST_KERNEL "ktrace_digest"
/* The name of the kernel in graphs/node_kernel.cu. */
#define KT_NODE_KERNEL "ktrace_node"

bool kt_is_own_kernel(const char *name);

#endif
