#include "tracer/capture/capture_session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/capture/budget.h"
#include "tracer/capture/buffer_digests.h"
#include "tracer/capture/describe.h"
#include "tracer/capture/gate.h"
#include "tracer/capture/reach.h"
#include "tracer/capture/staging.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/registry/streams.h"

/* Once other streams have outlasted a deadline, they probably hold a kernel that never ends, so
 * later captures wait only this long for them. */
#define SHORT_WAIT (50 * KT_MILLISECOND)

static void copy_launch(struct kt_capture_session *session, const struct kt_launch *launch)
{
    CUlaunchConfig *config = &session->launch.config;
    session->launch = *launch;
    kt_launch_tensors_hold(launch->tensors);
    config->numAttrs =
        config->attrs ? (unsigned)kt_min(config->numAttrs, KT_SESSION_ATTRIBUTES) : 0;
    config->attrs = session->attributes;
    for (unsigned i = 0; i < config->numAttrs; i++)
        session->attributes[i] = launch->config.attrs[i];
}

/* A watching mode opens a session for every launch, so the tables keep their memory. */
static void empty_capture(struct kt_capture *capture)
{
    kt_strlist_free(&capture->names);
    for (size_t i = 0; i < kt_section_count; i++)
        memset((char *)capture + kt_sections[i].offset + offsetof(struct kt_any_array, count), 0,
               sizeof(size_t));
    capture->info = (struct kt_capture_info){ 0 };
    capture->awaits_tensors = false;
}

int kt_capture_session_open(const struct kt_launch *launch, struct kt_capture_session **out,
                            struct kt_error *err)
{
    static struct kt_capture_session only; /* the closed gate guards it */
    struct kt_capture_session *session = &only;
    if (!kt_gate_close())
        return kt_fail_unavailable(
            err, "the launch of an earlier capture had not returned after --wait");
    kt_modules_pin();
    session->thread_capture_mode = kt_stream_capture_relax_mode();
    copy_launch(session, launch);
    *out = session;
    return 0;
}

void kt_capture_session_close(struct kt_capture_session *session)
{
    empty_capture(&session->capture);
    kt_launch_tensors_release(session->launch.tensors);
    kt_stream_capture_restore_mode(session->thread_capture_mode);
    free(session->shadow.items);
    free(session->arrays.items);
    memset(session, 0, offsetof(struct kt_capture_session, capture));
    kt_modules_unpin();
    kt_gate_open();
}

int kt_capture_session_find_context(struct kt_capture_session *session, struct kt_error *err)
{
    CUstream stream = session->launch.config.hStream;
    CUcontext handle = NULL;
    if (!kt_staging_ready())
        return kt_fail_unavailable(err, "the recorder does not respond");
    kt_cu.cuCtxGetCurrent(&handle);
    struct kt_context *current = kt_contexts_find(handle);
    /* Each call of the driver counts when every launch has a session. */
    if (current && current->ready && kt_stream_is_default(stream)) {
        session->context = current;
        session->has_current_context = true;
        return 0;
    }
    if (kt_driver_check(kt_contexts_of_stream(stream, &handle), "finding its context", err) < 0)
        return -1;
    if (!(session->context = kt_contexts_find(handle)))
        return kt_fail_unavailable(err, "it runs in a context that ktrace did not see being made, "
                                        "or in a green context before CUDA 12.5");
    if (!session->context->ready)
        return kt_fail_unavailable(err, "its context is not prepared: %s",
                                   session->context->failure.message);
    session->has_current_context = session->context == current;
    return 0;
}

int kt_capture_session_push_context(struct kt_capture_session *session, struct kt_error *err)
{
    /* A green context stays current, because the default stream would otherwise mean another. */
    if (session->has_current_context || kt_contexts_current() == session->context->handle)
        return 0;
    if (KT_CU(err, cuCtxPushCurrent, session->context->handle) < 0)
        return -1;
    session->pushed_context = true;
    return 0;
}

void kt_capture_session_pop_context(struct kt_capture_session *session)
{
    CUcontext popped;
    if (session->pushed_context)
        kt_cu.cuCtxPopCurrent(&popped);
    session->pushed_context = false;
}

