/* A stand-in for libcuda and libcupti, so that CI can run ktrace's real library, recorder and
 * commands. Device memory is host memory, and a kernel runs on the CPU, inside its launch call
 * unless its stream is held up. It imitates the driver's interface as far as ktrace depends on it,
 * and says nothing about how a GPU behaves. */
#ifndef STANDIN_H
#define STANDIN_H

#include <cuda.h>
#include <cupti.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STANDIN_DEVICES 2

/* driver.c */

struct CUctx_st {
    uint32_t id;
    CUdevice device;
    bool alive;
    CUresult fault;
};
CUcontext standin_context(void);
/* Returns the sticky error of the current context. */
CUresult standin_fault(void);
/* Contexts, modules and streams are numbered from one sequence. */
uint32_t standin_new_id(void);
/* Returns zeroed memory that is never freed, so a handle can be checked after it was destroyed. */
void *standin_new(size_t size);
/* Whether STANDIN_REFUSE names this call, which then fails. Only some calls ask. */
bool standin_refuses(const char *call);
/* Returns the number in a variable, or `otherwise`. */
int standin_number(const char *variable, int otherwise);

/* Defines a call that only hands out a value, through its parameter `out`. */
#define GIVES(function, value, ...)                                                                \
    CUresult function(__VA_ARGS__)                                                                 \
    {                                                                                              \
        *out = (value);                                                                            \
        return CUDA_SUCCESS;                                                                       \
    }

/* kernels.cpp and own_kernels/ */

#define STANDIN_KERNEL_LIMIT 48
#define STANDIN_PARAMETER_LIMIT 8

struct standin_kernel {
    const char *name;
    size_t parameter_count, offsets[STANDIN_PARAMETER_LIMIT], sizes[STANDIN_PARAMETER_LIMIT];
    /* Returns false when the kernel faults. */
    bool (*run)(const CUlaunchConfig *config, void **arguments);
};

const struct standin_kernel *standin_find_kernel(const char *name);
const struct standin_kernel *standin_kernel_at(size_t index); /* NULL after the last */
bool standin_find_variable(const char *name, CUdeviceptr *address, size_t *size);
void standin_reset_variables(void);
extern const struct standin_kernel standin_sift, standin_probe, standin_digest, standin_node,
    standin_collect, standin_triton;

/* edits.c */

/* Returns the milliseconds between two events: 1, or 5 if a slow edit has run since the last call.
 */
float standin_take_slowness(void);
/* A cubin that holds one of the marks in edits.c stands for a build with an edited kernel. */
void standin_note_edit(CUmodule module, const void *image, size_t size);
/* Returns the kernel as it is in that module, or NULL if the edit removed it. */
const struct standin_kernel *standin_edited(CUmodule module, const struct standin_kernel *kernel);

/* modules.c and libraries.c */

/* A CUkernel points to one of these too, because launches take either kind of handle. */
struct CUfunc_st {
    const struct standin_kernel *kernel;
    CUmodule module;   /* only a CUfunction has one */
    CUlibrary library; /* only a CUkernel has one */
    int attributes[32];
};

/* These load into and unload from a context, and tell CUPTI's subscriber. */
CUmodule standin_load_module(CUcontext context, const void *image);
void standin_unload_module(CUmodule module);
void standin_forget_modules(CUcontext context);
CUresult standin_parameter(const struct standin_kernel *kernel, size_t index, size_t *offset,
                           size_t *size);
/* Returns the CUfunction for either kind of handle, and loads a CUkernel's module if need be. */
CUfunction standin_resolve(CUfunction handle, CUcontext context);

/* memory.c and textures.c */

void standin_add_range(CUdeviceptr address, size_t size, CUmemorytype type);
CUresult standin_remove_ranges(CUdeviceptr address, size_t size);

/* The elements of a CUDA array, or linear memory that is seen as rows and slices. */
struct standin_block {
    unsigned char *bytes;
    size_t pitch, rows, slices;
};
struct standin_block standin_array_block(CUarray array);
/* Returns the element of a texture or surface at these coordinates, or NULL if there is none. */
float *standin_texel(CUtexObject object, float x, float y, float z, unsigned level);
void standin_forget_textures(CUcontext context);

/* work.c */

/* The values of a graph's conditional handles, which are numbered from 1. */
struct standin_conditions {
    size_t count;
    unsigned values[32];
};

/* Serves as cudaGraphSetConditional(). Returns false if the running kernel's graph lacks the
 * handle. */
bool standin_set_condition(uint64_t handle, unsigned value);

/* One operation, whether it is on a stream or in a graph. */
struct standin_work {
    CUgraphNodeParams node;
    CUfunction function; /* a kernel's handle, resolved */
    CUlaunchAttribute attributes[4];
    unsigned attribute_count;
    struct standin_conditions *conditions; /* of the graph that is being launched, or NULL */
    /* The rest is only for its activity record. */
    CUstream stream;
    uint64_t graph_node;
    bool in_conditional;
};

/* Replaces the caller's arguments or memory operations, to which `work` points, with copies. */
void standin_keep(struct standin_work *work);
/* Does a kernel, copy, memset, host function or memory operation now. Returns false on a fault. */
bool standin_perform(const struct standin_work *work);
/* Tells what kind of memory each end of a copy is in, as CUPTI names it. */
CUpti_ActivityMemoryKind standin_source_kind(const CUDA_MEMCPY3D *copy);
CUpti_ActivityMemoryKind standin_target_kind(const CUDA_MEMCPY3D *copy);

