/* The application's streams: their numbers, and whether they are capturing a graph (CUDA's "stream
 * capture"). Any thread may call these functions. */
#ifndef KT_STREAMS_H
#define KT_STREAMS_H

#include "tracer/core/hooks.h"

/* Returns whether the handle means a default stream, which is one of the current context. */
static inline bool kt_stream_is_default(CUstream stream)
{
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* These two return CUPTI's numbers, which are also those that Nsight Systems shows. */
uint32_t kt_streams_id(CUcontext context, CUstream stream);
uint32_t kt_streams_device(CUcontext context, uint32_t context_id);
/* Returns the same id for a call that gives the stream no work, and so does not count as a use. */
uint32_t kt_streams_id_of_unused(CUcontext context, CUstream stream);
/* Call this when a stream is destroyed, because the driver may reuse its handle for another. */
void kt_streams_forget_handles(void);
/* Returns whether the process has used more than one stream. */
bool kt_streams_several(void);
void kt_streams_note_several(void);

/* Adds 1 as a stream capture begins, and -1 as it ends. */
void kt_streams_count_captures(int change);
/* The first of these only reads a counter. The second asks the driver. */
bool kt_any_stream_is_capturing(void);
bool kt_stream_is_capturing(CUstream stream);

/* Lets this thread make calls that a stream capture on another thread would otherwise forbid. Give
 * the result to kt_stream_capture_restore_mode() afterwards. */
CUstreamCaptureMode kt_stream_capture_relax_mode(void);
void kt_stream_capture_restore_mode(CUstreamCaptureMode mode);

#endif
