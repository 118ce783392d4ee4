#include "tracer/graphs/copies.h"

#include <pthread.h>

#include "common/format/transfer.h"
#include "tracer/graphs/node_launch.h"
#include "tracer/trace/transfers.h"

static bool is_freed_by(const struct kt_graph *graph, uint64_t address)
{
    for (size_t i = 0; graph->has_memory_nodes && i < graph->count; i++) {
        const struct kt_node *node = &graph->nodes[i];
        if (node->child ? is_freed_by(node->child, address)
                        : node->work.type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
                              address - node->work.memory.address < node->work.memory.size)
            return true;
    }
    return false;
}

static int queue_in_driver(const CUDA_MEMCPY3D *copy, CUstream stream, struct kt_error *err)
{
    if (copy->Height > 1 || copy->Depth > 1 || copy->srcMemoryType == CU_MEMORYTYPE_ARRAY ||
        copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return KT_CU(err, cuMemcpy3DAsync, copy, stream);
    /* A linear copy is made as one, because it may be wider than any pitch that a 3D copy accepts.
     */
    struct kt_event_row row = kt_transfer_row(copy);
    return KT_CU(err, cuMemcpyAsync, row.address, row.source, copy->WidthInBytes, stream);
}

/* Makes one end of a piece the buffer, with no gaps between its rows. */
#define USE_BUFFER(piece, side, buffer)                                                            \
    ((piece).side##MemoryType = CU_MEMORYTYPE_DEVICE, (piece).side##Device = (buffer),             \
     (piece).side##XInBytes = (piece).side##Y = (piece).side##Z = 0,                               \
     (piece).side##Pitch = (piece).WidthInBytes, (piece).side##Height = (piece).Height)

struct route {
    bool from_graph, to_graph;
    const struct kt_node_step *step;
};

static int queue_half(const CUDA_MEMCPY3D *piece, bool needs_kernel,
                      const struct kt_node_step *step, struct kt_error *err)
{
    if (!needs_kernel)
        return queue_in_driver(piece, step->stream, err);
    struct kt_event_row ends = kt_transfer_row(piece);
    struct kt_node_job job = { .task = KT_NODE_COPY,
                               .to = ends.address,
                               .from = ends.source,
                               .to_pitch = piece->dstPitch,
                               .from_pitch = piece->srcPitch,
                               .width = piece->WidthInBytes,
                               .height = piece->Height };
    return kt_node_kernel_queue(step->context, &job, step->stream, err);
}

static int queue_piece(const CUDA_MEMCPY3D *piece, const struct route *route, struct kt_error *err)
{
    CUDA_MEMCPY3D in = *piece, out = *piece;
    USE_BUFFER(in, dst, route->step->context->node_memory);
    USE_BUFFER(out, src, route->step->context->node_memory);
    if (queue_half(&in, route->from_graph, route->step, err) < 0)
        return -1;
    return queue_half(&out, route->to_graph, route->step, err);
}

/* A piece is as many rows of one slice as the buffer holds, or a part of one row. */
static int queue_pieces(const CUDA_MEMCPY3D *copy, const struct route *route, struct kt_error *err)
{
    size_t rows = kt_max(KT_NODE_MEMORY_HALF / kt_max(copy->WidthInBytes, 1), 1);
    size_t height = kt_max(copy->Height, 1);
    for (size_t z = 0; z < kt_max(copy->Depth, 1); z++)
        for (size_t y = 0; y < height; y += rows)
            for (size_t x = 0; x < copy->WidthInBytes; x += KT_NODE_MEMORY_HALF) {
                CUDA_MEMCPY3D piece = *copy;
                piece.srcXInBytes += x, piece.srcY += y, piece.srcZ += z;
                piece.dstXInBytes += x, piece.dstY += y, piece.dstZ += z;
                piece.WidthInBytes = kt_min(copy->WidthInBytes - x, KT_NODE_MEMORY_HALF);
                piece.Height = kt_min(height - y, rows);
                piece.Depth = 1;
                if (queue_piece(&piece, route, err) < 0)
                    return -1;
            }
    return 0;
}

int kt_copies_queue(const CUDA_MEMCPY3D *copy, const struct kt_node_step *step,
                    struct kt_error *err)
{
    /* This keeps the uses of a buffer in one order, which its event then gives to the streams. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct kt_event_row ends = kt_transfer_row(copy);
    struct route route = { .from_graph = is_freed_by(step->graph, ends.source),
                           .to_graph = is_freed_by(step->graph, ends.address),
                           .step = step };
    if (!route.from_graph && !route.to_graph)
        return queue_in_driver(copy, step->stream, err);
    CUevent done = step->context->node_memory_done;
    pthread_mutex_lock(&lock);
    bool is_queued = KT_CU(err, cuStreamWaitEvent, step->stream, done, 0) == 0 &&
                     queue_pieces(copy, &route, err) == 0 &&
                     KT_CU(err, cuEventRecord, done, step->stream) == 0;
    pthread_mutex_unlock(&lock);
    return is_queued ? 0 : -1;
}

int kt_copies_queue_memset(const struct kt_transfer *memset, const struct kt_node_step *step,
                           struct kt_error *err)
{
    if (!is_freed_by(step->graph, memset->address))
        return kt_transfer_queue_memset(memset, memset->address, step->stream, err);
    struct kt_node_job job = { .task = KT_NODE_FILL,
                               .to = memset->address,
                               .to_pitch = memset->pitch,
                               .width = memset->width,
                               .height = memset->height,
                               .value = memset->value,
                               .element_size = memset->element_size };
    return kt_node_kernel_queue(step->context, &job, step->stream, err);
}
