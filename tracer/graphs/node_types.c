#include "tracer/graphs/node_types.h"

#include <stdlib.h>
#include <string.h>

#include "common/format/transfer.h"
#include "tracer/context/operators.h"
#include "tracer/context/steps.h"
#include "tracer/core/clock.h"
#include "tracer/core/state.h"
#include "tracer/graphs/copies.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/open_recording.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/events.h"
#include "tracer/registry/functions.h"
#include "tracer/trace/calls.h"
#include "tracer/trace/launch.h"
#include "tracer/trace/transfers.h"

#define PORTABLE_CLUSTER_SIZE 8

/* ---- Kernels ---- */

static int store_kernel(struct kt_node *node, const CUDA_KERNEL_NODE_PARAMS *p, CUcontext context,
                        struct kt_error *err)
{
    CUfunction handle = p->func ? p->func : (CUfunction)p->kern;
    node->work.kernel.since = kt_quick_clock();
    CUcontext own = !p->func && p->ctx ? p->ctx : context, popped;
    bool pushed = own != context && kt_cu.cuCtxPushCurrent(own) == CUDA_SUCCESS;
    struct kt_kernel *kernel = kt_kernels_find(handle, own);
    if (pushed)
        kt_cu.cuCtxPopCurrent(&popped);
    /* One allocation holds the table of pointers that cuLaunchKernel() takes, and then the bytes
     * that they point to. */
    void **table =
        kernel ? malloc((kernel->parameter_count + 1) * sizeof(void *) + kernel->argument_size)
               : NULL;
    if (!table)
        return kt_no_memory(err);
    unsigned char *bytes = (unsigned char *)(table + kernel->parameter_count + 1);
    kt_kernel_pack(kernel, p->kernelParams, p->extra, bytes);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        table[i] = bytes + kernel->parameters[i].offset;
    free(node->work.storage);
    node->work.storage = table;
    node->work.kernel.context = p->ctx ? p->ctx : context;
    node->work.kernel.launch = (struct kt_launch){
        .kernel = kernel,
        .handle = handle,
        .config = { .gridDimX = p->gridDimX,
                    .gridDimY = p->gridDimY,
                    .gridDimZ = p->gridDimZ,
                    .blockDimX = p->blockDimX,
                    .blockDimY = p->blockDimY,
                    .blockDimZ = p->blockDimZ,
                    .sharedMemBytes = p->sharedMemBytes,
                    .numAttrs = node->work.kernel.launch.config.numAttrs },
        .parameters = table,
    };
    return 0;
}

/* Only the attributes that decide what a kernel does are copied, not those that only affect its
 * speed. */
static void read_attributes(struct kt_node *node)
{
    static const CUlaunchAttributeID ids[] = {
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        KT_PREFERRED_CLUSTER_DIMENSION,
        KT_PORTABLE_CLUSTER_MODE,
        KT_SHARED_MEMORY_MODE,
    };
    _Static_assert(KT_COUNT(ids) == KT_COUNT(node->work.kernel.attributes), "room for each");
    for (size_t i = 0; i < KT_COUNT(ids); i++) {
        CUlaunchAttribute attribute = { .id = ids[i] };
        if (kt_cu.cuGraphKernelNodeGetAttribute(node->origin, ids[i], &attribute.value) ==
                CUDA_SUCCESS &&
            !kt_all_zero(&attribute.value, kt_launch_attribute_size(ids[i])))
            node->work.kernel.attributes[node->work.kernel.launch.config.numAttrs++] = attribute;
    }
    CUlaunchAttributeValue value = { .deviceUpdatableKernelNode = { 0 } };
    kt_cu.cuGraphKernelNodeGetAttribute(node->origin,
                                        CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value);
    node->device_updatable = value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

static int read_kernel(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    CUDA_KERNEL_NODE_PARAMS kernel = { 0 };
    read_attributes(node);
    if (KT_CU(err, cuGraphKernelNodeGetParams, node->origin, &kernel) < 0)
        return -1;
    node->work.recorded = kt_recorded_launches_find(node->origin);
    return store_kernel(node, &kernel, context, err);
}

/* CUgraphNodeParams holds later versions of the parameter structs. Each begins like the earlier
 * version, so this function and the other setters copy that prefix. */
static int set_kernel(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                      struct kt_error *err)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    memcpy(&kernel, &parameters->kernel, sizeof(kernel));
    kt_launch_tensors_release(node->work.recorded.tensors);
    node->work.recorded.tensors = NULL;
    return store_kernel(node, &kernel, context, err);
}