int kt_capture_session_describe(struct kt_capture_session *session, struct kt_error *err)
{
    session->module = kt_modules_of_function(session->launch.handle);
    if (kt_scanner_claim(session->context->scanner, err) < 0 ||
        kt_describe_kernel(&session->capture, session->launch.kernel, err) < 0 ||
        kt_describe_launch(&session->capture, session->context, &session->launch,
                           &(struct kt_attributes_version){ 0 }, err) < 0)
        return -1;
    return kt_describe_cubin(&session->capture, session->context, session->module, err);
}

/* This polls an event. A synchronising call would have no deadline, and would invalidate a stream
 * capture on another thread. */
KT_APART CUresult kt_capture_session_await_stream(const struct kt_capture_session *session)
{
    CUevent event = session->context->wait_event;
    CUresult result = kt_cu.cuEventRecord(event, session->launch.config.hStream);
    return result == CUDA_SUCCESS ? kt_driver_await(event, kt_tracer.options.wait) : result;
}

/* Waits for every context, because a peer's copies and kernels can write to this context's memory.
 * Returns why some work may be unfinished, or NULL. */
static const char *await_contexts(uint64_t limit)
{
    uint64_t deadline = kt_steady_clock() + limit;
    const struct kt_context *context;
    for (size_t i = 0; (context = kt_contexts_at(i)); i++) {
        /* An event of a primary context also covers its green contexts. */
        if (!context->handle || context->is_green)
            continue;
        if (!kt_cu.cuCtxRecordEvent || !context->wait_event ||
            kt_cu.cuCtxRecordEvent(context->handle, context->wait_event) != CUDA_SUCCESS)
            return "other streams could not be waited for with a deadline";
        if (kt_driver_await(context->wait_event, deadline - kt_min(kt_steady_clock(), deadline)) !=
            CUDA_SUCCESS)
            return "other streams were still working after --wait";
    }
    return NULL;
}

void kt_capture_session_await_others(struct kt_capture_session *session)
{
    struct kt_context *context = session->context;
    uint64_t limit =
        kt_min(kt_tracer.options.wait, context->others_timed_out ? SHORT_WAIT : UINT64_MAX);
    const char *unfinished = NULL;
    if (!kt_gate_drain(limit))
        unfinished = "another thread was still inside a CUDA call after --wait";
    else if (!kt_streams_several())
        return;
    else if (kt_any_stream_is_capturing())
        unfinished = "other streams could not be waited for while a graph was being recorded";
    else
        unfinished = await_contexts(limit);
    context->others_timed_out = unfinished != NULL;
    if (unfinished)
        kt_capture_add_gap(&session->capture, KT_GAP_OVERLAP, "%s", unfinished);
}

CUresult kt_capture_session_await_context(const struct kt_capture_session *session)
{
    const struct kt_context *context = session->context;
    if (!kt_cu.cuCtxRecordEvent || kt_any_stream_is_capturing())
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!kt_gate_drain(kt_tracer.options.wait))
        return CUDA_ERROR_NOT_READY;
    if (kt_any_stream_is_capturing()) /* a thread that was inside the gate has begun to */
        return CUDA_ERROR_NOT_SUPPORTED;
    CUresult result = kt_cu.cuCtxRecordEvent(context->handle, context->wait_event);
    return result == CUDA_SUCCESS ? kt_driver_await(context->wait_event, kt_tracer.options.wait)
                                  : result;
}

static int store_buffers(struct kt_capture_session *session, enum kt_phase phase,
                         struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    struct kt_source *sources = calloc(capture->buffers.count, sizeof(*sources));
    size_t count = 0;
    if (!sources)
        return kt_no_memory(err);
    KT_EACH (buffer, capture->buffers) {
        if (buffer->memory == KT_MEMORY_ARRAY)
            continue;
        if (phase == KT_BEFORE)
            sources[count++] = (struct kt_source){ .address = buffer->address,
                                                   .shadow = &session->shadow,
                                                   .size = buffer->size,
                                                   .first_digest = buffer->before };
        else if (buffer->after != buffer->before)
            sources[count++] = (struct kt_source){ .address = buffer->address,
                                                   .size = buffer->size,
                                                   .first_digest = buffer->after };
    }
    int status = kt_staging_store(session->context->scanner, capture, sources, count, err);
    free(sources);
    return status;
}

int kt_capture_session_store(struct kt_capture_session *session, enum kt_phase phase,
                             struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    if (capture->buffers.count && store_buffers(session, phase, err) < 0)
        return -1;
    return kt_saved_textures_store(session->context->scanner, capture, &session->arrays, phase,
                                   err);
}

