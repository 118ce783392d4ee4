#include "tests/apps/graph_building.h"

#include <stdio.h>

CUstream stream, side;
CUdeviceptr words[4], flag;
unsigned *pinned;

void set_up(void)
{
    CUdeviceptr buffer = upload(NULL, KT_COUNT(words) * sizeof(unsigned));
    for (size_t i = 0; i < KT_COUNT(words); i++)
        words[i] = buffer + i * sizeof(unsigned);
    flag = upload(NULL, sizeof(unsigned));
    stream = new_stream();
    side = new_stream();
    CHECK(cuMemHostAlloc((void **)&pinned, KT_COUNT(words) * sizeof(unsigned), 0));
    CHECK(cuCtxSynchronize());
}

void report(size_t count)
{
    CHECK(cuMemcpyDtoHAsync(pinned, words[0], count * sizeof(unsigned), stream));
    CHECK(cuMemsetD32Async(words[0], 0, KT_COUNT(words), stream));
    CHECK(cuStreamSynchronize(stream));
    for (size_t i = 0; i < count; i++)
        printf("%u%c", pinned[i], i + 1 < count ? ' ' : '\n');
}

void launch_and_report(CUgraphExec executable, size_t count)
{
    CHECK(cuGraphLaunch(executable, stream));
    report(count);
}

CUevent new_event(void)
{
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

void append_slowly(CUstream on, CUdeviceptr word, unsigned digit)
{
    append_later(on, word, digit, flag, SLOW_MILLISECONDS);
}

/* Stream capture */

void begin_capture(void)
{
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph end_capture(void)
{
    CUgraph graph;
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

void order(CUstream first, CUstream then)
{
    CUevent event = new_event();
    CHECK(cuEventRecord(event, first));
    CHECK(cuStreamWaitEvent(then, event, 0));
}

void append_with(CUlaunchAttribute attribute, unsigned blocks, unsigned digit)
{
    CUlaunchConfig config = { .gridDimX = blocks,
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = 1,
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .hStream = stream,
                              .attrs = &attribute,
                              .numAttrs = 1 };
    CHECK(cuLaunchKernelEx(&config, kernel(APPEND), (void *[]){ &words[0], &digit }, NULL));
}

void append_in_cluster(unsigned blocks, unsigned digit)
{
    append_with((CUlaunchAttribute){ .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                     .value.clusterDim = { blocks, 1, 1 } },
                blocks, digit);
}

CUgraph two_digits(unsigned first)
{
    begin_capture();
    append(stream, words[0], first);
    append(stream, words[0], first + 1);
    return end_capture();
}

/* Building node by node */

CUgraph new_graph(void)
{
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

CUgraphNode add(CUgraph graph, CUgraphNode after, CUgraphNodeParams parameters)
{
    CUgraphNode node;
    CHECK(cuGraphAddNode_v2(&node, graph, after ? &after : NULL, NULL, after ? 1 : 0, &parameters));
    return node;
}

void add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to)
{
    CHECK(cuGraphAddDependencies_v2(graph, &from, &to, NULL, 1));
}

CUgraphNodeParams node_of(CUgraphNodeType type)
{
    CUgraphNodeParams node;
    memset(&node, 0, sizeof(node));
    node.type = type;
    return node;
}

CUgraphNodeParams kernel_node(const char *name, unsigned threads, void **arguments)
{
    CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_KERNEL);
    node.kernel.func = kernel(name);
    node.kernel.gridDimX = node.kernel.gridDimY = node.kernel.gridDimZ = 1;
    node.kernel.blockDimX = threads;
    node.kernel.blockDimY = node.kernel.blockDimZ = 1;
    node.kernel.kernelParams = arguments;
    return node;
}

CUgraphNodeParams child_node(CUgraph child)
{
    CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_GRAPH);
    node.graph.graph = child;
    return node;
}

CUgraphNodeParams copy_node(CUdeviceptr to, CUdeviceptr from, size_t width, size_t height)
{
    CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_MEMCPY);
    CUDA_MEMCPY3D *copy = &node.memcpy.copyParams;
    node.memcpy.copyCtx = context;
    copy->srcMemoryType = copy->dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy->srcDevice = from;
    copy->dstDevice = to;
    copy->srcPitch = copy->dstPitch = height > 1 ? PITCH : width;
    copy->srcHeight = copy->dstHeight = copy->Height = height;
    copy->WidthInBytes = width;
    copy->Depth = 1;
    return node;
}

