/* Reads the table of a fatbin, which holds one piece of code for several kinds of GPU. It may come
 * from a stranger's file, so every size is checked. */
#ifndef KT_FATBIN_H
#define KT_FATBIN_H

#include "common/util/base.h"

/* Returns the size of the fatbin that starts at `bytes`, or 0 if none lies within `room`. */
size_t kt_fatbin_size(const void *bytes, size_t room);
/* Returns the newest cubin that runs on a GPU of that compute capability, or NULL. The cubin may be
 * compressed. kt_fatbin_size() must have accepted the fatbin. */
const void *kt_fatbin_find_cubin(const void *fatbin, uint32_t capability, size_t *size);

#endif
