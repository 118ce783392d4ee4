/* Scenarios that launch graphs. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/apps/graph_building.h"

/* Entry points that cuda.h hides behind their later versions, or behind a compiler option. */
CUresult instantiate_v1(CUgraphExec *, CUgraph, CUgraphNode *, char *,
                        size_t) __asm__("cuGraphInstantiate");
CUresult instantiate_v2(CUgraphExec *, CUgraph, CUgraphNode *, char *,
                        size_t) __asm__("cuGraphInstantiate_v2");
CUresult update_v1(CUgraphExec, CUgraph, CUgraphNode *,
                   CUgraphExecUpdateResult *) __asm__("cuGraphExecUpdate");
CUresult
set_kernel_v1(CUgraphExec, CUgraphNode,
              const CUDA_KERNEL_NODE_PARAMS_v1 *) __asm__("cuGraphExecKernelNodeSetParams");
CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS *);
CUresult cuGraphLaunch_ptsz(CUgraphExec, CUstream);

/* Graphs that can be run node by node */

/* Kernels among copies, a memset, a host function and a branch, launched three times. */
static void captured(long unused)
{
    set_up();
    begin_capture();
    append(stream, words[0], 1);
    CHECK(cuMemcpyDtoHAsync(pinned, words[0], sizeof(*pinned), stream));
    CHECK(cuLaunchHostFunc(stream, increment, pinned));
    CHECK(cuMemcpyHtoDAsync(words[0], pinned, sizeof(*pinned), stream));
    order(stream, side);
    append(stream, words[0], 3);
    CHECK(cuMemsetD32Async(words[1], 6, 2, side));
    append(side, words[1], 4);
    order(side, stream);
    append_in_cluster(2, 5);
    CUgraphExec executable = instantiate_and_destroy(end_capture());
    for (int i = 0; i < 3; i++)
        launch_and_report(executable, 3);
    CHECK(cuGraphExecDestroy(executable));
}

struct chain {
    CUgraph graph;
    CUgraphNode first, child, last;
};

/* Appends four digits, of which a child graph appends the middle two. */
static struct chain chain(unsigned digit)
{
    struct chain c = { .graph = new_graph() };
    c.first = add(c.graph, NULL, DIGIT(0, digit));
    c.child = add(c.graph, c.first, child_node(two_digits(digit + 1)));
    c.last = add(c.graph, c.child, DIGIT(0, digit + 3));
    return c;
}

/* The same chain, with its nodes added in the reverse of the order in which they run. */
static CUgraph reversed_chain(unsigned digit)
{
    CUgraph graph = new_graph();
    CUgraphNode last = add(graph, NULL, DIGIT(0, digit + 3));
    CUgraphNode child = add(graph, NULL, child_node(two_digits(digit + 1)));
    add_edge(graph, child, last);
    add_edge(graph, add(graph, NULL, DIGIT(0, digit)), child);
    return graph;
}

static void reversed(long unused)
{
    set_up();
    launch_and_report(instantiate_and_destroy(reversed_chain(1)), 1);
}

static void updated(long unused)
{
    CUgraphExecUpdateResultInfo result;
    set_up();
    struct chain c = chain(1);
    CUgraphExec executable = instantiate(c.graph);
    CUgraphNodeParams nine = DIGIT(0, 9);
    CHECK(cuGraphNodeSetParams(c.last, &nine)); /* this changes only the source graph */
    launch_and_report(executable, 1);
    set_node_by_kind(executable, c.first, nine);
    launch_and_report(executable, 1);
    set_node_by_kind(executable, c.child, child_node(two_digits(7)));
    launch_and_report(executable, 1);
    CHECK(cuGraphNodeSetEnabled(executable, c.last, 0));
    launch_and_report(executable, 1);
    CUgraph other = reversed_chain(3);
    CHECK(cuGraphExecUpdate(executable, other, &result));
    CHECK(cuGraphDestroy(other));
    launch_and_report(executable, 1);
    set_node(executable, c.last, DIGIT(0, 1));
    CHECK(cuGraphNodeSetEnabled(executable, c.last, 1));
    if (cuGraphExecUpdate(executable, two_digits(8), &result) == CUDA_SUCCESS)
        puts("an update with another topology was accepted");
    launch_and_report(executable, 1);
}

