#include "tracer/core/hooks.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tracer/capture/gate.h"
#include "tracer/core/clock.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/kernels.h"
#include "tracer/registry/modules.h"
#include "tracer/registry/streams.h"
#include "tracer/trace/activity.h"
#include "tracer/trace/stacks.h"

#define SLOW_CALL 20000 /* nanoseconds; several times what queueing a copy takes */

static const struct kt_hook *hooks_by_id[CUPTI_DRIVER_TRACE_CBID_SIZE];
static bool announced[CUPTI_DRIVER_TRACE_CBID_SIZE]; /* under the link's lock */

uint64_t kt_call_number(const struct kt_api_call *call, struct kt_call_param param)
{
    uint64_t value = 0;
    if (param.size)
        memcpy(&value, (const char *)call->parameters + param.offset, param.size);
    return value;
}

void *kt_call_pointer(const struct kt_api_call *call, struct kt_call_param param)
{
    return (void *)(uintptr_t)kt_call_number(call, param);
}

uint64_t kt_call_output(const struct kt_api_call *call, struct kt_call_param param)
{
    uint64_t value = 0;
    const void *pointer = kt_call_pointer(call, param);
    if (pointer && call->result == CUDA_SUCCESS)
        memcpy(&value, pointer, sizeof(value));
    return value;
}

CUstream kt_call_stream(const struct kt_api_call *call, CUstream stream)
{
    if (stream)
        return stream;
    return call->hook->flags & KT_HOOK_PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

CUstream kt_call_own_stream(const struct kt_api_call *call)
{
    return kt_call_stream(call, kt_call_pointer(call, call->hook->stream));
}

void kt_call_begin_row(struct kt_api_call *call)
{
    struct kt_thread *thread = kt_this_thread();
    if (!thread->id)
        thread->id = (uint32_t)gettid();
    call->row.thread = thread->id;
    call->row.call = call->hook->id;
    call->row.device = kt_streams_device(call->context, call->row.context);
    /* Before the clock is read, and while the GPU still has the work that the call will await. */
    if (call->hook->flags & KT_HOOK_BLOCKS)
        call->stack = kt_stacks_take();
    call->row.call_start = kt_quick_clock();
}

bool kt_call_begin_work(struct kt_api_call *call, CUstream stream)
{
    if (kt_any_stream_is_capturing() && kt_stream_is_capturing(stream))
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

void kt_call_put_event(struct kt_api_call *call, struct kt_event_row *event)
{
    kt_call_announce(call);
    event->call = call->row;
    event->stack = call->stack;
    event->after_launch = kt_link_last_launch_id();
    kt_link_put(KT_RECORD_EVENT, event, sizeof(*event));
}

void kt_call_send_event(struct kt_api_call *call, struct kt_event_row *event)
{
    kt_link_lock();
    kt_call_put_event(call, event);
    kt_link_unlock();
}

KT_RARE static void send_site(const struct kt_api_call *call)
{
    struct kt_site_record site = { call->row.correlation, kt_stacks_take() };
    if (site.stack)
        kt_link_send(KT_RECORD_SITE, &site, sizeof(site));
}

void kt_call_send_return(struct kt_api_call *call)
{
    if (!call->awaits_return)
        return;
    struct kt_return_record record = { kt_quick_clock(), call->row.correlation,
                                       (int32_t)call->result };
    kt_link_send(KT_RECORD_RETURN, &record, sizeof(record));
    call->awaits_return = false;
    if ((call->hook->flags & KT_HOOK_MAY_BLOCK) && record.time - call->row.call_start >= SLOW_CALL)
        send_site(call);
}

KT_RARE static void enter_prepared(struct kt_thread *thread)
{
    /* A thread that was cancelled during a capture would take the gate with it. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &thread->cancel_state);
    kt_modules_begin_call();
    thread->call.in_gate = thread->call.hook->flags & KT_HOOK_GATED;
    if (thread->call.in_gate)
        kt_gate_enter();
}

KT_RARE static void exit_prepared(const struct kt_thread *thread)
{
    if (thread->call.in_gate)
        kt_gate_leave();
    pthread_setcancelstate(thread->cancel_state, NULL);
}

static void enter_call(struct kt_thread *thread, const struct kt_hook *hook,
                       const CUpti_CallbackData *data)
{
    struct kt_api_call *call = &thread->call;
    call->hook = hook;
    call->parameters = data->functionParams;
    call->context = data->context;
    call->result = CUDA_SUCCESS;
    call->row = (struct kt_call){ .correlation = data->correlationId, .context = data->contextUid };
    call->stack = 0;
    call->awaits_return = call->in_gate = false;
    call->state = NULL;
    if (kt_tracer.prepared)
        enter_prepared(thread);
    if (hook->enter)
        hook->enter(call);
}

static void exit_call(struct kt_thread *thread, const CUpti_CallbackData *data)
{
    struct kt_api_call *call = &thread->call;
    call->parameters = data->functionParams;
    call->result = *(const CUresult *)data->functionReturnValue;
    if (call->hook->exit)
        call->hook->exit(call);
    kt_call_send_return(call);
    call->hook = NULL;
    if (kt_tracer.prepared)
        exit_prepared(thread);
}

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    /* Someone else may have enabled more callbacks for the one subscriber that there can be. */
    if (id >= KT_COUNT(hooks_by_id) || !hooks_by_id[id])
        return;
    struct kt_thread *thread = kt_this_thread();
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (++thread->depth == 1 && kt_tracer.active)
            enter_call(thread, hooks_by_id[id], data);
        else if (thread->depth > 1 && hooks_by_id[id]->nested)
            hooks_by_id[id]->nested(data->functionParams);
    } else if (thread->depth) {
        if (thread->depth == 1 && thread->call.hook)
            exit_call(thread, data);
        thread->depth--;
    }
}

KT_RARE static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data)
{
    const CUpti_ModuleResourceData *module = data->resourceDescriptor;
    switch (id) {
    case CUPTI_CBID_RESOURCE_CONTEXT_CREATED:
        kt_contexts_created(data->context);
        break;
    case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
        kt_kernels_forget_handles();
        kt_streams_forget_handles();
        kt_contexts_destroying(data->context);
        break;
    case CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING:
        kt_streams_forget_handles();
        break;
    case CUPTI_CBID_RESOURCE_MODULE_LOADED:
        kt_modules_loaded(data->context, module->moduleId, module->pCubin, module->cubinSize);
        break;
    case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
        kt_kernels_forget_handles();
        kt_modules_unloading(data->context, module->moduleId);
        break;
    default:
        break;
    }
}

