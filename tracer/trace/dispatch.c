#include "tracer/trace/dispatch.h"

#include <errno.h>
#include <pthread.h>

#include "tracer/capture/gate.h"
#include "tracer/capture/shutdown.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/open_recording.h"
#include "tracer/registry/modules.h"
#include "tracer/trace/calls.h"
#include "tracer/trace/resources.h"
#include "tracer/trace/subscription.h"
#include "tracer/trace/unfollowed.h"

static const struct kt_hook *hooks_by_id[KT_CALL_LIMIT];

KT_HOT KT_APART static void enter_prepared(struct kt_thread *thread)
{
    /* A thread that was cancelled during a capture would leave the gate closed for ever. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &thread->cancel_state);
    kt_tracer.calls_in_progress++;
    kt_modules_begin_call();
    thread->call.in_gate = thread->call.hook->flags & KT_HOOK_GATED;
    if (thread->call.in_gate)
        kt_gate_enter();
}

KT_HOT KT_APART static void exit_prepared(const struct kt_thread *thread)
{
    CUresult result = thread->call.result;
    bool checks =
        kt_tracer.is_recording && result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
    if (checks && !thread->call.in_gate)
        kt_gate_enter();
    if (checks)
        kt_record_check_health();
    /* The program may abort on hearing of a fault, before the next tick has told what finished. */
    if (result != CUDA_SUCCESS && kt_modes_has_found())
        kt_modes_flush();
    if (checks || thread->call.in_gate)
        kt_gate_leave();
    kt_tracer.calls_in_progress--;
    pthread_setcancelstate(thread->cancel_state, NULL);
}

KT_RARE static void hold_at_exit(void)
{
    kt_shutdown_hold_thread();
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
    call->adds_node = call->awaits_return = call->in_gate = false;
    call->state = NULL;
    if (KT_UNLIKELY(kt_tracer.prepared))
        enter_prepared(thread);
    if (KT_LIKELY(hook->enter))
        hook->enter(call);
}

static void exit_call(struct kt_thread *thread, const CUpti_CallbackData *data)
{
    struct kt_api_call *call = &thread->call;
    call->parameters = data->functionParams;
    call->result = *(const CUresult *)data->functionReturnValue;
    if (KT_UNLIKELY(call->hook->exit))
        call->hook->exit(call);
    if (KT_UNLIKELY(call->state && call->hook->finish))
        call->hook->finish(call);
    kt_call_send_return(call);
    call->hook = NULL;
    if (KT_UNLIKELY(kt_tracer.prepared))
        exit_prepared(thread);
}

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    /* Unless CUPTI is shared, callbacks that another library enables arrive here too. */
    if (KT_UNLIKELY(id >= KT_COUNT(hooks_by_id) || !hooks_by_id[id]))
        return;
    struct kt_thread *thread = kt_this_thread();
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (KT_LIKELY(++thread->depth == 1 && kt_tracer.active))
            enter_call(thread, hooks_by_id[id], data);
        else if (thread->depth > 1 && hooks_by_id[id]->nested)
            hooks_by_id[id]->nested(data->functionParams);
    } else if (KT_LIKELY(thread->depth)) {
        if (KT_LIKELY(thread->depth == 1 && thread->call.hook))
            exit_call(thread, data);
        if (KT_LIKELY(--thread->depth == 0) && kt_tracer.exiting)
            hold_at_exit();
    }
}

KT_RARE static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data)
{
    for (size_t i = 0; i < kt_resource_hook_count; i++)
        if (kt_resource_hooks[i].id == id)
            kt_resource_hooks[i].handle(data);
}

KT_RARE static void on_failure(const CUpti_StateData *data)
{
    const char *message = data->notification.message;
    /* The number of lost records is unknown. Counting one marks the trace as incomplete. */
    kt_link_count_dropped(1);
    kt_warn("the trace stops here, because CUPTI failed: %s",
            message ? message : "it gave no reason");
}

KT_HOT static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain,
                                        CUpti_CallbackId id, const void *data)
{
    int saved_errno = errno;
    (void)unused;
    if (KT_LIKELY(domain == CUPTI_CB_DOMAIN_DRIVER_API))
        on_driver_call(id, data);
    else if (kt_tracer.active && domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    else if (kt_tracer.active && domain == CUPTI_CB_DOMAIN_STATE)
        on_failure(data);
    errno = saved_errno;
}

/* The loaded CUPTI decides which calls there are: it has a name for each id that it reports. */
static int enable_hooks(const struct kt_hook_table *const *tables, size_t count,
                        struct kt_error *err)
{
    for (size_t t = 0; t < count; t++)
        for (size_t i = 0; i < tables[t]->count; i++)
            hooks_by_id[tables[t]->hooks[i].id] = &tables[t]->hooks[i];
    for (uint32_t id = 1; id < KT_CALL_LIMIT; id++) {
        const struct kt_hook *hook = hooks_by_id[id];
        const char *name = NULL;
        if (!hook &&
            kt_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
            name)
            hook = kt_unfollowed_hook(id, name);
        if (hook && (hook->flags & KT_HOOK_FOR_CAPTURES) && !kt_tracer.prepared)
            hook = NULL;
        if (!(hooks_by_id[id] = hook))
            continue;
        /* An older CUPTI rejects the newest calls as invalid parameters, which is no failure. */
        CUptiResult result = kt_subscription_enable_callback(CUPTI_CB_DOMAIN_DRIVER_API, id);
        if (result != CUPTI_ERROR_INVALID_PARAMETER &&
            kt_cupti_check(result, "cuptiEnableCallback", err) < 0)
            return -1;
    }
    return 0;
}

static int enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, struct kt_error *err)
{
    return kt_cupti_check(kt_subscription_enable_callback(domain, id), "cuptiEnableCallback", err);
}

static int enable_resources(struct kt_error *err)
{
    for (size_t i = 0; i < kt_resource_hook_count; i++) {
        const struct kt_resource_hook *hook = &kt_resource_hooks[i];
        if ((kt_tracer.prepared || !hook->for_captures) &&
            enable(CUPTI_CB_DOMAIN_RESOURCE, hook->id, err) < 0)
            return -1;
    }
    return enable(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, err);
}

int kt_dispatch_install(const struct kt_hook_table *const *tables, size_t count,
                        struct kt_error *err)
{
    if (kt_subscription_begin(on_callback, kt_tracer.options.share_cupti, err) < 0)
        return -1;
    if (enable_hooks(tables, count, err) < 0 || enable_resources(err) < 0) {
        kt_dispatch_remove();
        return -1;
    }
    return 0;
}

void kt_dispatch_remove(void)
{
    kt_subscription_end();
}