static void trace_kernel(struct kt_node *node, struct kt_graph_trace *trace)
{
    struct kt_launch launch = kt_node_launch(node, NULL);
    const struct kt_recorded_launch *recorded = &node->work.recorded;
    launch.graph_node = trace->call->row.graph_node;
    launch.origin = recorded->is_known ? recorded->origin : trace->caller.origin;
    launch.is_at_place = recorded->is_known ? recorded->is_at_place : trace->caller.is_at_place;
    /* A model that launches a graph of itself has begun the step already. */
    if (recorded->begins_step && !kt_operators_are_in_module())
        kt_steps_replay();
    struct kt_selected_node *selected =
        kt_launch_record(trace->call, &launch) ? KT_PUSH(trace->selected) : NULL;
    if (selected)
        *selected = (struct kt_selected_node){
            .node = node,
            .id = launch.id,
            .nth = launch.nth,
            .graph_node = launch.graph_node,
            .is_passenger = launch.is_passenger,
            .origin = launch.origin,
        };
}

/* A graph keeps the limits that its functions had when it was made, but a plain launch gets the
 * limits that they have now. ktrace cannot raise them for a moment, because that would override the
 * CUDA runtime's later settings. */
static bool is_within_function_limits(struct kt_node *node)
{
    CUlaunchConfig config = kt_node_launch(node, NULL).config;
    CUfunction function;
    int shared = 0, large_clusters = 0;
    if (kt_function_resolve(node->work.kernel.launch.handle, &function) != CUDA_SUCCESS)
        return false;
    kt_cu.cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
    kt_cu.cuFuncGetAttribute(&large_clusters, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                             function);
    bool cluster_fits = true, shared_fits = config.sharedMemBytes <= (unsigned)shared;
    /* A launch that has one of the two modes sets its own limit. */
    for (const CUlaunchAttribute *a = config.attrs; a < config.attrs + config.numAttrs; a++) {
        large_clusters |= a->id == KT_PORTABLE_CLUSTER_MODE;
        shared_fits |= a->id == KT_SHARED_MEMORY_MODE;
        if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            cluster_fits = a->value.clusterDim.x * a->value.clusterDim.y * a->value.clusterDim.z <=
                           PORTABLE_CLUSTER_SIZE;
    }
    return shared_fits && (cluster_fits || large_clusters);
}

static const char *kernel_obstacle(struct kt_node *node, CUcontext context)
{
    if (node->work.kernel.context != context || !node->work.kernel.launch.kernel->described)
        return "its graph has kernels of another context";
    if (!node->disabled && !is_within_function_limits(node))
        return "a kernel in its graph needs more shared memory or a larger cluster "
               "than its function now allows";
    return NULL;
}

static int run_kernel(const struct kt_node_step *step, struct kt_error *err)
{
    struct kt_launch launch = kt_node_launch(step->node, step->stream);
    struct kt_capture_session *session = NULL;
    if (step->selected) {
        launch.id = step->selected->id;
        launch.nth = step->selected->nth;
        launch.graph_node = step->selected->graph_node;
        launch.origin = step->selected->origin;
        launch.is_passenger = step->selected->is_passenger;
        session = kt_modes_begin_launch(&launch);
    }
    CUresult result = step->relay ? kt_relay_launch(step->relay, &launch)
                                  : kt_cu.cuLaunchKernelEx(&launch.config, launch.handle,
                                                           launch.parameters, NULL);
    if (session)
        kt_modes_end_launch(session, result);
    return kt_driver_check(result, "launching a node", err);
}

