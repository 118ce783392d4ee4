/* Scenarios whose graphs have nodes that only the driver can run: memory nodes and conditional
 * ones. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "tests/apps/graph_building.h"
#include "tests/apps/rows.h"

/* The graph frees one of its allocations, and a launch after it uses the other. */
static void allocating(long unused)
{
    CUdeviceptr kept, scratch;
    set_up();
    begin_capture();
    CHECK(cuMemAllocAsync(&kept, sizeof(unsigned), stream));
    CHECK(cuMemAllocAsync(&scratch, 64, stream));
    CHECK(cuMemsetD32Async(kept, 4, 1, stream));
    append(stream, kept, 1);
    CHECK(cuMemFreeAsync(scratch, stream));
    CHECK(cuGraphLaunch(instantiate(end_capture()), stream));
    append(stream, kept, 2);
    CHECK(cuMemcpyAsync(words[0], kept, sizeof(unsigned), stream));
    report(1);
}

/* The graph frees all that it allocates. Pageable memory goes through that in several pieces, with
 * a memset and a kernel on the way. With `has_host_node`, a host function and a kernel follow. */
static void scratch(long has_host_node)
{
    enum { COUNT = 600000 };
    static unsigned source[COUNT], target[COUNT], calls;
    CUdeviceptr first, second;
    set_up();
    begin_capture();
    CHECK(cuMemAllocAsync(&first, sizeof(source), stream));
    CHECK(cuMemAllocAsync(&second, sizeof(source), stream));
    CHECK(cuMemcpyHtoDAsync(first, source, sizeof(source), stream));
    CHECK(cuMemsetD2D16Async(first + 4, PITCH, 0x1234, 2, 2, stream));
    append(stream, first, 1);
    CHECK(cuMemcpyAsync(second, first, sizeof(source), stream));
    CHECK(cuMemFreeAsync(first, stream));
    append(stream, second, 2);
    CHECK(cuMemcpyAsync(words[0], second, sizeof(unsigned), stream));
    CHECK(cuMemcpyDtoHAsync(target, second, sizeof(target), stream));
    CHECK(cuMemFreeAsync(second, stream));
    if (has_host_node) {
        CHECK(cuLaunchHostFunc(stream, increment, &calls));
        append(stream, words[0], 3);
    }
    CUgraphExec executable = instantiate_and_destroy(end_capture());
    for (unsigned round = 1; round <= 3; round++) {
        size_t wrong = 0;
        for (unsigned i = 0; i < COUNT; i++)
            source[i] = i + round;
        launch_and_report(executable, 1);
        source[1] = source[1 + PITCH / sizeof(unsigned)] = 0x12341234;
        for (size_t i = 1; i < COUNT; i++)
            wrong += target[i] != source[i];
        printf("%u, %zu wrong, %u calls\n", target[0], wrong, calls);
    }
    CHECK(cuGraphExecDestroy(executable));
}

/* One graph allocates, and another frees. With `is_repeated`, the first is launched again too soon.
 */
static void handed_over(long is_repeated)
{
    CUdeviceptr shared;
    set_up();
    begin_capture();
    CHECK(cuMemAllocAsync(&shared, sizeof(unsigned), stream));
    CHECK(cuMemsetD32Async(shared, 7, 1, stream));
    append(stream, shared, 1);
    CUgraphExec first = instantiate_and_destroy(end_capture());
    begin_capture();
    append(stream, shared, 2);
    CHECK(cuMemcpyAsync(words[0], shared, sizeof(unsigned), stream));
    CHECK(cuMemFreeAsync(shared, stream));
    CUgraphExec second = instantiate_and_destroy(end_capture());
    for (int i = 0; i < 2; i++) {
        CHECK(cuGraphLaunch(first, stream));
        if (is_repeated)
            cuGraphLaunch(first, stream);
        launch_and_report(second, 1);
    }
}