KT_APART int kt_capture_session_await_earlier(struct kt_capture_session *session,
                                              struct kt_error *err)
{
    CUresult result = kt_capture_session_await_stream(session);
    if (result == CUDA_ERROR_NOT_READY)
        return kt_fail_unavailable(err,
                                   "earlier work on its stream was still running after --wait");
    if (result == CUDA_SUCCESS) {
        kt_capture_session_await_others(session);
        /* The wait for other streams also ends when one of them faults. */
        if (session->context->others_timed_out)
            result = kt_cu.cuEventQuery(session->context->wait_event);
    }
    if (result == CUDA_ERROR_DEINITIALIZED)
        return kt_fail_unavailable(err, "the program was already exiting");
    session->failed_before = result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
    if (session->failed_before)
        return kt_fail_unavailable(err, "earlier work had already failed with %s",
                                   kt_driver_error_name(result));
    return 0;
}

int kt_capture_session_save_inputs(struct kt_capture_session *session, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    if (kt_capture_session_await_earlier(session, err) < 0 ||
        kt_saved_textures_describe(session->context->handle, capture, &session->arrays, err) < 0 ||
        kt_reach_inputs(session->context, session->module, session->launch.tensors,
                        &session->shadow, capture, err) < 0 ||
        kt_capture_session_store(session, KT_BEFORE, err) < 0)
        return -1;
    session->has_inputs = true;
    return 0;
}

void kt_capture_session_drop_inputs(struct kt_capture_session *session)
{
    struct kt_capture *capture = &session->capture;
    capture->buffers.count = capture->code_pointers.count = 0;
    capture->textures.count = capture->arrays.count = 0;
    capture->digests.count = kt_chunk_count(capture->info.cubin_size);
}

void kt_capture_session_set_outcome(struct kt_capture_session *session, enum kt_outcome outcome,
                                    CUresult error)
{
    struct kt_capture_info *info = &session->capture.info;
    info->outcome = outcome;
    info->error = (int32_t)error;
    if (error != CUDA_SUCCESS)
        snprintf(info->error_name, sizeof(info->error_name), "%s", kt_driver_error_name(error));
}

int kt_capture_session_await_launch(struct kt_capture_session *session, struct kt_error *err)
{
    CUresult result = kt_capture_session_await_stream(session);
    if (result == CUDA_ERROR_NOT_READY) {
        kt_capture_session_set_outcome(session, KT_OUTCOME_TIMED_OUT, CUDA_SUCCESS);
        return kt_fail_unavailable(err, "the kernel was still running after --wait");
    }
    if (result == CUDA_ERROR_DEINITIALIZED) {
        kt_capture_session_set_outcome(session, KT_OUTCOME_UNKNOWN, CUDA_SUCCESS);
        return 0;
    }
    /* Under CUDA_LAUNCH_BLOCKING the launch itself returns a fault, and so seems rejected. A fault
     * is sticky, so it shows here again and corrects that outcome. */
    if (result != CUDA_SUCCESS)
        kt_capture_session_set_outcome(session, KT_OUTCOME_FAULTED, result);
    return 0;
}

bool kt_capture_session_ran_alone(const struct kt_capture_session *session)
{
    return session->gate_held && !kt_capture_gap(&session->capture, KT_GAP_OVERLAP);
}

int kt_capture_session_save_outputs(struct kt_capture_session *session, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    if (kt_capture_session_await_launch(session, err) < 0)
        return -1;
    if (capture->info.outcome != KT_OUTCOME_FINISHED)
        return 0;
    capture->awaits_tensors = session->launch.tensors && !session->launch.tensors->is_settled;
    /* Threads that got through the gate may have changed the launch's memory, or even freed it. */
    if (!session->gate_held)
        return kt_fail_unavailable(
            err, "the launch blocked for longer than --wait, and other threads went ahead");
    size_t digests_before = capture->digests.count;
    if (kt_buffer_digests_after(session->context->scanner, capture, err) == 0 &&
        kt_capture_session_store(session, KT_AFTER, err) == 0 &&
        kt_budget_spend((capture->digests.count - digests_before) *
                            (sizeof(struct kt_digest) + sizeof(struct kt_chunk_row)),
                        err) == 0)
        return 0;
    capture->digests.count = digests_before;
    KT_EACH (buffer, capture->buffers)
        buffer->after = KT_ABSENT;
    return -1;
}
