#include "tracer/trace/calls.h"

#include <stdio.h>
#include <unistd.h>

#include "common/util/system_calls.h"
#include "tracer/core/clock.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/modes/overlaps.h"
#include "tracer/registry/streams.h"
#include "tracer/trace/stacks.h"
#include "tracer/trace/unfollowed.h"

/* A call that takes this many nanoseconds has blocked. Queueing a copy is several times quicker. */
#define SLOW_CALL 20000

/* The calls whose names the recorder knows. The link's lock guards this. */
KT_HOT_DATA static _Alignas(64) bool announced[KT_CALL_LIMIT];

KT_RARE static void meet_thread(struct kt_thread *thread)
{
    thread->id = (uint32_t)kt_thread_id();
    if (!kt_tracer.calling_threads++)
        kt_unfollowed_note_unreported();
}

/* Under --no-context, the many waits of a framework get no stack. */
static bool wants_stack_at_entry(const struct kt_hook *hook)
{
    return KT_UNLIKELY(hook->flags & (KT_HOOK_BLOCKS | KT_HOOK_WAITS)) &&
           ((hook->flags & KT_HOOK_BLOCKS) || kt_tracer.reads_python);
}

void kt_call_begin_row(struct kt_api_call *call)
{
    struct kt_thread *thread = kt_this_thread();
    if (!thread->id)
        meet_thread(thread);
    call->row.thread = thread->id;
    call->row.call = call->hook->id;
    call->row.device = kt_streams_device(call->context, call->row.context);
    /* The stack is taken before the clock is read, so that unwinding is not counted as part of the
     * call, and overlaps the GPU work that the call is about to wait for. */
    if (wants_stack_at_entry(call->hook))
        call->stack = kt_stacks_take(call);
    call->row.call_start = kt_quick_clock();
}

bool kt_call_begin_work(struct kt_api_call *call, CUstream stream)
{
    kt_this_thread()->work_count++;
    if (KT_UNLIKELY(kt_any_stream_is_capturing()) && kt_stream_is_capturing(stream))
        return false;
    call->row.stream = kt_streams_id(call->context, stream);
    kt_call_begin_row(call);
    return true;
}

KT_RARE static void announce(const struct kt_hook *hook)
{
    struct kt_call_name name = { .call = hook->id };
    snprintf(name.name, sizeof(name.name), "%s", hook->name);
    announced[name.call] = kt_link_put(KT_RECORD_CALL_NAME, &name, sizeof(name));
}

void kt_call_announce(struct kt_api_call *call)
{
    call->awaits_return = !call->row.call_end;
    if (!announced[call->hook->id])
        announce(call->hook);
}

KT_RARE static void note_overlaps(const struct kt_api_call *call, const struct kt_event_row *event)
{
    kt_overlaps_add_event(event, call->hook->name);
}

void kt_call_put_event(struct kt_api_call *call, struct kt_event_row *event)
{
    kt_call_announce(call);
    event->call = call->row;
    event->stack = call->stack;
    event->after_launch = kt_link_last_launch_id();
    kt_link_put(KT_RECORD_EVENT, event, sizeof(*event));
    if (KT_UNLIKELY(kt_tracer.prepared))
        note_overlaps(call, event);
}

void kt_call_send_event(struct kt_api_call *call, struct kt_event_row *event)
{
    kt_link_lock();
    kt_call_put_event(call, event);
    kt_link_unlock();
}

void kt_call_send_event_at_exit(struct kt_api_call *call, struct kt_event_row *event)
{
    call->row.call_end = kt_quick_clock();
    call->row.status = (int32_t)call->result;
    kt_call_send_event(call, event);
}

KT_RARE static void send_site(const struct kt_api_call *call)
{
    struct kt_site_record site = { call->row.correlation, kt_stacks_take(call) };
    if (site.stack)
        kt_link_send(KT_RECORD_SITE, &site, sizeof(site));
}

void kt_call_send_return(struct kt_api_call *call)
{
    if (KT_UNLIKELY(!call->awaits_return))
        return;
    struct kt_return_record record = { kt_quick_clock(), call->row.correlation,
                                       (int32_t)call->result };
    kt_link_send(KT_RECORD_RETURN, &record, sizeof(record));
    call->awaits_return = false;
    if (KT_UNLIKELY(call->hook->flags & KT_HOOK_MAY_BLOCK) &&
        record.time - call->row.call_start >= SLOW_CALL)
        send_site(call);
}
