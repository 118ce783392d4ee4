/* Scenarios in which events, queries and frees order the work of two streams, or fail to. */
#include "tests/apps/rows.h"

#define POLLS 1000

struct two_streams {
    CUstream first, second;
    CUevent event;
    CUdeviceptr word, other_word, flag;
};

static struct two_streams set_up(void)
{
    struct two_streams s = { .word = upload(NULL, sizeof(unsigned)),
                             .other_word = upload(NULL, sizeof(unsigned)),
                             .flag = upload(NULL, sizeof(unsigned)) };
    s.first = new_stream();
    s.second = new_stream();
    CHECK(cuEventCreate(&s.event, CU_EVENT_DISABLE_TIMING));
    /* Loading a kernel may wait for the GPU. */
    CHECK(cuFuncLoad(kernel(APPEND)));
    CHECK(cuFuncLoad(kernel(APPEND_LATER)));
    CHECK(cuCtxSynchronize());
    return s;
}

static void poll_twice(long unused)
{
    struct two_streams s = set_up();
    for (int round = 0; round < 2; round++) {
        append_later(s.first, s.word, 1, s.flag, 10);
        CHECK(cuEventRecord(s.event, s.first));
        while (cuEventQuery(s.event) == CUDA_ERROR_NOT_READY)
            continue;
        while (cuStreamQuery(s.first) == CUDA_ERROR_NOT_READY)
            continue;
        for (int i = 0; i < POLLS; i++) {
            CHECK(cuEventQuery(s.event));
            CHECK(cuStreamQuery(s.first));
        }
    }
}

static CUgraphExec graph_that_records(CUevent event)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUgraphNodeParams record = { .type = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                                 .eventRecord.event = event };
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &record));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

enum host_wait { NO_WAIT, SYNCHRONIZE, QUERY, THROUGH_STREAM, RECORDED_AGAIN, RECORDED_BY_GRAPH };

/* An event is recorded between launches 1 and 2, and the host then waits in one of these ways. */
static void wait_for_event(long how)
{
    struct two_streams s = set_up();
    append(s.first, s.word, 1);
    CHECK(cuEventRecord(s.event, s.first));
    append(s.first, s.word, 2);
    if (how == RECORDED_AGAIN)
        CHECK(cuEventRecord(s.event, s.second));
    if (how == RECORDED_BY_GRAPH)
        CHECK(cuGraphLaunch(graph_that_records(s.event), s.second));
    if (how == QUERY) {
        while (cuEventQuery(s.event) == CUDA_ERROR_NOT_READY)
            continue;
    } else if (how == THROUGH_STREAM) {
        CHECK(cuStreamWaitEvent(s.second, s.event, 0));
        CHECK(cuStreamSynchronize(s.second));
    } else if (how != NO_WAIT) {
        CHECK(cuEventSynchronize(s.event));
    }
}

enum order { UNORDERED, BY_EVENT, BY_HOST, SAME_STREAM, BY_DEFAULT_STREAM };

/* Queues a slow launch, and returns the stream for the work that follows it. */
static CUstream launch_and_order(struct two_streams *s, enum order order)
{
    if (order == BY_DEFAULT_STREAM)
        CHECK(cuStreamCreate(&s->first, CU_STREAM_DEFAULT));
    append_later(s->first, s->word, 1, s->flag, 100);
    if (order == BY_EVENT) {
        CHECK(cuEventRecord(s->event, s->first));
        CHECK(cuStreamWaitEvent(s->second, s->event, 0));
    }
    if (order == BY_HOST)
        CHECK(cuStreamSynchronize(s->first));
    if (order == BY_DEFAULT_STREAM)
        return NULL;
    return order == SAME_STREAM ? s->first : s->second;
}

static void launch_twice(long order)
{
    struct two_streams s = set_up();
    append(launch_and_order(&s, (enum order)order), s.other_word, 2);
    CHECK(cuCtxSynchronize());
}

/* The pool keeps the memory until a synchronisation, so the launch does not fault. */
static void free_after_launch(long order)
{
    struct two_streams s = set_up();
    CHECK(cuMemAllocAsync(&s.word, sizeof(unsigned), s.second));
    CHECK(cuStreamSynchronize(s.second));
    CHECK(cuMemFreeAsync(s.word, launch_and_order(&s, (enum order)order)));
    CHECK(cuCtxSynchronize());
}

/* The program hears of a fault, and only then frees what the unfinished launches were given. */
static void free_after_fault(long unused)
{
    struct two_streams s = set_up();
    CHECK(cuMemAllocAsync(&s.word, sizeof(unsigned), s.second));
    CHECK(cuStreamSynchronize(s.second));
    append_later(s.first, s.word, 1, upload(NULL, 4), 50);
    LAUNCH_ON(s.first, CRASH_IF, 1, 1, &s.word, &(int){ 1 });
    cuStreamSynchronize(s.first);
    cuMemFreeAsync(s.word, s.second);
    CHECK(cuCtxSynchronize());
}

/* The same free as in the first of those two, after an unordered launch that has nothing to do with
 * the memory. */
