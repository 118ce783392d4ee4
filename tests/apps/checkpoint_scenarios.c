/* Scenarios for --checkpoint. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/apps/graph_building.h"
#include "tests/apps/rows.h"

#define GATHER "_Z6gatherPKiS0_Pi"

/* Each step rewrites 3 MiB and looks an index up, which the last step has made a bad one. After
 * that come launches that are innocent. With a negative count the program aborts on hearing of the
 * fault.
 */
static void bad_index_at_step(long steps)
{
    CUdeviceptr weights = ramp(LARGE), indexes = upload(NULL, 150001 * sizeof(int));
    CUdeviceptr index = indexes + 150000 * sizeof(int), table = ramp(4), out = upload(NULL, 4);
    for (long step = 1; step <= labs(steps); step++) {
        LAUNCH(SCALE, LARGE / 256, 256, &weights, &(float){ 1 }, &(int){ LARGE });
        LAUNCH("plain", 1, 1, &index, &(int){ step == labs(steps) ? 1 << 30 : 0 });
        LAUNCH(GATHER, 1, 1, &indexes, &table, &out);
    }
    for (int i = 0; steps > 0 && i < 3; i++)
        cuLaunchKernel(kernel(NOTHING), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    if (cuCtxSynchronize() != CUDA_SUCCESS && steps < 0)
        raise(SIGKILL);
    account(out, 4);
}

/* Launch 1 scales, and launch 3 faults. The host pauses before that, but waits for nothing. */
static void fault_after_pause(long aborts)
{
    CUdeviceptr weights = ramp(4), word = upload(NULL, 4);
    LAUNCH(SCALE, 1, 256, &weights, &(float){ 1 }, &(int){ 4 });
    LAUNCH(CRASH_IF, 1, 1, &word, &(int){ 0 });
    usleep(50000);
    LAUNCH(CRASH_IF, 1, 1, &word, &(int){ 1 });
    if (cuCtxSynchronize() != CUDA_SUCCESS && aborts)
        raise(SIGKILL);
    CHECK(cuCtxSynchronize());
}

/* Nothing tells that its launch has finished. It prints a line once the trace must have that. */
static void launch_and_idle(long unused)
{
    cuLaunchKernel(kernel(NOTHING), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    usleep(700000);
    puts("idle");
    fflush(stdout);
    sleep(60);
}

/* A graph of three nodes is launched again and again. In the last launch, its second node faults.
 */
static void graph_fault_at_launch(long launches)
{
    set_up();
    CUgraph graph = new_graph();
    CUgraphNode node = add(graph, add(graph, NULL, DIGIT(0, 1)),
                           kernel_node(CRASH_IF, 1, (void *[]){ &words[1], &(int){ 0 } }));
    add(graph, node, DIGIT(0, 2));
    CUgraphExec executable = instantiate(graph);
    for (long i = 1; i < launches; i++)
        CHECK(cuGraphLaunch(executable, stream));
    set_node(executable, node, kernel_node(CRASH_IF, 1, (void *[]){ &words[1], &(int){ 1 } }));
    launch_and_report(executable, 1);
}

/* Launch 3 faults only if it overtakes launch 2, which mends its index. */
static void racing_fault(long unused)
{
    CUdeviceptr indexes = upload(NULL, 150001 * sizeof(int)), table = ramp(4);
    CUdeviceptr index = indexes + 150000 * sizeof(int), flag = upload(NULL, 4);
    CUdeviceptr out = upload(NULL, 4);
    CUstream first = new_stream(), second = new_stream();
    CHECK(cuFuncLoad(kernel(GATHER)));
    LAUNCH("plain", 1, 1, &index, &(int){ INT_MIN }); /* ten times that is 0 */
    CHECK(cuCtxSynchronize());
    append_later(first, index, 1, flag, 2000);
    LAUNCH_ON(second, GATHER, 1, 1, &indexes, &table, &out);
    CHECK(cuCtxSynchronize());
}

/* A good index goes to pinned memory, which held a bad one, and back. Launch 3 faults. */
static void offloaded_index(long unused)
{
    int *host;
    CUdeviceptr indexes = upload(NULL, 150001 * sizeof(int)), table = ramp(4);
    CUdeviceptr good = upload(&(int){ 2 }, 4), word = upload(NULL, 4), flag = upload(NULL, 4);
    CUstream stream = new_stream();
    CHECK(cuMemHostAlloc((void **)&host, sizeof(*host), 0));
    *host = 1 << 30;
    CHECK(cuCtxSynchronize());
    append_later(stream, word, 1, flag, 200);
    CHECK(cuMemcpyDtoHAsync(host, good, sizeof(*host), stream));
    CHECK(cuMemcpyHtoDAsync(indexes + 150000 * sizeof(int), host, sizeof(*host), stream));
    LAUNCH_ON(stream, GATHER, 1, 1, &indexes, &table, &word);
    LAUNCH_ON(stream, CRASH_IF, 1, 1, &word, &(int){ 1 });
    CHECK(cuCtxSynchronize());
}

/* Three downloads go to pinned memory before a kernel is given it, and two after. Launch 3 faults.
 */
static void polled_word(long unused)
{
    int *host;
    CUdeviceptr zero = upload(NULL, 4), one = upload(&(int){ 1 }, 4);
    CUstream stream = new_stream();
    CHECK(cuMemHostAlloc((void **)&host, sizeof(*host), CU_MEMHOSTALLOC_DEVICEMAP));
    LAUNCH_ON(stream, CRASH_IF, 1, 1, &one, &(int){ 0 });
    for (int i = 0; i < 3; i++)
        CHECK(cuMemcpyDtoHAsync(host, zero, sizeof(*host), stream));
    CHECK(cuStreamSynchronize(stream));
    LAUNCH_ON(stream, CRASH_IF, 1, 1, &host, &(int){ 0 });
    CHECK(cuMemcpyDtoHAsync(host, zero, sizeof(*host), stream));
    CHECK(cuMemcpyDtoHAsync(host, one, sizeof(*host), stream));
    LAUNCH_ON(stream, CRASH_IF, 1, 1, &one, &(int){ 1 });
    CHECK(cuCtxSynchronize());
}

static void *upload_behind_launch(void *address)
{
    cuCtxSetCurrent(context);
    cuMemcpyHtoD((CUdeviceptr)address, &(int){ 1 }, sizeof(int));
    return NULL;
}

/* Launch 2 faults while another thread is inside an upload (0), or a stream is capturing (1). */
static void fault_meanwhile(long how)
{
    pthread_t thread;
    CUdeviceptr word = upload(NULL, 4), flag = upload(NULL, 4), other = upload(NULL, 4);
    CUstream stream = new_stream(), capturing = new_stream();
    append_later(NULL, word, 1, flag, how ? 0 : 1000);
    if (how)
        CHECK(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_RELAXED));
    else if (pthread_create(&thread, NULL, upload_behind_launch, (void *)word) == 0)
        usleep(200000);
    LAUNCH_ON(stream, CRASH_IF, 1, 1, &other, &(int){ 1 });
    if (!how)
        pthread_join(thread, NULL);
    CHECK(cuStreamSynchronize(stream));
}

/* A launch waits for a flag in mapped memory. Before the host sets that, it allocates from a pool,
 * and uploads from other pinned memory. */
static void flag_after_other_work(long unused)
{
    unsigned *flag, *host, result;
    CUdeviceptr word = upload(NULL, 4), pooled;
    CUstream stream = new_stream();
    CHECK(cuMemHostAlloc((void **)&flag, sizeof(*flag), CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostAlloc((void **)&host, sizeof(*host), 0));
    *flag = *host = 0;
    CHECK(cuCtxSynchronize());
    append_later(stream, word, 1, (CUdeviceptr)flag, 5000);
    CHECK(cuMemAllocAsync(&pooled, sizeof(*host), stream));
    CHECK(cuMemcpyHtoDAsync(pooled, host, sizeof(*host), stream));
    *(volatile unsigned *)flag = 1;
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuMemcpyDtoH(&result, word, sizeof(result)));
    printf("%u\n", result);
}

const struct scenario checkpoint_scenarios[] = {
    { "bad-index-at-step", bad_index_at_step },
    { "fault-after-pause", fault_after_pause },
    { "launch-and-idle", launch_and_idle },
    { "graph-fault-at-launch", graph_fault_at_launch },
    { "racing-fault", racing_fault },
    { "offloaded-index", offloaded_index },
    { "polled-word", polled_word },
    { "fault-meanwhile", fault_meanwhile },
    { "flag-after-other-work", flag_after_other_work },
    { 0 },
};
