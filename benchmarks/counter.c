/* The least that any tracer on CUPTI can cost: an injector that only counts launch callbacks and
 * kernel records. It prints both counts at exit. COUNT_ONLY=callbacks or records leaves out the
 * other. COUNT_TRANSFERS=1 also counts what else ktrace takes of a PyTorch step: the records of
 * copies and memsets, and the callbacks of those, of waits and of extended launches. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cuda/cupti_loader.h"
#include "common/util/base.h"
#include "common/util/log.h"

#define BUFFER_SIZE (8 * KT_MIB)

static atomic_ulong calls, records;

static void CUPTIAPI count_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                const void *data)
{
    (void)unused, (void)domain, (void)id;
    calls += ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *record_limit = 0;
}

static void CUPTIAPI count_records(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                   size_t used)
{
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL;
         kt_cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        records += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    free(buffer);
}

static void report(void)
{
    kt_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("counted %lu %lu\n", (unsigned long)calls, (unsigned long)records);
}

static int ask_for_callbacks(struct kt_error *err)
{
    static const CUpti_CallbackId ids[] = {
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,       CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
        CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync,        CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoDAsync_v2,
        CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2, CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2,
        CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async,      CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize,
    };
    CUpti_SubscriberHandle subscriber;
    if (KT_CUPTI(err, cuptiSubscribe, &subscriber, count_call, NULL) < 0)
        return -1;
    for (size_t i = 0; i < (getenv("COUNT_TRANSFERS") ? KT_COUNT(ids) : 1); i++)
        if (KT_CUPTI(err, cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, ids[i]) <
            0)
            return -1;
    return 0;
}

static int ask_for_records(struct kt_error *err)
{
    if (KT_CUPTI(err, cuptiActivityRegisterCallbacks, give_buffer, count_records) < 0)
        return -1;
    if (getenv("COUNT_TRANSFERS") &&
        (KT_CUPTI(err, cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMCPY) < 0 ||
         KT_CUPTI(err, cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMSET) < 0))
        return -1;
    return KT_CUPTI(err, cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static bool wants(const char *what)
{
    const char *only = getenv("COUNT_ONLY");
    return !only || strcmp(only, what) == 0;
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    struct kt_error err;
    if (kt_cupti_load(&err) < 0 || (wants("callbacks") && ask_for_callbacks(&err) < 0) ||
        (wants("records") && ask_for_records(&err) < 0)) {
        kt_log("%s", err.message);
        exit(KT_EXIT_UNAVAILABLE);
    }
    return atexit(report) == 0;
}
