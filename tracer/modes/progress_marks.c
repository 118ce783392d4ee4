#include "tracer/modes/progress_marks.h"

#include "tracer/capture/gate.h"
#include "tracer/core/clock.h"
#include "tracer/core/link.h"
#include "tracer/core/thread.h"
#include "tracer/registry/streams.h"

#define PERIOD (10 * KT_MILLISECOND)
#define IDLE_ANSWER (KT_MILLISECOND / 5) /* an idle GPU reaches a mark well within this */
#define CLOCK_ERROR KT_MILLISECOND       /* between two threads' times */

struct mark {
    const struct kt_context *context; /* whose event was recorded, or NULL */
    uint32_t context_id;
    uint64_t time;
};

/* The closed gate guards the first two, and the link's lock the last. */
static uint64_t due;
static struct mark awaited, reached;

int kt_progress_marks_prepare(struct kt_context *context, struct kt_error *err)
{
    CUevent event;
    if (KT_CU(err, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    context->mode_state = event;
    return 0;
}

/* Returns whether the awaited mark is reached within `limit`. */
static bool await_mark(uint64_t limit)
{
    if (kt_driver_await(awaited.context->mode_state, limit) != CUDA_SUCCESS)
        return false;
    kt_link_lock();
    reached = awaited;
    kt_link_unlock();
    return true;
}

KT_RARE static void take_turn(const struct kt_capture_session *session, bool follows_pause)
{
    const struct kt_context *context = session->context;
    /* An event of the whole context would ruin a stream capture, which another thread inside the
     * gate may be beginning. */
    if (!kt_cu.cuCtxRecordEvent || session->pushed_context || !kt_gate_drain(0) ||
        kt_any_stream_is_capturing() || (awaited.context == context && !await_mark(0)))
        return;
    awaited = (struct mark){ context, kt_this_thread()->call.row.context,
                             kt_quick_clock() - CLOCK_ERROR };
    if (kt_cu.cuCtxRecordEvent(context->handle, context->mode_state) != CUDA_SUCCESS)
        awaited.context = NULL;
    /* The work before a pause has no mark yet, and this launch may fault before the next turn. */
    else if (follows_pause)
        await_mark(IDLE_ANSWER);
}

void kt_progress_marks_advance(const struct kt_capture_session *session, uint64_t now)
{
    if (now < due)
        return;
    take_turn(session, now - due > PERIOD);
    due = now + PERIOD;
}

void kt_progress_marks_fill(struct kt_watch_row *row)
{
    row->finished_context = reached.context_id;
    row->finished_until = reached.time;
}