/* ---- Copies ---- */

static int read_copy(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    (void)context;
    return KT_CU(err, cuGraphMemcpyNodeGetParams, node->origin, &node->work.copy);
}

static int set_copy(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                    struct kt_error *err)
{
    (void)context, (void)err;
    node->work.copy = parameters->memcpy.copyParams;
    return 0;
}

static void trace_copy(struct kt_node *node, struct kt_graph_trace *trace)
{
    struct kt_event_row event = kt_transfer_row(&node->work.copy);
    kt_call_put_event(trace->call, &event);
}

static struct kt_launch caller_of(const struct kt_node_step *step)
{
    return (struct kt_launch){ .config.hStream = step->stream, .origin.step = kt_steps_current() };
}

/* Hands the status of a node's transfer to the recording, and returns it. */
static int end_transfer(struct kt_pending_transfer *pending, int status)
{
    kt_record_transfers_end(pending, status < 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS);
    return status;
}

static int run_copy(const struct kt_node_step *step, struct kt_error *err)
{
    const CUDA_MEMCPY3D *copy = &step->node->work.copy;
    struct kt_pending_transfer *pending = NULL;
    struct kt_launch caller = caller_of(step);
    if (kt_tracer.is_recording)
        kt_transfer_record(copy, &caller, &pending);
    return end_transfer(pending, kt_copies_queue(copy, step, err));
}

/* ---- Memsets ---- */

static int read_memset(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    (void)context;
    return KT_CU(err, cuGraphMemsetNodeGetParams, node->origin, &node->work.set);
}

static int set_memset(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                      struct kt_error *err)
{
    (void)context, (void)err;
    memcpy(&node->work.set, &parameters->memset, sizeof(node->work.set));
    return 0;
}

static void trace_memset(struct kt_node *node, struct kt_graph_trace *trace)
{
    const CUDA_MEMSET_NODE_PARAMS *set = &node->work.set;
    kt_call_put_event(trace->call, &(struct kt_event_row){ .kind = KT_EVENT_MEMSET,
                                                           .address = set->dst,
                                                           .value = set->value,
                                                           .bytes = set->width * set->height *
                                                                    set->elementSize });
}

static int run_memset(const struct kt_node_step *step, struct kt_error *err)
{
    const CUDA_MEMSET_NODE_PARAMS *s = &step->node->work.set;
    struct kt_transfer transfer = { .address = s->dst,
                                    .pitch = s->pitch,
                                    .width = s->width * s->elementSize,
                                    .height = kt_max(s->height, 1),
                                    .depth = 1,
                                    .value = s->value,
                                    .element_size = s->elementSize };
    struct kt_pending_transfer *pending = NULL;
    struct kt_launch caller = caller_of(step);
    if (kt_tracer.is_recording)
        kt_record_transfer(KT_OPERATION_MEMSET, &transfer, &caller, &pending);
    return end_transfer(pending, kt_copies_queue_memset(&transfer, step, err));
}

/* ---- Host functions ---- */

static int read_host(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    (void)context;
    return KT_CU(err, cuGraphHostNodeGetParams, node->origin, &node->work.host);
}

static int set_host(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                    struct kt_error *err)
{
    (void)context, (void)err;
    memcpy(&node->work.host, &parameters->host, sizeof(node->work.host));
    return 0;
}

static void trace_host(struct kt_node *node, struct kt_graph_trace *trace)
{
    (void)node;
    kt_call_put_event(trace->call, &(struct kt_event_row){ .kind = KT_EVENT_HOST_FUNCTION });
}

static int run_host(const struct kt_node_step *step, struct kt_error *err)
{
    const CUDA_HOST_NODE_PARAMS *host = &step->node->work.host;
    kt_record_host_function();
    return KT_CU(err, cuLaunchHostFunc, step->stream, host->fn, host->userData);
}

/* ---- Events ---- */

static int read_event_wait(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    (void)context;
    return KT_CU(err, cuGraphEventWaitNodeGetEvent, node->origin, &node->work.event);
}

