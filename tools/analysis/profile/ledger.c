#include "tools/analysis/profile/ledger.h"

#include <stdlib.h>

#include "tools/analysis/profile/walk.h"

static bool release(struct kt_ledger *ledger, uint64_t address, struct kt_ledger_entry *released)
{
    struct kt_map_entry *entry = kt_map_find(&ledger->live, address, 0);
    if (!entry)
        return false;
    *released = *(struct kt_ledger_entry *)entry->pointer;
    ledger->bytes[released->account] -= released->bytes;
    ledger->device_bytes -= released->account == KT_PINNED ? 0 : released->bytes;
    free(entry->pointer);
    kt_map_remove(&ledger->live, entry);
    return true;
}

static struct kt_ledger_entry *add_allocation(struct kt_ledger *ledger,
                                              const struct kt_event_row *event)
{
    struct kt_ledger_entry *allocation = malloc(sizeof(*allocation));
    /* Destroying a context frees its memory with no event, so this address may still have an
     * entry. */
    release(ledger, event->address, &(struct kt_ledger_entry){ 0 });
    struct kt_map_entry *entry = allocation ? kt_map_put(&ledger->live, event->address, 0) : NULL;
    if (!entry) {
        free(allocation);
        return NULL;
    }
    uint32_t account = kt_is_host_memory(event->memory) ? KT_PINNED : event->call.device;
    *allocation = (struct kt_ledger_entry){ event->bytes, account, event->memory, event->stack, 0 };
    ledger->bytes[account] += event->bytes;
    ledger->device_bytes += account == KT_PINNED ? 0 : event->bytes;
    ledger->peak[account] = kt_max(ledger->peak[account], ledger->bytes[account]);
    return entry->pointer = allocation;
}

/* Imported memory does not count because it is another process's, and CUDA arrays do not because
 * their sizes are not traced. */
bool kt_ledger_counts(const struct kt_event_row *event)
{
    return (event->kind == KT_EVENT_ALLOC || event->kind == KT_EVENT_FREE) && event->bytes &&
           !event->call.status && event->call.device < KT_DEVICE_LIMIT &&
           event->memory != KT_MEMORY_IPC && event->memory != KT_MEMORY_EXTERNAL;
}

int kt_ledger_follow(struct kt_ledger *ledger, const struct kt_event_row *event,
                     struct kt_ledger_entry **changed)
{
    *changed = NULL;
    if (!kt_ledger_counts(event))
        return 0;
    if (event->kind == KT_EVENT_ALLOC)
        return (*changed = add_allocation(ledger, event)) ? 0 : -1;
    if (!release(ledger, event->address, &ledger->freed))
        return 0;
    /* One call may unmap several neighbours. */
    struct kt_ledger_entry next;
    for (uint64_t done = ledger->freed.bytes;
         done < event->bytes && release(ledger, event->address + done, &next);)
        done += next.bytes;
    *changed = &ledger->freed;
    return 0;
}

void kt_ledger_clear(struct kt_ledger *ledger)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&ledger->live, e));)
        free(e->pointer);
    kt_map_clear(&ledger->live);
    *ledger = (struct kt_ledger){ 0 };
}
