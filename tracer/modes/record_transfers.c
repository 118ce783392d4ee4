#include "tracer/modes/record_transfers.h"

#include <stdlib.h>

#include "common/format/transfer.h"
#include "tracer/capture/shutdown.h"
#include "tracer/core/thread.h"
#include "tracer/modes/open_recording.h"
#include "tracer/registry/allocations.h"

struct kt_pending_transfer {
    struct kt_pending_transfer *earlier;
    struct kt_operation_row row;
    CUstream stream;
    uint64_t number;
    unsigned generation;
    bool is_pinned; /* its end in the host's memory */
    bool has_bytes; /* of the host's, which the recording needs when the call has ended */
};

enum side { PAGEABLE, PINNED, DEVICE };

static enum side side_of(const struct kt_context *context, uint64_t address)
{
    struct kt_allocation_list *list = &context->scanner->allocations;
    unsigned type = 0;
    kt_allocations_refresh(list);
    ptrdiff_t i = kt_allocations_find(list, address);
    if (i >= 0)
        return kt_memory_is_hosts(list->items[i].memory) && !list->items[i].is_alias ? PINNED
                                                                                     : DEVICE;
    if (kt_cu.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
        CUDA_SUCCESS)
        return PAGEABLE;
    return type == CU_MEMORYTYPE_HOST ? PINNED : DEVICE;
}

/* What the driver promises of a call's return. An upload from pageable memory may still be under
 * way then, and a copy within the GPU's memory or a memset of it never waits. */
static unsigned order_of(const struct kt_pending_transfer *t, enum side to)
{
    const struct kt_api_call *call = &kt_this_thread()->call;
    bool blocks = call->hook->flags & KT_HOOK_BLOCKS;
    unsigned order = t->is_pinned ? KT_ORDER_PINNED : 0;
    if (blocks ? to != DEVICE || t->is_pinned : to == PAGEABLE && !call->row.graph_node)
        return order | KT_ORDER_HOST_WAITS;
    return order | (blocks && t->row.kind == KT_OPERATION_UPLOAD ? KT_ORDER_HOST_WAITS_FIRST : 0);
}

/* Returns false for work that stays on the host. */
static bool classify(const struct kt_context *context, struct kt_pending_transfer *t)
{
    enum side to = side_of(context, t->row.transfer.address);
    if (t->row.kind == KT_OPERATION_MEMSET) {
        t->row.order = order_of(t, to);
        return to != PAGEABLE;
    }
    enum side from = side_of(context, t->row.transfer.source);
    if (from != DEVICE)
        t->row.kind = KT_OPERATION_UPLOAD;
    else if (to != DEVICE)
        t->row.kind = KT_OPERATION_DOWNLOAD;
    t->is_pinned = from == PINNED || to == PINNED;
    t->row.order = order_of(t, to);
    return from == DEVICE || to == DEVICE;
}

static bool is_valid(const struct kt_operation_row *row)
{
    const struct kt_transfer *t = &row->transfer;
    return kt_transfer_is_valid(t, kt_transfer_destination(t)) &&
           (row->kind == KT_OPERATION_MEMSET || kt_transfer_is_valid(t, kt_transfer_source(t)));
}

static int enter_context(struct kt_capture_session *session, struct kt_error *err)
{
    if (kt_capture_session_find_context(session, err) < 0)
        return -1;
    return kt_capture_session_push_context(session, err);
}

static const char *name_of(const struct kt_operation_row *row)
{
    return row->kind == KT_OPERATION_MEMSET ? "a memset" : "a copy";
}

/* A download to pinned memory is not worth a wait unless outputs are compared. */
static bool needs_bytes(struct kt_recording *recording, const struct kt_pending_transfer *t)
{
    if (t->row.kind != KT_OPERATION_DOWNLOAD)
        return t->row.kind == KT_OPERATION_UPLOAD;
    return !t->is_pinned || recording->wants_outputs ||
           !kt_recording_skip_download(recording, t->row.transfer.address);
}