/* Every call that instantiates, and the older calls that update. */
static void variants(long unused)
{
    CUgraphExec executables[4];
    CUgraphNode bad;
    CUgraphExecUpdateResult result;
    CUDA_KERNEL_NODE_PARAMS_v1 earlier;
    set_up();
    struct chain c = chain(1);
    CHECK(instantiate_v1(&executables[0], c.graph, &bad, NULL, 0));
    CHECK(instantiate_v2(&executables[1], two_digits(2), &bad, NULL, 0));
    CHECK(cuGraphInstantiateWithParams(&executables[2], two_digits(3),
                                       &(CUDA_GRAPH_INSTANTIATE_PARAMS){ 0 }));
    CHECK(cuGraphInstantiateWithParams_ptsz(&executables[3], two_digits(4),
                                            &(CUDA_GRAPH_INSTANTIATE_PARAMS){ 0 }));
    for (size_t i = 0; i < KT_COUNT(executables); i++)
        launch_and_report(executables[i], 1);
    CUgraphNodeParams nine = DIGIT(0, 9);
    memcpy(&earlier, &nine.kernel, sizeof(earlier));
    CHECK(set_kernel_v1(executables[0], c.first, &earlier));
    launch_and_report(executables[0], 1);
    CHECK(update_v1(executables[1], two_digits(7), &bad, &result));
    CHECK(cuGraphLaunch_ptsz(executables[1], NULL));
    CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    report(1);
}

/* A chain with a node of every kind that can be run on a stream. It is launched as it was built,
 * and twice more after its nodes were changed: by the calls for each kind, and by the general one.
 */
static void every_kind(long unused)
{
    enum { ROUNDS = 3, AREA_SIZE = 8 * PITCH };
    unsigned calls[ROUNDS] = { 0 };
    CUgraphNode nodes[11];
    CUgraphExec executable = NULL;
    CUdeviceptr area = upload(NULL, AREA_SIZE);
    set_up();
    for (unsigned round = 0; round < ROUNDS; round++) {
        CUevent before = new_event(), after = new_event();
        CUstreamBatchMemOpParams operation;
        CUgraphNodeParams steps[KT_COUNT(nodes)] = {
            DIGIT(1, 1 + round),
            event_node(CU_GRAPH_NODE_TYPE_WAIT_EVENT, before),
            DIGIT(0, 2),
            memset_node(words[1], 4 + round, sizeof(unsigned), 1),
            write_node(&operation, words[2], 70 + round),
            host_node(&calls[round]),
            SLOW_DIGIT(0, 3 + round),
            host_copy_node(&pinned[round], NULL, words[0], sizeof(*pinned), 1, 1),
            event_node(CU_GRAPH_NODE_TYPE_EVENT_RECORD, after),
            child_node(two_digits(5 + round)),
            DIGIT(3, 8),
        };
        CUgraph graph = executable ? NULL : new_graph();
        for (size_t i = 0; i < KT_COUNT(nodes); i++)
            if (round == 0)
                nodes[i] = add(graph, i ? nodes[i - 1] : NULL, steps[i]);
            else if (round == 1)
                set_node_by_kind(executable, nodes[i], steps[i]);
            else
                set_node(executable, nodes[i], steps[i]);
        if (round == 0) {
            CUgraphNode last =
                add(graph, nodes[KT_COUNT(nodes) - 1], node_of(CU_GRAPH_NODE_TYPE_EMPTY));
            for (size_t size = 1; size <= 4; size *= 2) {
                last = add(graph, last, memset_node(area + 32 * size, 0x51, (unsigned)size, 1));
                last =
                    add(graph, last, memset_node(area + 32 * size + 16, 0x62, (unsigned)size, 2));
            }
            add(graph, last, copy_node(area + AREA_SIZE / 2, area, 256, 2));
            executable = instantiate(graph);
        }
        memset(&operation, 0, sizeof(operation));
        pinned[round] = 0;
        CHECK(cuMemsetD8Async(area, 0, AREA_SIZE, stream));
        append_slowly(side, words[0], 1);
        CHECK(cuEventRecord(before, side));
        CHECK(cuGraphLaunch(executable, stream));
        CHECK(cuEventSynchronize(after));
        printf("%u: ", pinned[round]);
        report(4);
        account(area, AREA_SIZE);
    }
    printf("%u %u %u\n", calls[0], calls[1], calls[2]);
}

/* Slow kernels stand before each place where one stream must wait for another: the graph's start,
 * a fork, a join and the graph's end. */
static void branches(long unused)
{
    set_up();
    CUgraph graph = new_graph();
    CUgraphNode root = add(graph, NULL, SLOW_DIGIT(0, 1));
    add(graph, NULL, DIGIT(3, 8));
    CUgraphNode left = add(graph, root, node_of(CU_GRAPH_NODE_TYPE_EMPTY));
    CUgraphNode right = add(graph, root, copy_node(words[1], words[0], sizeof(unsigned), 1));
    right = add(graph, right, SLOW_DIGIT(1, 2));
    CUgraphNode join = add(graph, left, DIGIT(1, 3));
    add_edge(graph, right, join);
    add(graph, join, node_of(CU_GRAPH_NODE_TYPE_EMPTY));
    add(graph, join, SLOW_DIGIT(2, 4));
    CUgraphExec executable = instantiate_and_destroy(graph);
    append_slowly(stream, words[3], 7);
    launch_and_report(executable, 4);
}

