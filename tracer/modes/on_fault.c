#include "tracer/modes/on_fault.h"

#include "tracer/capture/budget.h"
#include "tracer/capture/chunk_files.h"
#include "tracer/core/link.h"
#include "tracer/registry/allocations.h"

#define LEAST_SIZE (256 * KT_MIB)

static uint64_t live_memory(void)
{
    static struct kt_allocation_list allocations;
    static uint64_t live, version;
    kt_allocations_refresh(&allocations);
    if (allocations.version != version) {
        version = allocations.version;
        live = 0;
        KT_EACH (allocation, allocations)
            live += allocation->size;
    }
    return live;
}

static int save(struct kt_capture_session *session, const struct kt_launch *launch,
                struct kt_error *err)
{
    return kt_capture_session_save_inputs(session, launch, err) < 0 || !session->has_inputs ? -1
                                                                                            : 0;
}

int kt_snapshot_take(struct kt_capture_session *session, const struct kt_launch *launch,
                     struct kt_error *err)
{
    /* What is still current fits in the live memory, but its files also hold what is past. */
    uint64_t enough = kt_max(2 * live_memory(), LEAST_SIZE);
    /* Whatever --budget allows, new files need room while old ones are being removed. */
    enough = kt_min(enough, kt_link_channel()->free_at_start / 2);
    if (kt_budget_used() >= enough + enough / 8)
        kt_chunk_files_forget(enough);
    kt_chunk_files_share(kt_min(enough, kt_budget_left()));
    int status = save(session, launch, err);
    if (status == 0 || !kt_budget_is_spent())
        return status;
    /* It may still fit alone, in files with no room to spare. */
    kt_chunk_files_forget(0);
    kt_chunk_files_share(0);
    kt_capture_clear(&session->capture);
    return save(session, launch, err);
}
