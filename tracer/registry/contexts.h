/* The application's contexts. Any thread may look one up. A context's entry
 * is never freed, so that a capture can outlive the context. modes/prepare.c fills in each entry as
 * its context is made, if the process is prepared. */
#ifndef KT_CONTEXTS_H
#define KT_CONTEXTS_H

#include "tracer/core/hooks.h"
#include "tracer/registry/own_memory.h"

#define KT_SIDE_STREAMS 7

struct kt_context {
    CUcontext handle;        /* NULL once the context is destroyed */
    bool ready;              /* it is prepared for captures */
    bool is_green;           /* its work counts as that of its primary context */
    struct kt_error failure; /* why it is not ready */
    CUdevice device;
    struct kt_capture_info info; /* only the members that describe the machine are set */
    /* The limits that the application has set, by CUlimit. They are noted as they are set, because
     * asking the driver for one can allocate. */
    uint64_t limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT + 1];

    /* What captures need in this context. The registry only holds these for the higher layers. */
    struct kt_own_memory own_memory;
    struct kt_scanner *scanner;
    void *mode_state;    /* what the mode's prepare_context() made */
    CUstream own_stream; /* for ktrace's reads of GPU memory */
    void *pool_view;     /* the staging pool as it is registered here; unmapped with the context */
    CUevent wait_event;  /* for waiting on the application's work */
    bool others_timed_out; /* the last wait for other streams reached its deadline */

    /* What running a graph node by node needs. The empty graph is made with the context's first
     * graph. */
    CUstream side_streams[KT_SIDE_STREAMS];
    CUgraphExec empty_graph;
    bool tried_empty_graph;
    /* These are made with its first graph that has memory nodes or conditional nodes. */
    CUfunction node_kernel; /* NULL unless all of them were */
    CUdeviceptr node_memory;
    CUevent node_memory_done; /* recorded after each copy through that memory */
    bool tried_node_kernel;
};

extern const struct kt_hook_table kt_context_hooks;

/* These two are for CUPTI's resource callbacks, so they do not call the driver. */
void kt_contexts_created(CUcontext handle);
void kt_contexts_destroying(CUcontext handle);
/* Returns the context that this thread's current call has created, once, or NULL. */
struct kt_context *kt_contexts_take_created(void);
/* Releases ktrace's memory in the context that this thread's current call has destroyed, if any. */
void kt_contexts_release_destroyed(void);

/* Returns NULL for a context that is unknown or destroyed. */
struct kt_context *kt_contexts_find(CUcontext handle);
/* Gives a stream's context. A green context is only a share of its primary context's
 * multiprocessors, and has that one's memory, code and events, so that one is given. */
CUresult kt_contexts_of_stream(CUstream stream, CUcontext *handle);
/* Does the same for the current context, and returns NULL if there is none. */
CUcontext kt_contexts_current(void);
/* Returns the error that has ruined a prepared context, or CUDA_SUCCESS. It waits for nothing. */
CUresult kt_contexts_fault(const struct kt_context *context);
/* Returns each context that there has been, including destroyed ones, and then NULL. */
struct kt_context *kt_contexts_at(size_t index);

#endif