static int read_event_record(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    (void)context;
    return KT_CU(err, cuGraphEventRecordNodeGetEvent, node->origin, &node->work.event);
}

/* Both kinds of event node have the event as their only parameter. */
static int set_event(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                     struct kt_error *err)
{
    (void)context, (void)err;
    node->work.event = parameters->eventWait.event;
    return 0;
}

static int run_event_wait(const struct kt_node_step *step, struct kt_error *err)
{
    return KT_CU(err, cuStreamWaitEvent, step->stream, step->node->work.event, 0);
}

/* The node has no row, but later waits for its event are no longer for the record that has one. */
static void trace_event_record(struct kt_node *node, struct kt_graph_trace *trace)
{
    (void)trace;
    kt_events_forget(node->work.event);
}

static int run_event_record(const struct kt_node_step *step, struct kt_error *err)
{
    return KT_CU(err, cuEventRecord, step->node->work.event, step->stream);
}

/* ---- Batches of memory operations ---- */

static int store_batch(struct kt_node *node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch,
                       struct kt_error *err)
{
    CUstreamBatchMemOpParams *operations = calloc(batch->count + 1, sizeof(*operations));
    if (!operations)
        return kt_no_memory(err);
    free(node->work.storage);
    node->work.storage = memcpy(operations, batch->paramArray, batch->count * sizeof(*operations));
    node->work.batch = *batch;
    node->work.batch.paramArray = operations;
    return 0;
}

static int read_batch(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    (void)context;
    if (KT_CU(err, cuGraphBatchMemOpNodeGetParams, node->origin, &batch) < 0)
        return -1;
    return store_batch(node, &batch, err);
}

static int set_batch(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                     struct kt_error *err)
{
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    (void)context;
    memcpy(&batch, &parameters->memOp, sizeof(batch));
    return store_batch(node, &batch, err);
}

static int run_batch(const struct kt_node_step *step, struct kt_error *err)
{
    const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch = &step->node->work.batch;
    if (kt_tracer.is_recording)
        kt_record_refuse("a node of a graph", KT_MEMORY_OP_REFUSAL);
    return KT_CU(err, cuStreamBatchMemOp, step->stream, batch->count, batch->paramArray,
                 batch->flags);
}

/* ---- Allocations and frees ---- */

static int read_allocation(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = { 0 };
    CUdevice device = 0;
    (void)context;
    kt_cu.cuCtxGetDevice(&device);
    int status = KT_CU(err, cuGraphMemAllocNodeGetParams, node->origin, &allocation);
    node->work.memory.is_foreign = allocation.poolProps.location.id != device;
    node->work.memory.address = allocation.dptr;
    node->work.memory.size = allocation.bytesize;
    return status;
}

static int read_free(struct kt_node *node, CUcontext context, struct kt_error *err)
{
    CUdeviceptr address = 0;
    (void)context;
    int status = KT_CU(err, cuGraphMemFreeNodeGetParams, node->origin, &address);
    node->work.memory.address = address;
    return status;
}

static void put_memory_event(struct kt_graph_trace *trace, enum kt_event_kind kind,
                             const struct kt_allocation *allocation)
{
    kt_call_put_event(trace->call, &(struct kt_event_row){ .kind = kind,
                                                           .memory = KT_MEMORY_GRAPH,
                                                           .address = allocation->address,
                                                           .bytes = allocation->size });
}

/* The allocation is registered, because later launches can reach memory that a graph allocates and
 * does not free. */
static void trace_allocation(struct kt_node *node, struct kt_graph_trace *trace)
{
    struct kt_allocation allocation = { .address = node->work.memory.address,
                                        .size = node->work.memory.size,
                                        .memory = KT_MEMORY_GRAPH };
    kt_allocations_add(&allocation);
    put_memory_event(trace, KT_EVENT_ALLOC, &allocation);
}

static void trace_free(struct kt_node *node, struct kt_graph_trace *trace)
{
    struct kt_allocation allocation = { .address = node->work.memory.address };
    kt_allocations_remove(allocation.address, &allocation);
    put_memory_event(trace, KT_EVENT_FREE, &allocation);
    node->work.memory.size = allocation.size;
}

