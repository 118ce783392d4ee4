#include "tracer/capture/capture_session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/capture/budget.h"
#include "tracer/capture/distinct.h"
#include "tracer/capture/gate.h"
#include "tracer/capture/reach.h"
#include "tracer/capture/saved_textures.h"
#include "tracer/capture/staging.h"
#include "tracer/core/state.h"
#include "tracer/modes/watch.h"
#include "tracer/registry/streams.h"

/* Once other streams have outlasted a deadline, they probably hold a kernel that never ends. */
#define SHORT_WAIT (50 * KT_MILLISECOND)

#define COMPLAINT_LIMIT 16

static struct kt_capture_session current; /* the closed gate guards it */
static atomic_uint_fast64_t expected, taken, refused;

void kt_capture_session_expect(void)
{
    expected++;
}

/* Each names its launch, so without a limit they would crowd out every other warning. */
static bool may_complain(void)
{
    static atomic_uint complaints;
    if (++complaints <= COMPLAINT_LIMIT)
        return true;
    kt_warn("more launches were not captured, or not whole; only the first %d are named",
            COMPLAINT_LIMIT);
    return false;
}

bool kt_capture_session_wanted(void)
{
    return (!kt_tracer.options.count || taken < kt_tracer.options.count) &&
           (kt_tracer.options.on_fault || !kt_budget_is_spent()) && !kt_watch_is_over();
}

void kt_capture_session_refuse(const struct kt_launch *launch, const char *reason)
{
    if (!kt_capture_session_wanted() && !kt_watch_is_over())
        return;
    refused++;
    if (may_complain())
        kt_warn("launch %" PRIu64 " (%.200s) was not %s: %s", launch->id,
                launch->kernel->name_entry->name.bare,
                kt_options_watch(&kt_tracer.options) ? "watched" : "captured", reason);
}

static int describe_attributes(struct kt_capture *capture, const struct kt_launch *launch,
                               struct kt_error *err)
{
    CUfunction function;
    for (unsigned i = 0; launch->config.attrs && i < launch->config.numAttrs; i++) {
        const CUlaunchAttribute *given = &launch->config.attrs[i];
        size_t size = kt_launch_attribute_size(given->id);
        if (!size)
            continue;
        struct kt_launch_attribute *attribute = KT_PUSH(capture->launch_attributes);
        if (!attribute)
            return kt_no_memory(err);
        attribute->id = given->id;
        memcpy(attribute->value, &given->value, size);
    }
    /* From the CUfunction: what was set on it overrides the CUkernel's, which hides that. */
    if (kt_driver_check(kt_kernels_resolve(launch->handle, &function), "loading the kernel", err) <
        0)
        return -1;
    for (uint32_t id = 0; id < CU_FUNC_ATTRIBUTE_MAX; id++) {
        int value;
        if (kt_cu.cuFuncGetAttribute(&value, id, function) != CUDA_SUCCESS)
            continue;
        struct kt_function_attribute *attribute = KT_PUSH(capture->function_attributes);
        if (!attribute)
            return kt_no_memory(err);
        *attribute = (struct kt_function_attribute){ id, value };
    }
    return 0;
}

static int describe_limits(struct kt_capture *capture, const struct kt_context *context,
                           struct kt_error *err)
{
    for (size_t id = 0; id < KT_COUNT(context->limits); id++) {
        if (!context->limits[id])
            continue;
        struct kt_limit *limit = KT_PUSH(capture->limits);
        if (!limit)
            return kt_no_memory(err);
        *limit = (struct kt_limit){ id, context->limits[id] };
    }
    return 0;
}

static int describe_launch(struct kt_capture_session *session, const struct kt_launch *launch,
                           struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    struct kt_capture_info *info = &capture->info;
    const struct kt_kernel *kernel = launch->kernel;
    const CUlaunchConfig *c = &launch->config;
    *info = session->context->info;
    info->id = launch->id;
    info->nth = launch->nth;
    info->graph_node = launch->graph_node;
    info->time = kt_wall_clock();
    info->shared_bytes = c->sharedMemBytes;
    memcpy(info->grid, (uint32_t[]){ c->gridDimX, c->gridDimY, c->gridDimZ }, sizeof(info->grid));
    memcpy(info->block, (uint32_t[]){ c->blockDimX, c->blockDimY, c->blockDimZ },
           sizeof(info->block));
    if (!kernel->described)
        return kt_fail_unavailable(err, "the driver does not describe its parameters");
    if (kt_strlist_add(&capture->names, kernel->name_entry->name.mangled, KT_NAME_LIMIT) < 0 ||
        !KT_EXTEND(capture->parameters, kernel->parameter_count) ||
        !KT_EXTEND(capture->arguments, kernel->argument_size))
        return kt_no_memory(err);
    memcpy(capture->parameters.items, kernel->parameters,
           kernel->parameter_count * sizeof(*kernel->parameters));
    kt_kernel_pack(kernel, launch->parameters, launch->extra, capture->arguments.items);
    return describe_limits(capture, session->context, err) < 0
               ? -1
               : describe_attributes(capture, launch, err);
}