KT_RARE static void on_failure(const CUpti_StateData *data)
{
    const char *message = data->notification.message;
    kt_link_count_dropped(1); /* at the least */
    kt_warn("the trace stops here, because CUPTI failed: %s",
            message ? message : "it gave no reason");
}

KT_HOT static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain,
                                        CUpti_CallbackId id, const void *data)
{
    int saved_errno = errno;
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_driver_call(id, data);
    else if (kt_tracer.active && domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    else if (kt_tracer.active && domain == CUPTI_CB_DOMAIN_STATE)
        on_failure(data);
    errno = saved_errno;
}

static int enable_hooks(CUpti_SubscriberHandle subscriber, struct kt_error *err)
{
    static const struct kt_hook_table *const tables[] = {
        &kt_launch_hooks,       &kt_memory_hooks, &kt_transfer_hooks, &kt_stream_hooks,
        &kt_context_hooks,      &kt_module_hooks, &kt_texture_hooks,  &kt_executable_hooks,
        &kt_graph_launch_hooks, &kt_cache_hooks,
    };
    for (size_t t = 0; t < KT_COUNT(tables); t++)
        for (size_t i = 0; i < tables[t]->count; i++) {
            const struct kt_hook *hook = &tables[t]->hooks[i];
            if ((hook->flags & KT_HOOK_FOR_CAPTURES) && !kt_tracer.prepared)
                continue;
            hooks_by_id[hook->id] = hook;
            /* An older CUPTI does not know the newest calls. */
            CUptiResult result =
                kt_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, hook->id);
            if (result != CUPTI_ERROR_INVALID_PARAMETER &&
                kt_cupti_check(result, "cuptiEnableCallback", err) < 0)
                return -1;
        }
    return 0;
}

static int enable_resources(CUpti_SubscriberHandle subscriber, struct kt_error *err)
{
    static const struct {
        CUpti_CallbackId id;
        bool for_captures;
    } resources[] = {
        { CUPTI_CBID_RESOURCE_CONTEXT_CREATED, true },
        { CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, false },
        { CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, false },
        { CUPTI_CBID_RESOURCE_MODULE_LOADED, true },
        { CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, false },
    };
    for (size_t i = 0; i < KT_COUNT(resources); i++)
        if ((kt_tracer.prepared || !resources[i].for_captures) &&
            KT_CUPTI(err, cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                     resources[i].id) < 0)
            return -1;
    return KT_CUPTI(err, cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_STATE,
                    CUPTI_CBID_STATE_FATAL_ERROR);
}

bool kt_hooks_inside_call(void)
{
    return kt_this_thread()->depth > 0;
}

int kt_hooks_install(struct kt_error *err)
{
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = kt_cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return kt_fail_unavailable(
            err, "another tool holds CUPTI, which serves one at a time: a profiler "
                 "(torch.profiler, Nsight), cuda-gdb or compute-sanitizer");
    if (kt_cupti_check(result, "cuptiSubscribe", err) < 0)
        return -1;
    if (enable_hooks(subscriber, err) < 0 || enable_resources(subscriber, err) < 0) {
        kt_cupti.cuptiUnsubscribe(subscriber);
        return -1;
    }
    return 0;
}