CUgraphNodeParams host_copy_node(void *to, void *from, CUdeviceptr device, size_t width,
                                 size_t height, size_t depth)
{
    CUgraphNodeParams node = copy_node(device, device, width, height);
    CUDA_MEMCPY3D *copy = &node.memcpy.copyParams;
    copy->Depth = depth;
    copy->srcHost = from;
    copy->dstHost = to;
    copy->srcMemoryType = from ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    copy->dstMemoryType = to ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return node;
}

CUgraphNodeParams memset_node(CUdeviceptr to, unsigned value, unsigned element_size, size_t rows)
{
    CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_MEMSET);
    node.memset = (CUDA_MEMSET_NODE_PARAMS_v2){ .dst = to,
                                                .pitch = PITCH,
                                                .value = value,
                                                .elementSize = element_size,
                                                .width = 3,
                                                .height = rows,
                                                .ctx = context };
    return node;
}

void increment(void *value)
{
    ++*(unsigned *)value;
}

CUgraphNodeParams host_node(unsigned *counter)
{
    CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_HOST);
    node.host = (CUDA_HOST_NODE_PARAMS_v2){ .fn = increment, .userData = counter };
    return node;
}

CUgraphNodeParams event_node(CUgraphNodeType type, CUevent event)
{
    CUgraphNodeParams node = node_of(type);
    if (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        node.eventWait.event = event;
    else
        node.eventRecord.event = event;
    return node;
}

CUgraphNodeParams write_node(CUstreamBatchMemOpParams *operation, CUdeviceptr to, unsigned value)
{
    CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
    memset(operation, 0, sizeof(*operation));
    operation->writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    operation->writeValue.address = to;
    operation->writeValue.value = value;
    node.memOp.ctx = context;
    node.memOp.count = 1;
    node.memOp.paramArray = operation;
    return node;
}

CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable;
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

CUgraphExec instantiate_and_destroy(CUgraph graph)
{
    CUgraphExec executable = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    return executable;
}

void set_node(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams parameters)
{
    CHECK(cuGraphExecNodeSetParams(executable, node, &parameters));
}

void set_node_by_kind(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams to)
{
    union {
        CUDA_KERNEL_NODE_PARAMS kernel;
        CUDA_MEMSET_NODE_PARAMS set;
        CUDA_HOST_NODE_PARAMS host;
        CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    } earlier;
    memcpy(&earlier, to.reserved1, sizeof(earlier));
    switch (to.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        CHECK(cuGraphExecKernelNodeSetParams(executable, node, &earlier.kernel));
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        CHECK(cuGraphExecMemcpyNodeSetParams(executable, node, &to.memcpy.copyParams, context));
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        CHECK(cuGraphExecMemsetNodeSetParams(executable, node, &earlier.set, context));
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        CHECK(cuGraphExecHostNodeSetParams(executable, node, &earlier.host));
        break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        CHECK(cuGraphExecBatchMemOpNodeSetParams(executable, node, &earlier.batch));
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        CHECK(cuGraphExecEventWaitNodeSetEvent(executable, node, to.eventWait.event));
        break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        CHECK(cuGraphExecEventRecordNodeSetEvent(executable, node, to.eventRecord.event));
        break;
    default:
        CHECK(cuGraphExecChildGraphNodeSetParams(executable, node, to.graph.graph));
    }
}