/* One branch spins until the other has run. */
static void spinning(long unused)
{
    set_up();
    begin_capture();
    append(stream, words[0], 4);
    order(stream, side);
    append_later(stream, words[0], 1, flag, 5000);
    append(side, flag, 1);
    order(side, stream);
    launch_and_report(instantiate_and_destroy(end_capture()), 1);
}

/* One executable is launched on two streams in turn, and destroyed while it is still running. */
static void two_streams(long unused)
{
    set_up();
    begin_capture();
    append(stream, words[0], 1);
    append_slowly(stream, words[0], 2);
    CUgraphExec executable = instantiate_and_destroy(end_capture());
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuGraphLaunch(executable, side));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuGraphExecDestroy(executable));
    report(1);
}

/* Nodes name their kernel by a CUkernel, as those of the CUDA runtime do. */
static void of_a_library(long unused)
{
    CUkernel handle;
    set_up();
    CUgraphNodeParams node = DIGIT(0, 1);
    CHECK(cuLibraryGetKernel(&handle, load_library(), APPEND));
    node.kernel.func = NULL;
    node.kernel.kern = handle;
    node.kernel.ctx = context;
    CUgraph graph = new_graph();
    CUgraphNode first = add(graph, NULL, node);
    begin_capture();
    CHECK(cuLaunchKernel((CUfunction)handle, 1, 1, 1, 1, 1, 1, 0, stream,
                         (void *[]){ &words[0], &(unsigned){ 2 } }, NULL));
    add(graph, first, child_node(end_capture()));
    CUgraphExec executable = instantiate(graph);
    launch_and_report(executable, 1);
    *(unsigned *)node.kernel.kernelParams[1] = 3;
    set_node_by_kind(executable, first, node);
    launch_and_report(executable, 1);
}

/* A number goes through pageable memory behind a slow kernel, so a copy that is made too soon gets
 * an old one. Two more branches copy several MiB up and down: as one row, and as slices of rows. */
static void pageable(long unused)
{
    enum { ROWS = 2500, SLICES = 2, SIZE = SLICES * ROWS * PITCH };
    static unsigned char source[SIZE], targets[2][SIZE];
    static unsigned value;
    const size_t shapes[2][3] = { { SIZE - 3, 1, 1 }, { PITCH - 5, ROWS, SLICES } };
    for (size_t i = 0; i < SIZE; i++)
        source[i] = (unsigned char)(i % 251 + 1);
    set_up();
    CUgraph graph = new_graph();
    CUgraphNode last = add(graph, add(graph, NULL, DIGIT(0, 1)), SLOW_DIGIT(0, 2));
    last = add(graph, last, host_copy_node(&value, NULL, words[0], sizeof(value), 1, 1));
    last = add(graph, last, host_copy_node(NULL, &value, words[1], sizeof(value), 1, 1));
    add(graph, last, DIGIT(1, 4));
    for (size_t i = 0; i < KT_COUNT(shapes); i++) {
        const size_t *n = shapes[i];
        CUdeviceptr area = upload(NULL, SIZE);
        last = add(graph, NULL, host_copy_node(NULL, source, area, n[0], n[1], n[2]));
        add(graph, last, host_copy_node(targets[i], NULL, area, n[0], n[1], n[2]));
    }
    CHECK(cuCtxSynchronize());
    launch_and_report(instantiate_and_destroy(graph), 2);
    size_t wrong = 0;
    for (size_t i = 0; i < SIZE; i++)
        wrong += (targets[0][i] != (i < shapes[0][0] ? source[i] : 0)) +
                 (targets[1][i] != (i % PITCH < shapes[1][0] ? source[i] : 0));
    printf("%zu wrong\n", wrong);
}

/* Five nodes are launched three times. In the last launch, the third has other parameters. */
static void launch_five_nodes(CUgraphNodeParams usual, CUgraphNodeParams third)
{
    CUgraph graph = new_graph();
    CUgraphNode nodes[5];
    for (size_t i = 0; i < KT_COUNT(nodes); i++)
        nodes[i] = add(graph, i ? nodes[i - 1] : NULL, usual);
    CUgraphExec executable = instantiate(graph);
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuGraphLaunch(executable, stream));
    set_node(executable, nodes[2], third);
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuStreamSynchronize(stream));
}

static void faulting(long unused)
{
    set_up();
    launch_five_nodes(kernel_node(CRASH_IF, 1, (void *[]){ &words[0], &(int){ 0 } }),
                      kernel_node(CRASH_IF, 1, (void *[]){ &words[0], &(int){ 1 } }));
}

