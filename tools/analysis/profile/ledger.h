/* Tracks the memory that a process has allocated, event by event. A zeroed ledger holds none. */
#ifndef KT_LEDGER_H
#define KT_LEDGER_H

#include "common/format/schema.h"
#include "common/util/map.h"

#define KT_DEVICE_LIMIT 64
#define KT_PINNED KT_DEVICE_LIMIT /* the account of page-locked memory, after those of devices */

struct kt_ledger_entry {
    uint64_t bytes;
    uint32_t account, memory, stack;
    uint32_t tag; /* for the caller's use */
};

struct kt_ledger {
    uint64_t bytes[KT_PINNED + 1], peak[KT_PINNED + 1];
    uint64_t device_bytes;        /* on all devices together */
    struct kt_map live;           /* address -> struct kt_ledger_entry */
    struct kt_ledger_entry freed; /* a copy of the entry that was freed last */
};

/* Whether an event is an allocation or a free of memory that counts as the process's. */
bool kt_ledger_counts(const struct kt_event_row *event);

/* Applies an event to the ledger. Sets *changed to the allocation that it made, to a copy of the
 * first one that it freed, or to NULL; the pointer is valid until the next call. Fails only when
 * memory runs out. */
int kt_ledger_follow(struct kt_ledger *ledger, const struct kt_event_row *event,
                     struct kt_ledger_entry **changed);
void kt_ledger_clear(struct kt_ledger *ledger);

#endif
