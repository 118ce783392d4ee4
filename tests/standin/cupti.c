/* CUPTI's callbacks and its small queries. With STANDIN_CUPTI_TAKEN set, subscribing fails as it
 * does when a profiler came first. STANDIN_CALLS names a cupti_driver_cbid.h, whose calls it then
 * has names for. With STANDIN_WSL, its clock is not the wall clock unless it is given one.
 * STANDIN_CUPTI_SHARES allows a shared subscription, beside that profiler's too. With the value 2,
 * such a subscriber cannot set the clock. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/standin/standin.h"
#include "tracer/core/newer_calls.h"

#define CALL_LIMIT 2048

static CUpti_CallbackFunc subscriber;
static bool has_own_clock;
bool standin_cupti_is_shared;
static char names[CALL_LIMIT][64];
static bool driver_enabled[CALL_LIMIT], was_named[CALL_LIMIT],
    resource_enabled[CUPTI_CBID_RESOURCE_SIZE];
static atomic_uint last_correlation;
static _Thread_local unsigned depth, correlation; /* nested calls share the outermost one's id */

uint64_t standin_now(void)
{
    struct timespec now;
    clock_gettime(has_own_clock ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t standin_correlation(void)
{
    return correlation;
}

static void notify(struct standin_frame *frame, CUpti_ApiCallbackSite site)
{
    CUcontext context = standin_context();
    frame->data.callbackSite = site;
    frame->data.context = context;
    frame->data.contextUid = context ? context->id : 0;
    if (subscriber && driver_enabled[frame->id])
        subscriber(NULL, CUPTI_CB_DOMAIN_DRIVER_API, frame->id, &frame->data);
}

struct standin_frame standin_enter(CUpti_CallbackId id, const void *parameters)
{
    if (depth++ == 0)
        correlation = ++last_correlation;
    struct standin_frame frame = { id,
                                   { .functionParams = parameters, .correlationId = correlation } };
    notify(&frame, CUPTI_API_ENTER);
    return frame;
}

CUresult standin_leave(struct standin_frame *frame, CUresult result)
{
    frame->data.functionReturnValue = &result;
    notify(frame, CUPTI_API_EXIT);
    frame->data.functionReturnValue = NULL;
    depth--;
    return result;
}

void standin_resource(CUpti_CallbackId id, CUcontext context, void *descriptor)
{
    CUpti_ResourceData data = { .context = context, .resourceDescriptor = descriptor };
    if (subscriber && resource_enabled[id])
        subscriber(NULL, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

static void read_names(const char *header)
{
    char line[256], name[sizeof(*names)], id[8];
    FILE *file = header ? fopen(header, "r") : NULL;
    while (file && fgets(line, sizeof(line), file))
        if (sscanf(line, " CUPTI_DRIVER_TRACE_CBID_%63[a-zA-Z0-9_] = %4[0-9]", name, id) == 2 &&
            *name == 'c')
            snprintf(names[strtoul(id, NULL, 10) % CALL_LIMIT], sizeof(*names), "%s", name);
    if (file)
        fclose(file);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    if (id >= CALL_LIMIT || !*names[id])
        return CUPTI_ERROR_INVALID_PARAMETER;
    was_named[id] = true;
    *name = names[id];
    return CUPTI_SUCCESS;
}

void standin_make_named_calls(void)
{
    for (CUpti_CallbackId id = 0; id < CALL_LIMIT; id++)
        if (was_named[id]) {
            struct standin_frame frame = standin_enter(id, NULL);
            standin_leave(&frame, CUDA_SUCCESS);
        }
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    if (standin_cupti_is_shared)
        return CUPTI_ERROR_NOT_SUPPORTED;
    has_own_clock = false;
    return CUPTI_SUCCESS;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback)
{
    subscriber = callback;
    has_own_clock = getenv("STANDIN_WSL");
    read_names(getenv("STANDIN_CALLS"));
    *handle = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *userdata)
{
    if (subscriber || getenv("STANDIN_CUPTI_TAKEN"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return subscribe(handle, callback);
}

STANDIN_V2(cuptiSubscribe, CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
           void *userdata, struct kt_subscriber_params *parameters)
{
    if (subscriber || !parameters->allows_others || !getenv("STANDIN_CUPTI_SHARES"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    standin_cupti_is_shared = true;
    return subscribe(handle, callback);
}

STANDIN_V2(cuptiActivitySetAttribute, CUpti_SubscriberHandle handle, int attribute,
           const size_t *size, void *value)
{
    if (attribute != KT_TIMESTAMP_CALLBACK_ATTRIBUTE)
        return CUPTI_SUCCESS;
    if (standin_number("STANDIN_CUPTI_SHARES", 0) == 2 ||
        *size != sizeof(CUpti_TimestampCallbackFunc))
        return CUPTI_ERROR_NOT_SUPPORTED;
    has_own_clock = false;
    return CUPTI_SUCCESS;
}

STANDIN_V2(cuptiGetTimestamp, CUpti_SubscriberHandle handle, uint64_t *time)
{
    *time = standin_now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        driver_enabled[id] = enable;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        resource_enabled[id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id)
{
    *id = stream ? (uint32_t)(uintptr_t)stream : 1U + per_thread;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device)
{
    *device = (uint32_t)context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)standin_number("STANDIN_CUPTI_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = "a stand-in error";
    return CUPTI_SUCCESS;
}
