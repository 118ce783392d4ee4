/* CUPTI's activity records, which are written in the order that their work was queued. As with the
 * real CUPTI, a flush withholds the buffer while it holds an unfinished record, and a forced flush
 * delivers such records without times. Unlike it, a full buffer is always delivered. */
#include <pthread.h>
#include <string.h>

#include "tests/standin/standin.h"

/* All three kinds have their times in the same place. */
union record {
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 set;
    struct {
        CUpti_ActivityMemcpy5 copy;
        uint64_t count;
    } batch;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static void (*request_v2)(uint8_t **, size_t *, size_t *, void *);
static void (*complete_v2)(uint8_t *, size_t, size_t, void *);
static uint8_t *buffer;
static size_t capacity, used, unfinished;
static uint64_t buffer_number = 1;

static _Thread_local int merged_copies;

void standin_merge_copies(int count)
{
    merged_copies = count;
}

static void deliver(void)
{
    if (buffer)
        complete(NULL, 0, buffer, capacity, used);
    buffer = NULL;
    used = unfinished = 0;
    buffer_number++;
}

/* Returns false for a kind of work that has no record. */
static bool describe(const struct standin_work *work, union record *record)
{
    const CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &work->node.kernel;
    const CUDA_MEMCPY3D *copy = &work->node.memcpy.copyParams;
    const CUDA_MEMSET_NODE_PARAMS_v2 *set = &work->node.memset;
    CUcontext context = standin_context();
    uint32_t stream;
    /* No call stands behind the body of a conditional node, so it has no correlation id. */
    uint32_t correlation = work->in_conditional ? 0 : standin_correlation();
    cuptiGetStreamIdEx(context, work->stream, 0, &stream);
    memset(record, 0, sizeof(*record));
#define ORIGIN                                                                                     \
    .correlationId = correlation, .streamId = stream, .contextId = context->id,                    \
    .deviceId = (uint32_t)context->device, .graphNodeId = work->graph_node
    switch (work->node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        record->kernel = (CUpti_ActivityKernel9){ .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                                  ORIGIN,
                                                  .name = work->function->kernel->name,
                                                  .gridX = (int)kernel->gridDimX,
                                                  .gridY = (int)kernel->gridDimY,
                                                  .gridZ = (int)kernel->gridDimZ,
                                                  .blockX = (int)kernel->blockDimX,
                                                  .blockY = (int)kernel->blockDimY,
                                                  .blockZ = (int)kernel->blockDimZ };
        return true;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        record->copy =
            (CUpti_ActivityMemcpy5){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                     ORIGIN,
                                     .bytes = copy->WidthInBytes * copy->Height * copy->Depth,
                                     .srcKind = standin_source_kind(copy),
                                     .dstKind = standin_target_kind(copy) };
        record->batch.count = (uint64_t)merged_copies;
        return true;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        record->set = (CUpti_ActivityMemset4){
            .kind = CUPTI_ACTIVITY_KIND_MEMSET,
            ORIGIN,
            .bytes = set->elementSize * set->width * set->height,
            .memoryKind = standin_target_kind(&(CUDA_MEMCPY3D){ .dstDevice = set->dst }),
        };
        return true;
    default:
        return false;
    }
}

static void set_times(union record *record, uint64_t start)
{
    uint64_t end = standin_now() + 1;
    bool is_kernel = record->kernel.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    standin_schedule(is_kernel ? record->kernel.name : NULL, &start, &end);
    record->kernel.start = start;
    record->kernel.end = end;
}

static struct standin_record add(const union record *record)
{
    size_t ignored;
    if (!request)
        return (struct standin_record){ 0 };
    pthread_mutex_lock(&lock);
    if (used + sizeof(*record) > capacity)
        deliver();
    if (!buffer)
        request(&buffer, &capacity, &ignored);
    struct standin_record place = { .buffer_number = buffer_number, .offset = used };
    memcpy(buffer + used, record, sizeof(*record));
    used += sizeof(*record);
    if (!record->kernel.end)
        unfinished++;
    pthread_mutex_unlock(&lock);
    return place;
}

void standin_record_finished(const struct standin_work *work, uint64_t start)
{
    union record record;
    if (!describe(work, &record))
        return;
    set_times(&record, start);
    add(&record);
}

struct standin_record standin_record_begin(const struct standin_work *work)
{
    union record record;
    return describe(work, &record) ? add(&record) : (struct standin_record){ 0 };
}

void standin_record_end(struct standin_record record, uint64_t start)
{
    pthread_mutex_lock(&lock);
    if (record.buffer_number == buffer_number) {
        set_times((union record *)(void *)(buffer + record.offset), start);
        unfinished--;
    }
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    if (!unfinished || flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        deliver();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static CUptiResult next_record(uint8_t *records, size_t size, CUpti_Activity **record)
{
    size_t next = *record ? (size_t)((uint8_t *)*record - records) + sizeof(union record) : 0;
    if (next + sizeof(union record) > size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)(void *)(records + next);
    return (*record)->kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND
                                                          : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t size, CUpti_Activity **record)
{
    return standin_cupti_is_shared ? CUPTI_ERROR_NOT_SUPPORTED : next_record(records, size, record);
}

STANDIN_V2(cuptiActivityGetNextRecord, CUpti_SubscriberHandle handle, uint8_t *records, size_t size,
           CUpti_Activity **record)
{
    return next_record(records, size, record);
}

static void request_shared(uint8_t **room, size_t *size, size_t *record_limit)
{
    request_v2(room, size, record_limit, NULL);
}

static void complete_shared(CUcontext context, uint32_t stream, uint8_t *records, size_t size,
                            size_t valid)
{
    complete_v2(records, size, valid, NULL);
}

STANDIN_V2(cuptiActivityRegisterCallbacks, CUpti_SubscriberHandle handle,
           __typeof__(request_v2) on_request, __typeof__(complete_v2) on_complete)
{
    request_v2 = on_request;
    complete_v2 = on_complete;
    request = request_shared;
    complete = complete_shared;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    if (standin_cupti_is_shared)
        return CUPTI_ERROR_NOT_SUPPORTED;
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
    return standin_cupti_is_shared ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

STANDIN_V2(cuptiActivityEnable, CUpti_SubscriberHandle handle, CUpti_ActivityKind kind,
           void *config)
{
    return CUPTI_SUCCESS;
}
