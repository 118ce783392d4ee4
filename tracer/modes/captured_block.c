#include "tracer/modes/captured_block.h"

#include "tracer/capture/gate.h"
#include "tracer/core/link.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/refusals.h"
#include "tracer/modes/selected.h"

static const struct kt_block_record no_block;

/* The selection changes under the same lock as the record is sent, so the launches that are
 * selected for a block are exactly those whose rows are in its trace. */
static int switch_to(const struct kt_block_record *request, struct kt_error *err)
{
    static unsigned requests;
    kt_link_lock();
    kt_selected_set_block(request != &no_block);
    bool sent = kt_link_put(KT_RECORD_BLOCK, request, sizeof(*request));
    kt_link_unlock();
    return sent ? kt_link_await_block(++requests, err)
                : kt_fail_unavailable(err, "the recorder does not respond");
}

int kt_captured_block_begin(const struct kt_block_record *request, bool is_recorded,
                            struct kt_error *err)
{
    kt_gate_enter();
    if (!kt_gate_close()) {
        kt_gate_leave();
        return kt_fail_unavailable(
            err, "the launch of an earlier capture had not returned after --wait");
    }
    kt_warnings_forget();
    kt_refusals_forget();
    int status = switch_to(request, err);
    if (status < 0)
        switch_to(&no_block, &(struct kt_error){ 0 });
    else if (is_recorded)
        kt_modes_begin_recorded_block();
    kt_gate_open();
    kt_gate_leave();
    return status;
}

/* If the gate cannot be closed, another thread's captured launch is stuck in the driver. Its
 * capture has been published with its inputs, and gets no outputs in any case. */
int kt_captured_block_end(struct kt_error *err)
{
    kt_gate_enter();
    bool closed = kt_gate_close();
    if (closed)
        kt_modes_end_recorded_block();
    int status = switch_to(&no_block, err);
    if (closed)
        kt_gate_open();
    kt_gate_leave();
    return status;
}