/* A graph starts with an event, and then uses and frees what another graph has allocated. */
static void freed_after_event(long unused)
{
    CUdeviceptr shared;
    set_up();
    begin_capture();
    CHECK(cuMemAllocAsync(&shared, sizeof(unsigned), stream));
    CHECK(cuMemsetD32Async(shared, 7, 1, stream));
    CUgraphExec first = instantiate(end_capture());
    CUgraph graph = new_graph();
    CUgraphNodeParams release = node_of(CU_GRAPH_NODE_TYPE_MEM_FREE);
    release.free.dptr = shared;
    CUgraphNode last = add(graph, NULL, event_node(CU_GRAPH_NODE_TYPE_EVENT_RECORD, new_event()));
    last = add(graph, last, kernel_node(APPEND, 1, (void *[]){ &shared, &(unsigned){ 2 } }));
    add(graph, add(graph, last, copy_node(words[0], shared, sizeof(unsigned), 1)), release);
    CHECK(cuGraphLaunch(first, stream));
    launch_and_report(instantiate(graph), 1);
}

/* The third launch of a graph faults in a kernel that is given the graph's own memory. */
static void fault_in_scratch(long unused)
{
    CUgraphNode nodes[3];
    CUdeviceptr memory;
    set_up();
    begin_capture();
    CHECK(cuMemAllocAsync(&memory, sizeof(unsigned), stream));
    LAUNCH_ON(stream, CRASH_IF, 1, 1, &memory, &(int){ 0 });
    CHECK(cuMemFreeAsync(memory, stream));
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    CHECK(cuGraphGetNodes(graph, nodes, &(size_t){ KT_COUNT(nodes) }));
    launch_and_report(executable, 1);
    launch_and_report(executable, 1);
    set_node(executable, nodes[1], kernel_node(CRASH_IF, 1, (void *[]){ &memory, &(int){ 1 } }));
    launch_and_report(executable, 1);
}

struct launcher {
    pthread_t thread;
    CUstream stream;
    CUgraphExec executable;
    unsigned *result, expected, wrong;
};

static void *launch_repeatedly(void *opaque)
{
    struct launcher *own = opaque;
    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < 12; i++) {
        CHECK(cuGraphLaunch(own->executable, own->stream));
        CHECK(cuStreamSynchronize(own->stream));
        own->wrong += *own->result != own->expected;
    }
    return NULL;
}

/* Each of three threads launches a graph of its own, which keeps a number in its memory for a
 * while. */
static void scratch_in_threads(long unused)
{
    struct launcher all[3] = { 0 };
    set_up();
    for (unsigned i = 0; i < KT_COUNT(all); i++) {
        CUdeviceptr memory;
        begin_capture();
        CHECK(cuMemAllocAsync(&memory, 4 * KT_MIB, stream));
        CHECK(cuMemsetD32Async(memory, i + 1, 1, stream));
        append_later(stream, memory, 5, flag, 3);
        CHECK(cuMemcpyDtoHAsync(pinned + i, memory, sizeof(unsigned), stream));
        CHECK(cuMemFreeAsync(memory, stream));
        all[i] = (struct launcher){ .executable = instantiate(end_capture()),
                                    .result = pinned + i,
                                    .expected = 10 * i + 15 };
        all[i].stream = new_stream();
    }
    for (size_t i = 0; i < KT_COUNT(all); i++)
        pthread_create(&all[i].thread, NULL, launch_repeatedly, &all[i]);
    for (size_t i = 0; i < KT_COUNT(all); i++) {
        pthread_join(all[i].thread, NULL);
        printf("%u wrong\n", all[i].wrong);
    }
}

/* Adds a conditional node whose body has one node, and runs unless a kernel says otherwise. */
static CUgraphNode add_conditional(CUgraph graph, CUgraphNode after, CUgraphNodeParams body)
{
    CUgraphNode node;
    CUgraphNodeParams branch = node_of(CU_GRAPH_NODE_TYPE_CONDITIONAL);
    CHECK(cuGraphConditionalHandleCreate(&branch.conditional.handle, graph, context, 1,
                                         CU_GRAPH_COND_ASSIGN_DEFAULT));
    branch.conditional.type = CU_GRAPH_COND_TYPE_IF;
    branch.conditional.size = 1;
    branch.conditional.ctx = context;
    CHECK(cuGraphAddNode_v2(&node, graph, after ? &after : NULL, NULL, after ? 1 : 0, &branch));
    add(branch.conditional.phGraph_out[0], NULL, body);
    return node;
}

