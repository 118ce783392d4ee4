/* The application's contexts, each prepared for captures as it is made. */
#ifndef KT_CONTEXTS_H
#define KT_CONTEXTS_H

#include "common/format/schema.h"
#include "tracer/capture/scanner.h"
#include "tracer/modes/watch_pass.h"

#define KT_SIDE_STREAMS 7

struct kt_context {
    CUcontext handle;
    bool ready;
    struct kt_error failure; /* why it is not */
    struct kt_scanner scanner;
    struct kt_watch_pass watch_pass;
    CUevent probed;
    CUevent wait_event; /* for waiting on the application's work */
    CUdevice device;
    struct kt_capture_info info; /* the members that describe the machine */
    bool others_timed_out;       /* the last wait for other streams ran out */
    /* Those that the application has set, by CUlimit. Asking the driver for one can allocate. */
    uint64_t limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT + 1];
    /* For running graphs node by node; made with the context's first graph. */
    CUstream side_streams[KT_SIDE_STREAMS];
    CUgraphExec empty_graph;
};

/* From resource callbacks. */
void kt_contexts_created(CUcontext handle);
void kt_contexts_destroying(CUcontext handle);

/* Never freed, so that a capture can outlive the context. NULL for an unknown one. */
struct kt_context *kt_contexts_find(CUcontext handle);
/* Every context that there has been, and then NULL. One that is destroyed has no handle. */
struct kt_context *kt_contexts_at(size_t index);

/* Lets this thread make calls that a stream recording on another thread would otherwise forbid.
 * Hand the result to kt_stream_capture_restore_mode(). */
CUstreamCaptureMode kt_stream_capture_relax_mode(void);
void kt_stream_capture_restore_mode(CUstreamCaptureMode mode);

#endif