static const char *allocation_obstacle(struct kt_node *node, CUcontext context)
{
    (void)context;
    return node->work.memory.is_foreign ? "its graph allocates memory on another GPU" : NULL;
}

static const char *free_obstacle(struct kt_node *node, CUcontext context)
{
    (void)context;
    return node->work.memory.size ? NULL : "its graph frees memory that is not allocated";
}

/* The memory is mapped throughout the launch, so these two only tell captures when it is alive. */
void kt_node_list_memory(const struct kt_node *node, bool is_live)
{
    struct kt_allocation allocation = { .address = node->work.memory.address,
                                        .size = node->work.memory.size,
                                        .memory = KT_MEMORY_GRAPH,
                                        .is_stepped = true };
    if (is_live)
        kt_allocations_add(&allocation);
    else
        kt_allocations_remove(allocation.address, &allocation);
}

static int run_memory_node(const struct kt_node_step *step, struct kt_error *err)
{
    (void)err;
    kt_node_list_memory(step->node, step->node->work.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    return 0;
}

/* ---- Conditional nodes ---- */

static void trace_conditional(struct kt_node *node, struct kt_graph_trace *trace)
{
    (void)node;
    kt_call_put_event(trace->call, &(struct kt_event_row){ .kind = KT_EVENT_CONDITIONAL });
}

/* ---- The table ---- */

static const struct kt_node_type types[] = {
    { .type = CU_GRAPH_NODE_TYPE_KERNEL,
      .in_driver = KT_NODE_CAN_BE_DISABLED,
      .read = read_kernel,
      .set = set_kernel,
      .trace = trace_kernel,
      .find_obstacle = kernel_obstacle,
      .run = run_kernel },
    { .type = CU_GRAPH_NODE_TYPE_MEMCPY,
      .in_driver = KT_NODE_CAN_BE_DISABLED,
      .read = read_copy,
      .set = set_copy,
      .trace = trace_copy,
      .run = run_copy },
    { .type = CU_GRAPH_NODE_TYPE_MEMSET,
      .in_driver = KT_NODE_CAN_BE_DISABLED,
      .read = read_memset,
      .set = set_memset,
      .trace = trace_memset,
      .run = run_memset },
    { .type = CU_GRAPH_NODE_TYPE_HOST,
      .read = read_host,
      .set = set_host,
      .trace = trace_host,
      .run = run_host },
    { .type = CU_GRAPH_NODE_TYPE_GRAPH, .has_child = true, .in_driver = KT_NODE_DOES_NO_WORK },
    { .type = CU_GRAPH_NODE_TYPE_EMPTY, .in_driver = KT_NODE_DOES_NO_WORK },
    { .type = CU_GRAPH_NODE_TYPE_WAIT_EVENT,
      .read = read_event_wait,
      .set = set_event,
      .run = run_event_wait },
    { .type = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
      .read = read_event_record,
      .set = set_event,
      .trace = trace_event_record,
      .run = run_event_record },
    { .type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
      .read = read_batch,
      .set = set_batch,
      .run = run_batch },
    { .type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
      .in_driver = KT_NODE_DOES_NO_WORK,
      .read = read_allocation,
      .trace = trace_allocation,
      .find_obstacle = allocation_obstacle,
      .run = run_memory_node },
    { .type = CU_GRAPH_NODE_TYPE_MEM_FREE,
      .in_driver = KT_NODE_DOES_NO_WORK,
      .read = read_free,
      .trace = trace_free,
      .find_obstacle = free_obstacle,
      .run = run_memory_node },
    { .type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .trace = trace_conditional },
};

const struct kt_node_type *kt_node_type_of(const struct kt_node *node)
{
    static const struct kt_node_type other = {
        .obstacle =
            "its graph has external semaphores, or nodes of a kind that ktrace does not know"
    };
    for (size_t i = 0; i < KT_COUNT(types); i++)
        if (types[i].type == node->work.type)
            return &types[i];
    return &other;
}
