#include "tools/profile/holdings.h"

#include <stdlib.h>

#include "tools/profile/walk.h"

static bool release(struct kt_holdings *holdings, uint64_t address, struct kt_holding *released)
{
    struct kt_map_entry *entry = kt_map_find(&holdings->live, address, 0);
    if (!entry)
        return false;
    *released = *(struct kt_holding *)entry->pointer;
    holdings->bytes[released->account] -= released->bytes;
    free(entry->pointer);
    kt_map_remove(&holdings->live, entry);
    return true;
}

static struct kt_holding *hold(struct kt_holdings *holdings, const struct kt_event_row *event)
{
    struct kt_holding *holding = malloc(sizeof(*holding));
    /* The end of a context frees memory with no event. */
    release(holdings, event->address, &(struct kt_holding){ 0 });
    struct kt_map_entry *entry = holding ? kt_map_put(&holdings->live, event->address, 0) : NULL;
    if (!entry) {
        free(holding);
        return NULL;
    }
    uint32_t account = kt_is_host_memory(event->memory) ? KT_PINNED : event->call.device;
    *holding = (struct kt_holding){ event->address, event->bytes, account,
                                    event->memory,  event->stack, 0 };
    holdings->bytes[account] += event->bytes;
    holdings->peak[account] = kt_max(holdings->peak[account], holdings->bytes[account]);
    return entry->pointer = holding;
}

int kt_holdings_follow(struct kt_holdings *holdings, const struct kt_event_row *event,
                       struct kt_holding **changed)
{
    static struct kt_holding freed;
    *changed = NULL;
    /* Imported memory is another process's, and an array's size is not traced. */
    if (event->call.status || event->call.device >= KT_DEVICE_LIMIT ||
        event->memory == KT_MEMORY_IPC || event->memory == KT_MEMORY_EXTERNAL || !event->bytes)
        return 0;
    if (event->kind == KT_EVENT_ALLOC)
        return (*changed = hold(holdings, event)) ? 0 : -1;
    if (event->kind != KT_EVENT_FREE || !release(holdings, event->address, &freed))
        return 0;
    /* One call may unmap several neighbours. */
    struct kt_holding next;
    for (uint64_t done = freed.bytes;
         done < event->bytes && release(holdings, event->address + done, &next);)
        done += next.bytes;
    *changed = &freed;
    return 0;
}

void kt_holdings_clear(struct kt_holdings *holdings)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&holdings->live, e));)
        free(e->pointer);
    kt_map_clear(&holdings->live);
}
