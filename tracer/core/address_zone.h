/* Chooses addresses for ktrace's own large mappings, on the host and on the GPU, which share one
 * address space. The driver asks the kernel for the addresses of the application's allocations, so
 * a mapping that the kernel placed for ktrace would move them, or lie beside them. ktrace therefore
 * asks for addresses in a zone that the kernel and the driver do not choose by themselves. Any
 * thread may call these functions. */
#ifndef KT_ADDRESS_ZONE_H
#define KT_ADDRESS_ZONE_H

#include "common/util/base.h"

/* The driver reserves addresses in blocks of this size and alignment. */
#define KT_ADDRESS_BLOCK (32 * KT_MIB)

/* Returns an unused address in the zone, with room for `size` bytes. It is only a hint for mmap()
 * or cuMemAddressReserve(), since something else may be there. */
uint64_t kt_address_zone_take(uint64_t size);
/* Calls mmap() with such a hint, and keeps the mapping out of forked children. Returns NULL on
 * failure. */
void *kt_address_zone_map(uint64_t size, int protection, int flags, int fd);

#endif