static void free_after_two_launches(long unused)
{
    struct two_streams s = set_up();
    CHECK(cuMemAllocAsync(&s.word, sizeof(unsigned), s.second));
    CHECK(cuStreamSynchronize(s.second));
    append(launch_and_order(&s, UNORDERED), s.other_word, 2);
    CHECK(cuMemFreeAsync(s.word, s.second));
    CHECK(cuCtxSynchronize());
}

enum transfer {
    CLEARS_NEW,
    UPLOADS_NEW,
    CLEARS_NEW_FOR_LAUNCH,
    UPLOADS_NEW_FOR_LAUNCH,
    CLEARS_NEW_FOR_LAUNCH_AND_WAITS,
    CLEARS_OLD,
    COPIES_OLD_TO_NEW,
    CLEARS_NEW_FROM_POOL,
};

/* Between launches 1 and 2, the other stream writes to memory, and then clears a new buffer, as a
 * library does when it makes a handle. */
static void transfer_between_launches(long how)
{
    static const unsigned zero;
    struct two_streams s = set_up();
    CUdeviceptr target = s.other_word, scratch;
    bool is_used = how >= CLEARS_NEW_FOR_LAUNCH && how <= CLEARS_NEW_FOR_LAUNCH_AND_WAITS;
    append(s.first, s.word, 1);
    if (how == CLEARS_NEW_FROM_POOL)
        CHECK(cuMemAllocAsync(&target, sizeof(zero), s.second));
    else if (how != CLEARS_OLD)
        CHECK(cuMemAlloc(&target, sizeof(zero)));
    if (how == UPLOADS_NEW || how == UPLOADS_NEW_FOR_LAUNCH)
        CHECK(cuMemcpyHtoDAsync(target, &zero, sizeof(zero), s.second));
    else if (how == COPIES_OLD_TO_NEW)
        CHECK(cuMemcpyAsync(target, s.word, sizeof(zero), s.second));
    else
        CHECK(cuMemsetD8Async(target, 0, sizeof(zero), s.second));
    if (how == CLEARS_NEW_FOR_LAUNCH_AND_WAITS) {
        CHECK(cuEventRecord(s.event, s.second));
        CHECK(cuStreamWaitEvent(s.first, s.event, 0));
    }
    CHECK(cuMemAlloc(&scratch, sizeof(zero)));
    CHECK(cuMemsetD8Async(scratch, 0, sizeof(zero), s.second));
    append(s.first, is_used ? target : s.word, 2);
    CHECK(cuCtxSynchronize());
}

/* Launch 2 is a programmatic dependent launch. Launch 3 is an ordinary one. */
static void dependent_launch(long unused)
{
    struct two_streams s = set_up();
    CUlaunchAttribute early = { .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1 };
    CUlaunchConfig config = {
        1, 1, 1, 1, 1, 1, .hStream = s.first, .attrs = &early, .numAttrs = 1
    };
    append(s.first, s.word, 1);
    CHECK(cuLaunchKernelEx(&config, kernel(APPEND), (void *[]){ &s.other_word, &(unsigned){ 2 } },
                           NULL));
    append(s.first, s.word, 3);
    CHECK(cuCtxSynchronize());
}

/* The second stream joins the stream capture. Its launch is a branch, or else follows the first. */
static CUgraph capture_graph(const struct two_streams *s, bool branch)
{
    CUgraph graph;
    CHECK(cuStreamBeginCapture(s->first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (branch)
        CHECK(cuEventRecord(s->event, s->first));
    append(s->first, s->word, 1);
    if (!branch)
        CHECK(cuEventRecord(s->event, s->first));
    CHECK(cuStreamWaitEvent(s->second, s->event, 0));
    append(s->second, s->other_word, 2);
    CHECK(cuEventRecord(s->event, s->second));
    CHECK(cuStreamWaitEvent(s->first, s->event, 0));
    CHECK(cuStreamEndCapture(s->first, &graph));
    return graph;
}

static void graph_life(long branch)
{
    struct two_streams s = set_up();
    CUgraphExec executable;
    CUgraphExecUpdateResultInfo result;
    CUgraph graph = capture_graph(&s, branch);
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphExecUpdate(executable, graph, &result));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphLaunch(executable, s.first));
    CHECK(cuStreamSynchronize(s.first));
    CHECK(cuGraphExecDestroy(executable));
}

/* Launch 1 is a collective, which goes unwatched. */
static void after_a_collective(long launches)
{
    CUdeviceptr word = upload(NULL, sizeof(unsigned));
    LAUNCH("ncclDevKernel_Pretend", 1, 1, &word);
    for (long i = 0; i < launches; i++)
        append(NULL, word, 1);
    CHECK(cuCtxSynchronize());
}

const struct scenario ordering_scenarios[] = {
    { "poll-twice", poll_twice },
    { "wait-for-event", wait_for_event },
    { "launch-twice", launch_twice },
    { "free-after-fault", free_after_fault },
    { "free-after-launch", free_after_launch },
    { "free-after-two-launches", free_after_two_launches },
    { "transfer-between-launches", transfer_between_launches },
    { "dependent-launch", dependent_launch },
    { "graph-life", graph_life },
    { "after-a-collective", after_a_collective },
    { 0 },
};