/* The body faults (1), also with a node after it (3). Or the body is healthy, and a launch after a
 * wait for it faults (2). */
static void conditional(long how)
{
    set_up();
    CUgraph graph = new_graph();
    CUgraphNode node = add_conditional(
        graph, add(graph, NULL, DIGIT(0, 1)),
        kernel_node(how % 2 ? CRASH_IF : "plain", 1, (void *[]){ &words[0], &(int){ 20 } }));
    if (how == 3)
        add(graph, node, DIGIT(0, 2));
    launch_and_report(instantiate(graph), 1);
    if (how == 2) {
        CHECK(cuLaunchKernel(kernel(CRASH_IF), 1, 1, 1, 1, 1, 1, 0, stream,
                             (void *[]){ &words[0], &(int){ 1 } }, NULL));
        report(1);
    }
}

/* A kernel decides whether the first of two bodies runs. With `is_between`, another kernel lies
 * between the two. The graph is launched four times. */
static void deciding(long is_between)
{
    set_up();
    CUdeviceptr count = upload(NULL, sizeof(unsigned));
    CUgraph graph = new_graph();
    CHECK(cuCtxSynchronize());
    CUgraphNode last = add(graph, NULL, DIGIT(0, 1));
    CUgraphNodeParams decide =
        kernel_node("count_and_decide", 1, (void *[]){ &count, &(uint64_t){ 1 } });
    last = add_conditional(graph, add(graph, last, decide), DIGIT(0, 2));
    if (is_between)
        last = add(graph, last, DIGIT(0, 3));
    add(graph, add_conditional(graph, last, DIGIT(0, 4)), DIGIT(0, 5));
    CUgraphExec executable = instantiate_and_destroy(graph);
    for (int i = 0; i < 4; i++)
        launch_and_report(executable, 1);
    CHECK(cuGraphExecDestroy(executable));
}

/* Each of four launches of a graph runs a body, and is followed by a plain launch. The last of
 * those appends 2 (0), appends 3 (1), or faults (2). */
static void between_bodies(long how)
{
    set_up();
    CUgraph graph = new_graph();
    add_conditional(graph, add_conditional(graph, NULL, DIGIT(1, 0)), DIGIT(1, 0));
    CUgraphExec executable = instantiate(graph);
    for (int i = 1; i <= 4; i++) {
        launch_and_report(executable, 1);
        if (i == 4 && how == 2)
            LAUNCH_ON(stream, CRASH_IF, 1, 1, &words[0], &(int){ 1 });
        else
            append(stream, words[0], i == 4 && how ? 3 : 2);
    }
    report(1);
}

/* A chain of conditional nodes, of which the first has a body that faults. */
static void conditionals(long count)
{
    CUgraphNode last = NULL;
    set_up();
    CUgraph graph = new_graph();
    for (long i = 0; i < count; i++)
        last = add_conditional(graph, last,
                               kernel_node(CRASH_IF, 1, (void *[]){ &words[0], &(int){ i == 0 } }));
    launch_and_report(instantiate(graph), 1);
}

/* The program is killed while a body spins, with a launch queued behind it on the same stream (0)
 * or, through an event, on another (1). */
static void spinning_body(long other_stream)
{
    set_up();
    CUgraph graph = new_graph();
    add_conditional(
        graph, NULL,
        kernel_node(APPEND_LATER, 1,
                    (void *[]){ &words[0], &(unsigned){ 1 }, &flag, &(unsigned){ 60000 } }));
    CHECK(cuGraphLaunch(instantiate(graph), stream));
    if (other_stream)
        order(stream, side);
    append(other_stream ? side : stream, words[0], 2);
    raise(SIGKILL);
}

const struct scenario driver_node_scenarios[] = {
    { "graph-allocating", allocating },
    { "graph-conditional", conditional },
    { "graph-conditionals", conditionals },
    { "graph-spinning-body", spinning_body },
    { "graph-scratch", scratch },
    { "graph-handed-over", handed_over },
    { "graph-freed-after-event", freed_after_event },
    { "graph-fault-in-scratch", fault_in_scratch },
    { "graph-scratch-in-threads", scratch_in_threads },
    { "graph-between-bodies", between_bodies },
    { "graph-deciding", deciding },
    { 0 },
};
