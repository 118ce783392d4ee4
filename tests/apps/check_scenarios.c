/* Silent bugs for --check. Each has a twin without the bug, which the number 1 gives. */
#include "tests/apps/scenario.h"

#define FILL "_Z4fillPff"
#define DIVIDE "_Z6dividePKfPffi"
#define FOLLOW "_Z6followPKPfS_"
#define COUNT 30 /* floats, so that padding follows them */
#define BYTES (COUNT * sizeof(float))

#define LAUNCH_ON(stream, name, threads, ...)                                                      \
    CHECK(cuLaunchKernel(kernel(name), 1, 1, 1, (threads), 1, 1, 0, (stream),                      \
                         (void *[]){ __VA_ARGS__ }, NULL))

static CUdeviceptr settled_ramp(void)
{
    CUdeviceptr x = ramp(COUNT);
    CHECK(cuCtxSynchronize());
    return x;
}

static void fill(CUstream stream, CUdeviceptr x, float value, unsigned count)
{
    LAUNCH_ON(stream, FILL, count, &x, &value);
}

static void halve(CUstream stream, CUdeviceptr from, CUdeviceptr to)
{
    LAUNCH_ON(stream, DIVIDE, COUNT, &from, &to, &(float){ 2 }, &(int){ 0 });
}

static CUevent record(CUstream stream)
{
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventRecord(event, stream));
    return event;
}

static void wait_for(CUstream stream, CUstream other)
{
    CHECK(cuStreamWaitEvent(stream, record(other), 0));
}

static void finish(CUdeviceptr x)
{
    CHECK(cuCtxSynchronize());
    account(x, BYTES);
}

static void missing_wait(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    CUstream producer = new_stream(), consumer = new_stream();
    for (int step = 0; step < 5; step++) {
        fill(producer, x, (float)step, COUNT);
        if (is_fixed)
            wait_for(consumer, producer);
        halve(consumer, x, y);
        CHECK(cuCtxSynchronize());
    }
    finish(y);
}

/* The two orders give the same, because the fill writes what is there. */
static void idle_race(long is_fixed)
{
    CUdeviceptr x = upload(NULL, BYTES), y = settled_ramp();
    CUstream producer = new_stream();
    fill(producer, x, 0, COUNT);
    halve(is_fixed ? producer : new_stream(), x, y);
    finish(y);
}

static void early_record(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    CUstream producer = new_stream(), consumer = new_stream();
    CUevent event = record(producer);
    fill(producer, x, 7, COUNT);
    if (is_fixed)
        CHECK(cuEventRecord(event, producer));
    CHECK(cuStreamWaitEvent(consumer, event, 0));
    halve(consumer, x, y);
    finish(y);
}

