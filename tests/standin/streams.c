/* Streams, events and stream capture. A stream's handle is its id. Only one graph is captured at a
 * time, and only one thread may use the stand-in meanwhile. */
#include <stdlib.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

struct CUevent_st {
    bool destroyed;
    struct standin_point point;
    /* If it was last recorded during a stream capture: that graph, and the nodes it stands for. */
    CUgraph graph;
    struct standin_nodes nodes;
};

/* The graph that is being captured, and the streams that take part. The first began the capture. */
static CUgraph captured;
static KT_ARRAY(struct branch {
    CUstream stream;
    struct standin_nodes dependencies; /* those of the stream's next node */
}) branches;

GIVES(cuStreamGetCtx, standin_context(), CUstream stream, CUcontext *out)
GIVES(cuStreamGetCtx_v2, (*green = NULL, standin_context()), CUstream stream, CUcontext *out,
      CUgreenCtx *green)
GIVES(cuStreamIsCapturing,
      standin_is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                   : CU_STREAM_CAPTURE_STATUS_NONE,
      CUstream stream, CUstreamCaptureStatus *out)
GIVES(cuThreadExchangeStreamCaptureMode, CU_STREAM_CAPTURE_MODE_GLOBAL, CUstreamCaptureMode *out)
GIVES(cuEventCreate, standin_new(sizeof(**out)), CUevent *out, unsigned flags)

static unsigned char flags_by_id[1 << 16];

CUresult cuStreamCreate(CUstream *out, unsigned flags)
{
    TRACED(cuStreamCreate, out, flags);
    uint32_t id = standin_new_id();
    flags_by_id[id % KT_COUNT(flags_by_id)] = (unsigned char)flags;
    *out = (CUstream)(uintptr_t)id;
    RETURN(CUDA_SUCCESS);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    *flags = flags_by_id[(uintptr_t)stream % KT_COUNT(flags_by_id)];
    return CUDA_SUCCESS;
}

static struct branch *branch_of(CUstream stream)
{
    KT_EACH (branch, branches)
        if (branch->stream == stream)
            return branch;
    return NULL;
}

static struct branch *join_capture(CUstream stream)
{
    struct branch *branch = branch_of(stream);
    if (!branch) {
        branch = KT_PUSH(branches);
        branch->stream = stream;
    }
    return branch;
}

bool standin_is_capturing(CUstream stream)
{
    return branch_of(stream) != NULL;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    TRACED(cuStreamBeginCapture_v2, stream, mode);
    if (captured)
        RETURN(CUDA_ERROR_ILLEGAL_STATE);
    join_capture(stream);
    RETURN(cuGraphCreate(&captured, 0));
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes,
                                   const CUgraphEdgeData **edges, size_t *count)
{
    const struct branch *branch = branch_of(stream);
    (void)id;
    *status = branch ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = captured;
    *nodes = branch ? branch->dependencies.items : NULL;
    *edges = NULL;
    *count = branch ? branch->dependencies.count : 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *out)
{
    TRACED(cuStreamEndCapture, stream, out);
    if (!captured || branches.items[0].stream != stream)
        RETURN(CUDA_ERROR_ILLEGAL_STATE);
    *out = captured;
    captured = NULL;
    KT_EACH (branch, branches)
        free(branch->dependencies.items);
    branches.count = 0;
    RETURN(CUDA_SUCCESS);
}

void standin_issue(CUstream stream, const struct standin_work *work)
{
    if (work->node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
        work->node.eventRecord.event->point = standin_end_of_stream(stream);
        work->node.eventRecord.event->graph = NULL;
    } else if (work->node.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
        standin_enqueue_wait(stream, work->node.eventWait.event->point);
    } else {
        standin_enqueue(stream, work);
    }
}

CUresult standin_submit(CUstream stream, const struct standin_work *work)
{
    struct branch *branch = branch_of(stream);
    if (standin_fault())
        return standin_fault();
    if (branch) {
        struct standin_nodes *last = &branch->dependencies;
        CUgraphNode node = standin_add_node(captured, last->items, last->count, work);
        last->count = 0;
        standin_add_to(last, node);
    } else {
        struct standin_work on_stream = *work;
        on_stream.stream = stream;
        standin_issue(stream, &on_stream);
    }
    return CUDA_SUCCESS;
}

static CUresult check_event(CUevent event)
{
    return event->destroyed ? CUDA_ERROR_INVALID_HANDLE : standin_fault();
}

CUresult cuEventDestroy_v2(CUevent event)
{
    TRACED(cuEventDestroy_v2, event);
    event->destroyed = true;
    RETURN(CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    TRACED(cuEventRecord, event, stream);
    const struct branch *branch = branch_of(stream);
    event->point = standin_end_of_stream(stream);
    event->graph = branch ? captured : NULL;
    event->nodes.count = 0;
    if (branch)
        KT_EACH (node, branch->dependencies)
            standin_add_to(&event->nodes, *node);
    RETURN(check_event(event));
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    event->point = standin_end_of_context(context);
    event->graph = NULL;
    return check_event(event);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    TRACED(cuStreamWaitEvent, stream, event, flags);
    if (captured && event->graph == captured) {
        struct branch *branch = join_capture(stream);
        KT_EACH (node, event->nodes)
            standin_add_to(&branch->dependencies, *node);
    } else if (standin_is_capturing(stream)) {
        RETURN(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    } else {
        standin_enqueue_wait(stream, event->point);
    }
    RETURN(check_event(event));
}

CUresult cuEventElapsedTime(float *out, CUevent start, CUevent end)
{
#if CUDA_VERSION >= 13000
    TRACED(cuEventElapsedTime_v2, out, start, end);
#else
    TRACED(cuEventElapsedTime, out, start, end);
#endif
    *out = standin_take_slowness();
    RETURN(standin_has_reached(end->point) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
}

CUresult cuEventQuery(CUevent event)
{
    TRACED(cuEventQuery, event);
    RETURN(standin_has_reached(event->point) ? check_event(event) : CUDA_ERROR_NOT_READY);
}

CUresult cuStreamQuery(CUstream stream)
{
    TRACED(cuStreamQuery, stream);
    RETURN(standin_has_reached(standin_end_of_stream(stream)) ? standin_fault()
                                                              : CUDA_ERROR_NOT_READY);
}

CUresult cuEventSynchronize(CUevent event)
{
    TRACED(cuEventSynchronize, event);
    standin_await(event->point);
    RETURN(check_event(event));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    TRACED(cuStreamSynchronize, stream);
    if (standin_is_capturing(stream))
        RETURN(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    standin_synchronize(standin_end_of_stream(stream));
    RETURN(standin_fault());
}

#if CUDA_VERSION >= 13000
/* A Triton kernel's project is built with Triton's own cuda.h, which is older. */
extern __typeof__(cuEventElapsedTime) older_elapsed_time __asm__("cuEventElapsedTime")
    __attribute__((alias("cuEventElapsedTime_v2")));
#endif
