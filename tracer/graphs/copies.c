#include "tracer/graphs/copies.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/trace/transfers.h"

/* The rows of one piece, for a host function. */
struct host_copy {
    unsigned char *to;
    const unsigned char *from;
    size_t to_pitch, from_pitch, width, height;
};

static bool is_pageable(CUmemorytype type, uint64_t address)
{
    unsigned known;
    return type != CU_MEMORYTYPE_ARRAY &&
           kt_cu.cuPointerGetAttribute(&known, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
               CUDA_SUCCESS;
}

static int queue_on_gpu(const CUDA_MEMCPY3D *copy, CUstream stream, struct kt_error *err)
{
    if (copy->Height > 1 || copy->Depth > 1 || copy->srcMemoryType == CU_MEMORYTYPE_ARRAY ||
        copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return KT_CU(err, cuMemcpy3DAsync, copy, stream);
    /* A linear copy is made as one, because it may be wider than any pitch that a 3D copy accepts.
     */
    struct kt_event_row row = kt_transfer_row(copy);
    return KT_CU(err, cuMemcpyAsync, row.address, row.source, copy->WidthInBytes, stream);
}

static void CUDA_CB copy_rows(void *opaque)
{
    struct host_copy *rows = opaque;
    for (size_t y = 0; y < rows->height; y++)
        memcpy(rows->to + y * rows->to_pitch, rows->from + y * rows->from_pitch, rows->width);
    free(rows);
}

static int queue_on_host(const CUDA_MEMCPY3D *piece, CUstream stream, struct kt_error *err)
{
    struct kt_event_row ends = kt_transfer_row(piece);
    struct host_copy *rows = malloc(sizeof(*rows));
    if (!rows)
        return kt_no_memory(err);
    *rows = (struct host_copy){ .to = (void *)(uintptr_t)ends.address,
                                .from = (const void *)(uintptr_t)ends.source,
                                .to_pitch = piece->dstPitch,
                                .from_pitch = piece->srcPitch,
                                .width = piece->WidthInBytes,
                                .height = piece->Height };
    int status = KT_CU(err, cuLaunchHostFunc, stream, copy_rows, rows);
    if (status < 0)
        free(rows);
    return status;
}

/* Makes one end of a piece the bounce buffer, with no gaps between its rows. */
#define USE_BUFFER(piece, side, buffer)                                                            \
    ((piece).side##MemoryType = CU_MEMORYTYPE_HOST, (piece).side##Host = (buffer),                 \
     (piece).side##XInBytes = (piece).side##Y = (piece).side##Z = 0,                               \
     (piece).side##Pitch = (piece).WidthInBytes, (piece).side##Height = (piece).Height)

struct route {
    bool from_pageable, to_pageable;
    void *buffer;
    CUstream stream;
};

static int queue_piece(const CUDA_MEMCPY3D *piece, const struct route *route, struct kt_error *err)
{
    CUDA_MEMCPY3D in = *piece, out = *piece;
    USE_BUFFER(in, dst, route->buffer);
    USE_BUFFER(out, src, route->buffer);
    if ((route->from_pageable ? queue_on_host : queue_on_gpu)(&in, route->stream, err) < 0)
        return -1;
    return (route->to_pageable ? queue_on_host : queue_on_gpu)(&out, route->stream, err);
}

/* A piece is as many rows of one slice as the buffer holds, or a part of one row. */
static int queue_pieces(const CUDA_MEMCPY3D *copy, const struct route *route, struct kt_error *err)
{
    size_t rows = kt_max(KT_BOUNCE_SIZE / kt_max(copy->WidthInBytes, 1), 1);
    size_t height = kt_max(copy->Height, 1);
    for (size_t z = 0; z < kt_max(copy->Depth, 1); z++)
        for (size_t y = 0; y < height; y += rows)
            for (size_t x = 0; x < copy->WidthInBytes; x += KT_BOUNCE_SIZE) {
                CUDA_MEMCPY3D piece = *copy;
                piece.srcXInBytes += x, piece.srcY += y, piece.srcZ += z;
                piece.dstXInBytes += x, piece.dstY += y, piece.dstZ += z;
                piece.WidthInBytes = kt_min(copy->WidthInBytes - x, KT_BOUNCE_SIZE);
                piece.Height = kt_min(height - y, rows);
                piece.Depth = 1;
                if (queue_piece(&piece, route, err) < 0)
                    return -1;
            }
    return 0;
}

int kt_copies_queue(const CUDA_MEMCPY3D *copy, CUstream stream, const struct kt_context *context,
                    struct kt_error *err)
{
    /* This keeps the uses of a buffer in one order, which its event then gives to the streams. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct kt_event_row ends = kt_transfer_row(copy);
    struct route route = { .from_pageable = is_pageable(copy->srcMemoryType, ends.source),
                           .to_pageable = is_pageable(copy->dstMemoryType, ends.address),
                           .buffer = context->bounce_buffer,
                           .stream = stream };
    if (!route.from_pageable && !route.to_pageable)
        return queue_on_gpu(copy, stream, err);
    pthread_mutex_lock(&lock);
    bool is_queued = KT_CU(err, cuStreamWaitEvent, stream, context->bounce_done, 0) == 0 &&
                     queue_pieces(copy, &route, err) == 0 &&
                     KT_CU(err, cuEventRecord, context->bounce_done, stream) == 0;
    pthread_mutex_unlock(&lock);
    return is_queued ? 0 : -1;
}
