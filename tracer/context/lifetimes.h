/* Tells the recorder when memory changes hands, for --check. Any thread may call these. */
#ifndef KT_LIFETIMES_H
#define KT_LIFETIMES_H

#include "common/format/records.h"

/* The row has its kind, address, size and memory. */
void kt_lifetimes_send(struct kt_lifetime_row row, struct kt_launch_origin origin);
/* Serves the adapters. It may be called under a lock of the framework's allocator. */
void kt_lifetimes_add_block(uint64_t address, uint64_t size, unsigned kind);

#endif
