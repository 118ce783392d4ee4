/* Callbacks and activity records. STANDIN_CUPTI_TAKEN plays a profiler that came first. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "tests/standin/standin.h"

union record {
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 set;
};

static CUpti_CallbackFunc subscriber;
static bool driver_enabled[CUPTI_DRIVER_TRACE_CBID_SIZE],
    resource_enabled[CUPTI_CBID_RESOURCE_SIZE];
static atomic_uint last_correlation;
static _Thread_local unsigned depth, correlation; /* nested calls share the outermost one's id */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *buffer;
static size_t capacity, used;

uint64_t standin_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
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

static void deliver(void)
{
    if (buffer)
        complete(NULL, 0, buffer, capacity, used);
    buffer = NULL;
    used = 0;
}

static void add(union record record)
{
    size_t ignored;
    if (!request)
        return;
    pthread_mutex_lock(&lock);
    if (used + sizeof(record) > capacity)
        deliver();
    if (!buffer)
        request(&buffer, &capacity, &ignored);
    *(union record *)(void *)(buffer + used) = record;
    used += sizeof(record);
    pthread_mutex_unlock(&lock);
}

#define TIMES .start = start, .end = end, .correlationId = correlation

void standin_record_kernel(uint64_t start, const char *name, const CUlaunchConfig *config)
{
    uint64_t end = standin_now() + 1;
    standin_schedule(true, &start, &end);
    add((union record){ .kernel = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                    TIMES,
                                    .name = name,
                                    .gridX = (int)config->gridDimX,
                                    .gridY = (int)config->gridDimY,
                                    .gridZ = (int)config->gridDimZ } });
}

void standin_record_transfer(uint64_t start, uint64_t bytes, CUpti_ActivityMemoryKind to,
                             CUpti_ActivityMemoryKind from)
{
    uint64_t end = standin_now() + 1;
    union record record = { 0 };
    standin_schedule(false, &start, &end);
    if (from)
        record.copy = (CUpti_ActivityMemcpy5){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                               TIMES,
                                               .bytes = bytes,
                                               .srcKind = from,
                                               .dstKind = to };
    else
        record.set = (CUpti_ActivityMemset4){
            .kind = CUPTI_ACTIVITY_KIND_MEMSET, TIMES, .bytes = bytes, .memoryKind = to
        };
    add(record);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    deliver();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : records;
    *record = (CUpti_Activity *)(void *)next;
    return next < records + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    request = on_request;
    complete = on_complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *userdata)
{
    if (subscriber || getenv("STANDIN_CUPTI_TAKEN"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    *handle = NULL;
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
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = "a stand-in error";
    return CUPTI_SUCCESS;
}