/* A blocking stream waits for the legacy one. The memset comes before the first launch. */
static void legacy_stream(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    CUstream stream;
    CHECK(cuStreamCreate(&stream, is_fixed ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
    CHECK(cuMemsetD8Async(x, 0, BYTES, NULL));
    halve(stream, x, y);
    finish(y);
}

static void early_download(long is_fixed)
{
    CUdeviceptr x = settled_ramp();
    CUstream stream = new_stream();
    fill(stream, x, 3, COUNT);
    if (is_fixed)
        CHECK(cuStreamSynchronize(stream));
    float host[COUNT];
    CHECK(cuMemcpyDtoH(host, x, BYTES));
    finish(x);
}

static void early_free(long is_fixed)
{
    CUdeviceptr x, y = settled_ramp();
    CUstream owner = new_stream(), user = new_stream();
    CHECK(cuMemAllocAsync(&x, BYTES, owner));
    fill(owner, x, 5, COUNT);
    wait_for(user, owner);
    halve(user, x, y);
    if (is_fixed)
        wait_for(owner, user);
    CHECK(cuMemFreeAsync(x, owner));
    finish(y);
}

/* Nine branches are more than ktrace has streams to run them on. */
static void missing_edge(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp(), others = upload(NULL, 7 * BYTES);
    CUstream stream = new_stream(), sides[9];
    CUgraph graph;
    CUgraphExec executable;
    CHECK(cuCtxSynchronize());
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (size_t i = 0; i < KT_COUNT(sides); i++)
        wait_for(sides[i] = new_stream(), stream);
    fill(sides[0], x, 9, COUNT);
    for (size_t i = 1; i < 8; i++)
        fill(sides[i], others + (i - 1) * BYTES, 1, COUNT);
    if (is_fixed)
        wait_for(sides[8], sides[0]);
    halve(sides[8], x, y);
    for (size_t i = 0; i < KT_COUNT(sides); i++)
        wait_for(stream, sides[i]);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++)
        CHECK(cuGraphLaunch(executable, stream));
    finish(y);
}

/* Without the bug the two streams write alternate bytes. */
static void stripes(long is_fixed)
{
    CUdeviceptr x = upload(NULL, 1024), odd = x + (is_fixed ? 1 : 100);
    CHECK(cuCtxSynchronize());
    LAUNCH_ON(new_stream(), "stripe", 200, &x, &(unsigned){ 2 }, &(unsigned){ 1 });
    LAUNCH_ON(new_stream(), "stripe", 200, &odd, &(unsigned){ 2 }, &(unsigned){ 2 });
    finish(x);
}

static void atomics(long is_fixed)
{
    CUdeviceptr x = settled_ramp();
    LAUNCH_ON(new_stream(), "add_atomically", 32, &x);
    if (is_fixed)
        LAUNCH_ON(new_stream(), "add_atomically", 32, &x);
    else
        fill(new_stream(), x, 1, 1);
    finish(x);
}

static void flag(long is_fixed)
{
    CUdeviceptr x = upload(NULL, BYTES), flag = upload(NULL, 4);
    CUstream producer = new_stream();
    CHECK(cuCtxSynchronize());
    append(producer, x, 1);
    if (is_fixed)
        LAUNCH_ON(producer, "raise_flag", 1, &flag);
    append_later(new_stream(), x, 2, flag, 20);
    finish(x);
}

static void overrun(long is_fixed)
{
    CUdeviceptr x = settled_ramp();
    for (int i = 0; i < 3; i++)
        fill(NULL, x, 1, is_fixed ? COUNT : COUNT + 2);
    finish(x);
}

/* The launch reaches `x` only through a table. */
static void dangling_table(long is_fixed)
{
    CUdeviceptr x, y = settled_ramp(), neighbour;
    CUstream stream = new_stream();
    CHECK(cuMemAllocAsync(&neighbour, BYTES, stream));
    CHECK(cuMemAllocAsync(&x, BYTES, stream));
    CUdeviceptr table = upload(&x, sizeof(x));
    CHECK(cuCtxSynchronize());
    fill(stream, x, 4, COUNT);
    if (!is_fixed)
        CHECK(cuMemFreeAsync(x, stream));
    LAUNCH_ON(stream, FOLLOW, COUNT, &table, &y);
    finish(y);
}

static void half_filled(long is_fixed)
{
    CUdeviceptr x, y = settled_ramp();
    CHECK(cuMemAlloc(&x, BYTES));
    fill(NULL, x, 6, is_fixed ? COUNT : COUNT / 2);
    halve(NULL, x, y);
    finish(y);
}

/* Without the bug, what is made of the unwritten half never reaches the host. */
static void padding(long is_fixed)
{
    CUdeviceptr x, y = settled_ramp(), z = settled_ramp();
    CHECK(cuMemAlloc(&x, BYTES));
    fill(NULL, x, 6, COUNT / 2);
    halve(NULL, x, y);
    CHECK(cuMemcpyAsync(z, x, BYTES, NULL));
    CHECK(cuCtxSynchronize());
    account(y, BYTES / 2);
    account(z, is_fixed ? BYTES / 2 : BYTES);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* The host could have waited for its function, as JAX does. */
static void host_function(long unused)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    CUstream producer = new_stream();
    (void)unused;
    fill(producer, x, 1, COUNT);
    CHECK(cuLaunchHostFunc(producer, do_nothing, NULL));
    halve(new_stream(), x, y);
    finish(y);
}

/* The last launch reads ten floats and writes ten others, with the values that they have. */
static void rewrite(long unused)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    (void)unused;
    for (int i = 0; i < 2; i++)
        LAUNCH_ON(NULL, DIVIDE, 10, &x, &y, &(float){ 2 }, &(int){ 0 });
    finish(y);
}

static void outlier(long unused)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    (void)unused;
    CHECK(cuMemcpyHtoD(x, &(float){ 1e30F }, sizeof(float)));
    halve(NULL, x, y);
    finish(y);
}

/* A flag orders the first turn's appends. Only the twin's second turn is ordered at all. */
static void flag_once(long is_fixed)
{
    CUdeviceptr x = upload(NULL, BYTES), y = upload(NULL, BYTES), flag = upload(NULL, 4);
    for (volatile int turn = 0; turn < 2; turn++) {
        CUstream late = new_stream(), early = turn && is_fixed ? late : new_stream();
        CHECK(cuCtxSynchronize());
        if (!turn)
            append_later(late, y, 1, flag, 20);
        append(late, x, 1);
        append(early, x, 2);
        if (!turn)
            LAUNCH_ON(early, "raise_flag", 1, &flag);
    }
    CHECK(cuCtxSynchronize());
}

static void timed_wait(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    CUstream producer = new_stream();
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    fill(producer, x, 1, COUNT);
    CHECK(cuEventRecord(event, producer));
    while (is_fixed && cuEventElapsedTime(&(float){ 0 }, event, event) == CUDA_ERROR_NOT_READY)
        continue;
    halve(new_stream(), x, y);
    finish(y);
}