/* Launch 13 scales like the others (0), by a NaN (1), or by another number (2). */
static void scaling(long how)
{
    int count = 32;
    float factors[] = { 2, NAN, 3 };
    CUdeviceptr x = ramp((size_t)count);
    set_up();
    launch_five_nodes(kernel_node(SCALE, 32, (void *[]){ &x, &factors[0], &count }),
                      kernel_node(SCALE, 32, (void *[]){ &x, &factors[how], &count }));
    account(x, (size_t)count * sizeof(float));
}

/* Graphs that cannot be run node by node */

/* By the time of the launch, the function allows less shared memory than its node needs. */
static void less_shared_memory(long unused)
{
    CUfunction_attribute most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    set_up();
    CHECK(cuFuncSetAttribute(kernel(APPEND), most, 100000));
    CUgraph graph = new_graph();
    CUgraphNodeParams node = DIGIT(0, 1);
    node.kernel.sharedMemBytes = 100000;
    add(graph, NULL, node);
    CUgraphExec executable = instantiate(graph);
    CHECK(cuFuncSetAttribute(kernel(APPEND), most, 60000));
    launch_and_report(executable, 1);
}

/* By the time of the launch, the function no longer allows its node's cluster of 16 blocks. */
static void smaller_clusters(long unused)
{
    CUfunction_attribute large = CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
    set_up();
    CHECK(cuFuncSetAttribute(kernel(APPEND), large, 1));
    begin_capture();
    append_in_cluster(16, 1);
    CUgraphExec executable = instantiate(end_capture());
    CHECK(cuFuncSetAttribute(kernel(APPEND), large, 0));
    launch_and_report(executable, 1);
}

static void device_launchable(long unused)
{
    CUgraphExec executable;
    set_up();
    CHECK(cuGraphInstantiateWithFlags(&executable, two_digits(1),
                                      CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH));
    launch_and_report(executable, 1);
}

static void device_updatable(long unused)
{
    set_up();
    begin_capture();
    append_with((CUlaunchAttribute){ .id = CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
                                     .value.deviceUpdatableKernelNode.deviceUpdatable = 1 },
                1, 1);
    launch_and_report(instantiate(end_capture()), 1);
}

/* The scenarios from here on are only for the stand-in. This one needs two devices. */
static void two_contexts(long unused)
{
    CUkernel handle;
    CUcontext own = context;
    set_up();
    CUgraph graph = new_graph();
    CUgraphNodeParams node = DIGIT(0, 2);
    CUgraphNode first = add(graph, NULL, DIGIT(0, 1));
    use_device(1);
    CHECK(cuLibraryGetKernel(&handle, load_library(), APPEND));
    node.kernel.func = NULL;
    node.kernel.kern = handle;
    node.kernel.ctx = context;
    CHECK(cuCtxSetCurrent(own));
    add(graph, first, node);
    launch_and_report(instantiate(graph), 1);
}

/* A real semaphore would have to come from a graphics API. */
static void semaphore(long unused)
{
    set_up();
    CUgraph graph = new_graph();
    add(graph, add(graph, NULL, DIGIT(0, 1)), node_of(CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL));
    launch_and_report(instantiate(graph), 1);
}

static void nested(long depth)
{
    set_up();
    CUgraph graph = two_digits(1);
    for (long i = 0; i < depth; i++) {
        CUgraph outer = new_graph();
        add(outer, NULL, child_node(graph));
        graph = outer;
    }
    launch_and_report(instantiate(graph), 1);
}

/* The driver takes an update, but does not let ktrace read the graph that it came from. */
static void unreadable_update(long unused)
{
    CUgraphExecUpdateResultInfo result;
    set_up();
    CUgraphExec executable = instantiate(two_digits(1));
    setenv("STANDIN_REFUSE", "cuGraphGetNodes", 1);
    CHECK(cuGraphExecUpdate(executable, two_digits(3), &result));
    launch_and_report(executable, 1);
}

const struct scenario graph_scenarios[] = {
    { "graph-captured", captured },
    { "graph-reversed", reversed },
    { "graph-updated", updated },
    { "graph-variants", variants },
    { "graph-every-kind", every_kind },
    { "graph-branches", branches },
    { "graph-spinning", spinning },
    { "graph-two-streams", two_streams },
    { "graph-library", of_a_library },
    { "graph-fault", faulting },
    { "graph-scale", scaling },
    { "graph-pageable", pageable },
    { "graph-less-shared", less_shared_memory },
    { "graph-smaller-clusters", smaller_clusters },
    { "graph-device-launchable", device_launchable },
    { "graph-device-updatable", device_updatable },
    { "graph-two-contexts", two_contexts },
    { "graph-semaphore", semaphore },
    { "graph-nested", nested },
    { "graph-unreadable-update", unreadable_update },
    { 0 },
};