/* queue.c */

/* A place in the queue. It is reached when the work before it, on one stream or on all the streams
 * of a context, has finished. All zeros is a place that has always been reached. */
struct standin_point {
    CUcontext context;
    CUstream stream;
    bool every_stream;
    uint64_t ticket;
};

struct standin_point standin_end_of_stream(CUstream stream);
struct standin_point standin_end_of_context(CUcontext context);
void standin_enqueue(CUstream stream, const struct standin_work *work);
void standin_enqueue_wait(CUstream stream, struct standin_point point);
bool standin_has_reached(struct standin_point point);
void standin_await(struct standin_point point);
/* Waits as standin_await() does, and then for the simulated GPU of pace.c. */
void standin_synchronize(struct standin_point point);
/* A kernel calls this instead of spinning. If it returns true the kernel must return at once, and
 * is run again later from its start. It returns false once the kernel has run for that long. */
bool standin_yield(unsigned milliseconds);

/* streams.c */

bool standin_is_capturing(CUstream stream);
/* Queues the work, or adds it to the graph that the stream is capturing. */
CUresult standin_submit(CUstream stream, const struct standin_work *work);
/* Queues work of any kind but a graph, event records and waits included. */
void standin_issue(CUstream stream, const struct standin_work *work);

/* graphs.c */

struct standin_nodes { /* a KT_ARRAY */
    CUgraphNode *items;
    size_t count, capacity;
};

struct CUgraphNode_st {
    struct standin_work work;
    struct standin_nodes dependencies;
    CUgraph child;      /* a child graph, or the body of a conditional node */
    CUgraphNode origin; /* the node that this one is a clone of */
    bool disabled, destroyed;
    struct standin_point done; /* set while a launch is being queued */
};

struct CUgraph_st {
    struct standin_nodes nodes;
    struct standin_conditions defaults;
    bool destroyed;
};

void standin_add_to(struct standin_nodes *list, CUgraphNode node);
CUgraphNode standin_add_node(CUgraph graph, const CUgraphNode *dependencies, size_t count,
                             const struct standin_work *work);
/* Gives a node these parameters, and leaves its launch attributes as they are. */
void standin_set_node(CUgraphNode node, const CUgraphNodeParams *parameters);
CUgraph standin_clone(CUgraph graph);

/* cupti.c */

struct standin_frame {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
};

/* These tell the subscriber of a call. TRACED() begins one, and RETURN() ends it. */
struct standin_frame standin_enter(CUpti_CallbackId id, const void *parameters);
CUresult standin_leave(struct standin_frame *frame, CUresult result);
#define TRACED(function, ...)                                                                      \
    function##_params parameters = { __VA_ARGS__ };                                                \
    struct standin_frame frame = standin_enter(CUPTI_DRIVER_TRACE_CBID_##function, &parameters)
#define RETURN(result) return standin_leave(&frame, (result))

/* Reports each call whose name the subscriber has asked for, with no parameters. */
void standin_make_named_calls(void);
void standin_resource(CUpti_CallbackId id, CUcontext context, void *descriptor);
/* Returns the correlation id of the call that this thread is in. */
uint32_t standin_correlation(void);
uint64_t standin_now(void);
/* A shared CUPTI refuses the first form of the activity calls. */
extern bool standin_cupti_is_shared;
/* Defines the _v2 form of a function of CUPTI, whether or not the headers declare it. */
#define STANDIN_V2(function, ...)                                                                  \
    CUptiResult standin_##function(__VA_ARGS__) __asm__(#function "_v2");                          \
    CUptiResult standin_##function(__VA_ARGS__)

/* activity.c */

/* Where the activity record of unfinished work is. All zeros means that the work has none. */
struct standin_record {
    uint64_t buffer_number;
    size_t offset;
};

/* From now on, the record of each copy of this thread stands for so many. */
void standin_merge_copies(int count);
/* Records work that has just run, from `start` to now. */
void standin_record_finished(const struct standin_work *work, uint64_t start);
/* Records work that has yet to finish, and gives that record its times when it has. */
struct standin_record standin_record_begin(const struct standin_work *work);
void standin_record_end(struct standin_record record, uint64_t start);

/* sanitizer.c, and what it needs of kernels.cpp */

bool standin_run_kernel(const struct standin_kernel *kernel, const CUlaunchConfig *config,
                        void **arguments);
void standin_see_atomic(const void *address, size_t size);
unsigned standin_running_block(void);
unsigned standin_running_thread(void);

/* pace.c */

/* Moves the times of some work to its place in the simulated GPU's queue. `kernel` is a name, or
 * NULL for a copy or a memset. */
void standin_schedule(const char *kernel, uint64_t *start, uint64_t *end);
/* Waits for the end of that queue. */
void standin_drain(void);
void standin_slow_call(void);
/* Once work is queued, the time that this gives moves on by at most 1 ms from call to call. */
uint64_t standin_without_stalls(uint64_t now);

#ifdef __cplusplus
}
#endif

#endif
