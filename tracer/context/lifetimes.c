#include "tracer/context/lifetimes.h"

#include <errno.h>

#include "tracer/context/adapter_api.h"
#include "tracer/context/origins.h"
#include "tracer/context/steps.h"
#include "tracer/core/clock.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

_Static_assert((int)KT_BLOCK_MADE == KT_LIFETIME_BLOCK &&
                   (int)KT_BLOCK_FREED == KT_LIFETIME_BLOCK_FREE &&
                   (int)KT_BLOCK_MADE_FOR_GRAPH == KT_LIFETIME_GRAPH_BLOCK,
               "an adapter's change is a row's kind");

void kt_lifetimes_send(struct kt_lifetime_row row, struct kt_launch_origin origin)
{
    struct kt_lifetime_record record = { row,
                                         { .origin = origin, .thread = kt_this_thread()->id } };
    record.row.time = kt_quick_clock();
    record.where.origin.step = kt_steps_current();
    kt_link_send(KT_RECORD_LIFETIME, &record, sizeof(record));
}

void kt_lifetimes_add_block(uint64_t address, uint64_t size, unsigned kind)
{
    int saved_errno = errno;
    bool is_new = kind != KT_BLOCK_MADE_EARLIER;
    struct kt_lifetime_row row = { .address = address,
                                   .size = size,
                                   .kind = is_new ? kind : KT_LIFETIME_BLOCK,
                                   .may_be_written = !is_new };
    if (kt_tracer.active && size)
        kt_lifetimes_send(row,
                          (struct kt_launch_origin){ .frame = is_new ? kt_origins_frame() : 0 });
    errno = saved_errno;
}