/* Returns whether the transfer is now an operation of the recording. */
static bool add(struct kt_capture_session *session, struct kt_pending_transfer *t)
{
    struct kt_error err;
    if (!kt_record_is_open() && !kt_record_is_expected())
        return false;
    if (enter_context(session, &err) == 0) {
        kt_record_begin_expected(session->context);
        struct kt_recording *recording = kt_record_latest(&t->generation);
        if (!kt_record_takes(session) || !classify(session->context, t))
            return false;
        if (!is_valid(&t->row)) {
            kt_error_set(&err, KT_EXIT_UNAVAILABLE, "its rows overlap");
        } else if (kt_recording_add_transfer(recording, session, &t->row, &t->number, &err) == 0) {
            t->has_bytes = needs_bytes(recording, t);
            return true;
        }
    }
    kt_record_stop(name_of(&t->row), err.message);
    return false;
}

static struct kt_capture_session *open_session(const struct kt_launch *caller)
{
    struct kt_capture_session *session;
    if (!kt_shutdown_bars_captures() &&
        kt_capture_session_open(caller, &session, &(struct kt_error){ 0 }) == 0)
        return session;
    kt_record_miss_work();
    return NULL;
}

static void close_session(struct kt_capture_session *session)
{
    kt_capture_session_pop_context(session);
    kt_capture_session_close(session);
}

void kt_record_transfer(enum kt_operation_kind kind, const struct kt_transfer *transfer,
                        const struct kt_launch *caller, struct kt_pending_transfer **pending)
{
    if (!transfer->width || !transfer->height || !transfer->depth)
        return;
    struct kt_pending_transfer *t = malloc(sizeof(*t));
    if (!t) {
        kt_record_refuse("a copy or a memset", "out of memory");
        return;
    }
    *t = (struct kt_pending_transfer){ .earlier = *pending,
                                       .row = { .kind = kind, .transfer = *transfer },
                                       .stream = caller->config.hStream };
    struct kt_capture_session *session = open_session(caller);
    if (session && add(session, t))
        *pending = t;
    else
        free(t);
    if (session)
        close_session(session);
}

/* The driver reads and writes pinned memory only when the stream gets there. An upload's bytes are
 * there already, unless earlier work writes them. */
static bool needs_wait(const struct kt_recording *recording, const struct kt_pending_transfer *t)
{
    return t->is_pinned && (t->row.kind == KT_OPERATION_DOWNLOAD || kt_record_has_host_function() ||
                            kt_recording_may_write(recording, t->row.transfer.source));
}

static void add_host_bytes(struct kt_recording *recording, struct kt_capture_session *session,
                           const struct kt_pending_transfer *t)
{
    struct kt_error err;
    bool is_upload = t->row.kind == KT_OPERATION_UPLOAD;
    if (needs_wait(recording, t)) {
        kt_recording_note_wait("see the bytes of a copy between the host and the GPU");
        if (kt_capture_session_await_stream(session) != CUDA_SUCCESS) {
            kt_record_stop("a copy", "it had not ended after --wait");
            return;
        }
    }
    if (kt_recording_add_host_bytes(recording, session, &t->row, t->number,
                                    kt_record_is_open() && is_upload, &err) < 0)
        kt_record_stop("a copy", err.message);
}

static void add_result(struct kt_capture_session *session, const struct kt_pending_transfer *t,
                       CUresult result)
{
    unsigned generation;
    struct kt_recording *recording = kt_record_latest(&generation);
    if (generation != t->generation || enter_context(session, &(struct kt_error){ 0 }) < 0)
        return;
    if (result == CUDA_SUCCESS)
        add_host_bytes(recording, session, t);
    else
        kt_record_failure(t->number, result);
}

void kt_record_transfers_end(struct kt_pending_transfer *pending, CUresult result)
{
    for (struct kt_pending_transfer *t = pending, *earlier; t; t = earlier) {
        bool has_result = result != CUDA_SUCCESS || t->has_bytes;
        struct kt_capture_session *session =
            has_result ? open_session(&(struct kt_launch){ .config.hStream = t->stream }) : NULL;
        if (session) {
            add_result(session, t, result);
            close_session(session);
        }
        earlier = t->earlier;
        free(t);
    }
}