/* The result reaches the host with no copy. */
static void mapped_result(long is_fixed)
{
    CUdeviceptr x;
    void *pinned;
    CHECK(cuMemAlloc(&x, BYTES));
    CHECK(cuMemHostAlloc(&pinned, BYTES, CU_MEMHOSTALLOC_DEVICEMAP));
    fill(NULL, x, 6, is_fixed ? COUNT : COUNT / 2);
    halve(NULL, x, (uintptr_t)pinned);
    CHECK(cuCtxSynchronize());
}

static void last_byte(long unused)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp(), last = x + 3;
    (void)unused;
    LAUNCH_ON(NULL, "stripe", 1, &last, &(unsigned){ 1 }, &(unsigned){ 0 });
    halve(NULL, x, y);
    CHECK(cuCtxSynchronize());
}

/* The loops below have more launches than a check queues ahead, and turn bad only late. */
#define TURNS 40
#define BAD_TURN 30

static void late_overrun(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    for (volatile int turn = 0; turn < TURNS; turn++)
        LAUNCH_ON(NULL, DIVIDE, COUNT, &x, &y, &(float){ 2 },
                  &(int){ turn == BAD_TURN && !is_fixed });
    finish(y);
}

/* Only in one turn does the table lead to memory that is no argument, and it is overwritten at
 * once.
 */
static void late_table(long is_fixed)
{
    CUdeviceptr x, y = settled_ramp(), neighbour, table = upload(NULL, sizeof(x));
    CUstream stream = new_stream();
    CHECK(cuMemAllocAsync(&neighbour, BYTES, stream));
    CHECK(cuMemAllocAsync(&x, BYTES, stream));
    CUdeviceptr choices = upload((CUdeviceptr[]){ y, x }, 2 * sizeof(x));
    CHECK(cuCtxSynchronize());
    fill(stream, x, 4, COUNT);
    if (!is_fixed)
        CHECK(cuMemFreeAsync(x, stream));
    for (volatile int turn = 0; turn < TURNS; turn++) {
        CHECK(cuMemcpyAsync(table, choices + (turn == BAD_TURN) * sizeof(x), sizeof(x), stream));
        LAUNCH_ON(stream, FOLLOW, COUNT, &table, &y);
    }
    finish(y);
}

static void late_race(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    CUstream producer = new_stream(), consumer = new_stream();
    for (volatile int turn = 0; turn < TURNS; turn++) {
        fill(producer, x, (float)turn, COUNT);
        if (is_fixed || turn != BAD_TURN)
            wait_for(consumer, producer);
        halve(consumer, x, y);
        CHECK(cuCtxSynchronize());
    }
    finish(y);
}

static void fault_in_loop(long unused)
{
    CUdeviceptr x = settled_ramp();
    (void)unused;
    for (volatile int turn = 0; turn < TURNS; turn++)
        cuLaunchKernel(kernel("_Z8crash_ifPii"), 1, 1, 1, 1, 1, 1, 0, NULL,
                       (void *[]){ &x, &(int){ turn == BAD_TURN } }, NULL);
    cuCtxSynchronize();
}

/* A race and an overrun come before a launch that faults. */
static void bugs_then_fault(long unused)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp();
    fill(new_stream(), x, 7, COUNT);
    halve(new_stream(), x, y);
    CHECK(cuCtxSynchronize());
    fill(NULL, y, 1, COUNT + 2);
    CHECK(cuCtxSynchronize());
    fault_in_loop(unused);
}

/* The launch writes only to an allocation that it was not given. */
static void wrong_slot(long is_fixed)
{
    CUdeviceptr x = settled_ramp(), y = settled_ramp(), victim = settled_ramp();
    int skip = is_fixed ? 0 : (int)((int64_t)(victim - y) / (int64_t)sizeof(float));
    LAUNCH_ON(NULL, DIVIDE, COUNT, &x, &y, &(float){ 2 }, &skip);
    finish(victim);
}

const struct scenario check_scenarios[] = {
    { "bugs-then-fault", bugs_then_fault },
    { "wrong-slot", wrong_slot },
    { "late-overrun", late_overrun },
    { "late-table", late_table },
    { "late-race", late_race },
    { "fault-in-loop", fault_in_loop },
    { "flag-once", flag_once },
    { "timed-wait", timed_wait },
    { "mapped-result", mapped_result },
    { "last-byte", last_byte },
    { "host-function", host_function },
    { "rewrite", rewrite },
    { "outlier", outlier },
    { "missing-wait", missing_wait },
    { "idle-race", idle_race },
    { "early-record", early_record },
    { "legacy-stream", legacy_stream },
    { "early-download", early_download },
    { "early-free", early_free },
    { "missing-edge", missing_edge },
    { "stripes", stripes },
    { "atomics", atomics },
    { "flag", flag },
    { "overrun", overrun },
    { "dangling-table", dangling_table },
    { "half-filled", half_filled },
    { "padding", padding },
    { 0 },
};