static int save_cubin(struct kt_capture_session *session, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    struct kt_module *module = session->module;
    if (!module) {
        kt_capture_add_gap(capture, KT_GAP_CODE, "CUPTI did not report the kernel's cubin");
        return 0;
    }
    if (module->guessed)
        kt_capture_add_gap(
            capture, KT_GAP_STATE,
            "several cubins hold a kernel of this name, and this may be the wrong one");
    if (module->cubin.uses_heap)
        kt_capture_add_gap(capture, KT_GAP_STATE,
                           "its module calls malloc() on the device, and that heap is not saved");
    if (module->cubin.takes_code_addresses)
        kt_capture_add_gap(capture, KT_GAP_STATE,
                           "its module takes the addresses of functions at run time, and a replay "
                           "cannot translate those");
    size_t count = kt_chunk_count(module->size);
    if (!module->digests) {
        if (!(module->digests = calloc(count, sizeof(*module->digests))))
            return kt_no_memory(err);
        kt_digest_chunks(module->image, module->size, module->digests);
    }
    if (!KT_EXTEND(capture->digests, count))
        return kt_no_memory(err);
    memcpy(capture->digests.items, module->digests, count * sizeof(*module->digests));
    capture->info.cubin_size = module->size;
    struct kt_source source = { .host = module->image, .size = module->size };
    return kt_staging_store(&session->context->scanner, capture, &source, 1, err);
}

/* Never a synchronising call: those have no deadline, and break other threads' stream recordings.
 */
static CUresult await_stream(const struct kt_capture_session *session)
{
    CUresult result = kt_cu.cuEventRecord(session->context->wait_event, session->stream);
    return result == CUDA_SUCCESS
               ? kt_driver_await(session->context->wait_event, kt_tracer.options.wait)
               : result;
}

