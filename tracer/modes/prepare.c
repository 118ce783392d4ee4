#include "tracer/modes/prepare.h"

#include <stdlib.h>
#include <unistd.h>

#include "tracer/capture/scanner.h"
#include "tracer/core/link.h"
#include "tracer/core/newer_calls.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/modes.h"
#include "tracer/registry/streams.h"

/* The driver allocates one page for so many streams, and keeps executable graphs there too. */
#define STREAMS_PER_PAGE 4
#define CUPTI_STREAMS 1

static int describe_machine(struct kt_context *context, struct kt_error *err)
{
    struct kt_capture_info *info = &context->info;
    int version;
    if (KT_CU(err, cuCtxGetDevice, &context->device) < 0 ||
        KT_CU(err, cuDeviceGetName, info->device, sizeof(info->device), context->device) < 0 ||
        kt_driver_capability(context->device, &info->compute_capability, err) < 0 ||
        KT_CU(err, cuDriverGetVersion, &version) < 0)
        return -1;
    info->driver_version = (uint32_t)version;
    info->chunk_size = KT_CHUNK_SIZE;
    info->pid = getpid();
    info->rank = kt_tracer.rank;
    gethostname(info->host, sizeof(info->host) - 1);
    return 0;
}

/* CUPTI makes a stream in every context. With these, which stay idle, it fills a whole page. The
 * application's streams and graphs then get their pages at the same moments as with no ktrace, and
 * its allocations stay where they were. */
static void make_idle_streams(void)
{
    CUstream idle;
    for (size_t i = CUPTI_STREAMS; i < STREAMS_PER_PAGE; i++)
        kt_cu.cuStreamCreate(&idle, CU_STREAM_NON_BLOCKING);
}

/* Together with the scanner's stream, these fill whole pages too. */
static int make_side_streams(struct kt_context *context, struct kt_error *err)
{
    _Static_assert((KT_SIDE_STREAMS + 1) % STREAMS_PER_PAGE == 0,
                   "ktrace's streams must fill whole pages");
    for (size_t i = 0; i < KT_SIDE_STREAMS; i++)
        if (KT_CU(err, cuStreamCreate, &context->side_streams[i], CU_STREAM_NON_BLOCKING) < 0)
            return -1;
    return 0;
}

static int prepare(struct kt_context *context, struct kt_error *err)
{
    void *pool = kt_link_map_pool();
    if (!pool || !(context->scanner = calloc(1, sizeof(*context->scanner))))
        return kt_no_memory(err);
    if (describe_machine(context, err) < 0 ||
        KT_CU(err, cuEventCreate, &context->wait_event, CU_EVENT_DISABLE_TIMING) < 0 ||
        make_side_streams(context, err) < 0 || kt_modes_prepare_context(context, err) < 0)
        return -1;
    int status =
        kt_scanner_init(context->scanner, &context->own_memory, pool, kt_tracer.options.pool, err);
    context->own_stream = context->scanner->stream;
    context->pool_view = context->scanner->pool;
    return status;
}

static void exit_create(struct kt_api_call *call)
{
    struct kt_context *context = kt_contexts_take_created();
    CUcontext popped;
    if (!context || call->result != CUDA_SUCCESS ||
        KT_CU(&context->failure, cuCtxPushCurrent, context->handle) < 0)
        return;
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    kt_own_memory_divert_driver(&context->own_memory);
    if (context->own_memory.driver_block)
        make_idle_streams();
    context->ready = kt_tracer.prepared && prepare(context, &context->failure) == 0;
    kt_own_memory_end_diversion(&context->own_memory);
    if (kt_tracer.prepared && context->own_memory.among_allocations)
        kt_note("ktrace could not keep its own GPU memory apart from the program's, so allocations "
                "may lie elsewhere, and a stray access may start or stop faulting");
    kt_stream_capture_restore_mode(mode);
    kt_cu.cuCtxPopCurrent(&popped);
}

static void enter_destroy(struct kt_api_call *call)
{
    (void)call;
    if (kt_tracer.prepared)
        kt_modes_before_destroy();
}

static void exit_destroy(struct kt_api_call *call)
{
    (void)call;
    kt_contexts_release_destroyed();
}

#define CREATE .flags = KT_HOOK_GATED, .exit = exit_create
#define DESTROY .flags = KT_HOOK_GATED, .enter = enter_destroy, .exit = exit_destroy

static const struct kt_hook hooks[] = {
    KT_HOOK(cuDevicePrimaryCtxRetain, CREATE),
    KT_HOOK(cuCtxCreate_v2, CREATE),
    KT_HOOK(cuCtxCreate_v3, CREATE),
    KT_NEWER_HOOK(cuCtxCreate_v4, CREATE),
    KT_HOOK(cuCtxDestroy_v2, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxRelease, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxRelease_v2, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxReset, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxReset_v2, DESTROY),
};
KT_HOOK_TABLE(kt_prepare_hooks, hooks);
