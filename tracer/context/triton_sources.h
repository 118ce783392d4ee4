/* The sources of the cubins that Triton has compiled, as the adapters describe them before each is
 * loaded. Any thread may call these functions. */
#ifndef KT_TRITON_SOURCES_H
#define KT_TRITON_SOURCES_H

#include "common/cuda/cubin.h"
#include "common/format/triton_source.h"

void kt_triton_sources_add(const void *cubin, size_t size, const char *text);
/* The result lasts as long as the process. Its size is 0 if the cubin is not Triton's. */
struct kt_triton_source kt_triton_sources_find(const void *cubin, size_t size,
                                               const struct kt_cubin *symbols);

#endif