/* All of them: a peer's copies and kernels can write to this context's memory. */
static const char *await_contexts(uint64_t limit)
{
    uint64_t deadline = kt_steady_clock() + limit;
    const struct kt_context *context;
    for (size_t i = 0; (context = kt_contexts_at(i)); i++) {
        if (!context->handle)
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

static int store_memory(struct kt_capture_session *session, enum kt_phase phase,
                        struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    struct kt_source *sources = calloc(capture->buffers.count + 1, sizeof(*sources));
    size_t count = 0;
    if (!sources)
        return kt_no_memory(err);
    KT_EACH (buffer, capture->buffers)
        if (buffer->memory != KT_MEMORY_ARRAY &&
            (phase == KT_BEFORE || buffer->after != buffer->before))
            sources[count++] = (struct kt_source){
                .address = phase == KT_BEFORE
                               ? kt_watch_pass_input_at(buffer->address, buffer->size)
                               : buffer->address,
                .size = buffer->size,
                .first_digest = phase == KT_BEFORE ? buffer->before : buffer->after
            };
    int status = kt_staging_store(&session->context->scanner, capture, sources, count, err);
    free(sources);
    return status < 0 ? -1 : kt_textures_save(session->context, capture, phase, err);
}

static int save_inputs(struct kt_capture_session *session, struct kt_error *err)
{
    CUresult result = await_stream(session);
    if (result == CUDA_ERROR_NOT_READY)
        return kt_fail_unavailable(err,
                                   "earlier work on its stream was still running after --wait");
    session->failed_before = result != CUDA_SUCCESS;
    if (session->failed_before)
        return kt_fail_unavailable(err, "earlier work had already failed with %s",
                                   kt_driver_error_name(result));
    kt_capture_session_await_others(session);
    if (kt_textures_describe(session->context, &session->capture, err) < 0 ||
        kt_reach_inputs(session->context, session->module, &session->capture, err) < 0)
        return -1;
    return store_memory(session, KT_BEFORE, err);
}

static void note_lack(struct kt_capture_session *session, enum kt_gap_kind kind,
                      const struct kt_error *err)
{
    kt_capture_add_gap(&session->capture, kind, "%s", err->message);
    if (may_complain())
        kt_warn("the capture of launch %" PRIu64 " has no %s: %s", session->capture.info.id,
                kt_gap_names.items[kind], err->message);
}

static void drop_memory(struct kt_capture *capture)
{
    capture->buffers.count = capture->code_pointers.count = 0;
    capture->textures.count = capture->arrays.count = 0;
    capture->digests.count = kt_chunk_count(capture->info.cubin_size);
}

int kt_capture_session_save_inputs(struct kt_capture_session *session,
                                   const struct kt_launch *launch, struct kt_error *err)
{
    session->module = kt_modules_of_function(launch->handle);
    if (kt_scanner_claim(&session->context->scanner, err) < 0 ||
        describe_launch(session, launch, err) < 0 || save_cubin(session, err) < 0 ||
        (session->repeats = kt_tracer.options.distinct && !kt_options_watch(&kt_tracer.options) &&
                            !kt_distinct_is_new_capture(&session->capture)))
        return -1;
    session->has_inputs = save_inputs(session, err) == 0;
    return 0;
}

static int save_before(struct kt_capture_session *session, const struct kt_launch *launch,
                       struct kt_error *err)
{
    if (kt_capture_session_save_inputs(session, launch, err) < 0 || kt_budget_is_spent() ||
        kt_budget_spend(kt_budget_of_manifest(&session->capture), err) < 0)
        return -1;
    if (!session->has_inputs) {
        drop_memory(&session->capture);
        note_lack(session, KT_GAP_INPUTS, err);
    }
    return kt_staging_publish(&session->capture, err);
}

static int find_context(struct kt_capture_session *session, struct kt_error *err)
{
    CUcontext handle;
    if (!kt_staging_ready())
        return kt_fail_unavailable(err, "the recorder does not respond");
    if (KT_CU(err, cuStreamGetCtx, session->stream, &handle) < 0)
        return -1;
    if (!(session->context = kt_contexts_find(handle)))
        return kt_fail_unavailable(
            err, "it runs in a green context, or one that ktrace did not see being made");
    if (!session->context->ready)
        return kt_fail_unavailable(err, "its context is not prepared: %s",
                                   session->context->failure.message);
    return 0;
}

static void release(struct kt_capture_session *session)
{
    kt_capture_clear(&session->capture);
    kt_stream_capture_restore_mode(session->mode);
    kt_modules_unpin();
    kt_gate_open();
}

/* The launch's stream need not belong to the thread's current context. */
static int in_context(struct kt_capture_session *session, const struct kt_launch *launch,
                      int (*work)(struct kt_capture_session *, const struct kt_launch *,
                                  struct kt_error *),
                      struct kt_error *err)
{
    CUcontext now = NULL;
    kt_cu.cuCtxGetCurrent(&now);
    bool elsewhere = now != session->context->handle;
    if (elsewhere && KT_CU(err, cuCtxPushCurrent, session->context->handle) < 0)
        return -1;
    int status = work(session, launch, err);
    if (elsewhere)
        kt_cu.cuCtxPopCurrent(&now);
    return status;
}

/* A capture that does not fit whole is not kept. */
static void stop_at_budget(uint64_t id, const struct kt_error *err)
{
    kt_warn("%s: launches from %" PRIu64 " on are traced, but not %s", err->message, id,
            kt_tracer.options.on_fault ? "watched" : "captured");
    if (kt_tracer.options.kill && !kt_tracer.options.on_fault)
        kt_tracer_stop_application();
}

struct kt_capture_session *kt_capture_session_begin(const struct kt_launch *launch)
{
    struct kt_capture_session *session = &current;
    bool watched = kt_options_watch(&kt_tracer.options);
    struct kt_error err;
    if (!kt_capture_session_wanted() || kt_stream_is_capturing(launch->config.hStream))
        return NULL;
    if (!kt_gate_close()) {
        kt_capture_session_refuse(launch,
                                  "the launch of an earlier capture had not returned after --wait");
        return NULL;
    }
    kt_modules_pin();
    *session = (struct kt_capture_session){ .stream = launch->config.hStream,
                                            .mode = kt_stream_capture_relax_mode() };
    if (kt_capture_session_wanted()) { /* another thread may have taken the last one meanwhile */
        if (find_context(session, &err) == 0 &&
            in_context(session, launch, watched ? kt_watch_begin : save_before, &err) == 0) {
            taken += !watched;
            kt_gate_begin_launch(kt_tracer.options.wait);
            return session;
        }
        if (kt_budget_is_spent())
            stop_at_budget(launch->id, &err);
        else if (session->repeats)
            refused++;
        else if (kt_tracer.active)
            kt_capture_session_refuse(launch, err.message);
    }
    release(session);
    return NULL;
}

void kt_capture_session_set_outcome(struct kt_capture_info *info, enum kt_outcome outcome,
                                    CUresult error)
{
    info->outcome = outcome;
    info->error = (int32_t)error;
    if (error != CUDA_SUCCESS)
        snprintf(info->error_name, sizeof(info->error_name), "%s", kt_driver_error_name(error));
}

int kt_capture_session_save_outputs(struct kt_capture_session *session,
                                    const struct kt_launch *unused, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    CUresult result = await_stream(session);
    (void)unused;
    if (result == CUDA_ERROR_NOT_READY) {
        kt_capture_session_set_outcome(&capture->info, KT_OUTCOME_TIMED_OUT, CUDA_SUCCESS);
        return kt_fail_unavailable(err, "the kernel was still running after --wait");
    }
    /* Under CUDA_LAUNCH_BLOCKING a fault comes back from the launch itself, and stays. */
    if (result != CUDA_SUCCESS)
        kt_capture_session_set_outcome(&capture->info, KT_OUTCOME_FAULTED, result);
    if (capture->info.outcome != KT_OUTCOME_FINISHED || kt_tracer.options.on_fault)
        return 0;
    if (!session->gate_held) /* its memory may even have been freed */
        return kt_fail_unavailable(
            err, "the launch blocked for longer than --wait, and other threads went ahead");
    size_t digests_before = capture->digests.count;
    if (kt_reach_outputs(session->context, capture, err) == 0 &&
        store_memory(session, KT_AFTER, err) == 0 &&
        kt_budget_spend((capture->digests.count - digests_before) *
                            (sizeof(struct kt_digest) + sizeof(struct kt_chunk_row)),
                        err) == 0)
        return 0;
    capture->digests.count = digests_before;
    KT_EACH (buffer, capture->buffers)
        buffer->after = KT_ABSENT;
    return -1;
}

static bool was_the_last(void)
{
    const struct kt_options *options = &kt_tracer.options;
    /* With a count, kernels that have not run yet may still have their turn. */
    return options->count ? taken >= options->count
                          : kt_kernels_selection_is_past() && taken + refused >= expected;
}

void kt_capture_session_end(struct kt_capture_session *session, CUresult result)
{
    struct kt_error err;
    session->gate_held = kt_gate_end_launch();
    if (kt_options_watch(&kt_tracer.options)) {
        kt_capture_session_set_outcome(&session->capture.info,
                                       result ? KT_OUTCOME_REJECTED : KT_OUTCOME_FINISHED, result);
        if (in_context(session, NULL, kt_watch_end, &err) < 0)
            kt_warn("the guilty launch could not be captured: %s", err.message);
        if (kt_tracer.options.kill && kt_watch_has_found())
            kt_tracer_stop_application();
        release(session);
        return;
    }
    if (session->has_inputs) {
        kt_capture_session_set_outcome(&session->capture.info,
                                       result ? KT_OUTCOME_REJECTED : KT_OUTCOME_FINISHED, result);
        if (in_context(session, NULL, kt_capture_session_save_outputs, &err) < 0 &&
            !kt_budget_is_spent())
            note_lack(session, KT_GAP_OUTPUTS, &err);
        if (kt_budget_is_spent()) {
            kt_staging_retract();
            stop_at_budget(session->capture.info.id, &err);
        } else if (kt_staging_publish(&session->capture, &err) < 0 && kt_tracer.active) {
            note_lack(session, KT_GAP_OUTPUTS, &err);
        }
    }
    if (kt_tracer.options.kill && was_the_last())
        kt_tracer_stop_application();
    release(session);
}
