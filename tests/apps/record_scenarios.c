/* Scenarios for --record and history. The kernels work on rows of 64 floats. */
#include <limits.h>
#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/apps/scenario.h"

#define ROW 64
#define ROW_BYTES (ROW * sizeof(float))
#define ROWS 4
#define LARGE (3 << 18) /* floats, which fill several chunks */
#define DIVIDE "_Z6dividePKfPffi"
#define FILL "_Z4fillPff"

#define LAUNCH_ON(stream, name, grid, block, ...)                                                  \
    CHECK(cuLaunchKernel(kernel(name), (grid), 1, 1, (block), 1, 1, 0, (stream),                   \
                         (void *[]){ __VA_ARGS__ }, NULL))

static void divide(CUstream stream, CUdeviceptr in, CUdeviceptr out, float divisor)
{
    LAUNCH_ON(stream, DIVIDE, 1, ROW, &in, &out, &divisor, &(int){ 0 });
}

static void run_after(CUstream later, CUstream earlier)
{
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventRecord(event, earlier));
    CHECK(cuStreamWaitEvent(later, event, 0));
    CHECK(cuEventDestroy(event));
}

struct pipeline {
    CUstream loading, computing, storing;
    float *input, *output; /* pinned */
    CUdeviceptr batch, weights, result;
};

static void pipeline_step(const struct pipeline *p, int step)
{
    CUdeviceptr scratch, batch = p->batch, weights = p->weights;
    for (int i = 0; i < ROW; i++)
        p->input[i] = (float)(100 * step + i);
    CHECK(cuMemcpyHtoDAsync(batch, p->input, ROW_BYTES, p->loading));
    LAUNCH_ON(p->loading, SCALE, 1, ROW, &batch, &(float){ 3 }, &(int){ ROW });
    run_after(p->computing, p->loading);
    CHECK(cuMemAllocAsync(&scratch, ROW_BYTES, p->computing));
    divide(p->computing, batch, scratch, 2);
    CHECK(cuMemcpyAsync(weights + step * ROW_BYTES, scratch, ROW_BYTES, p->computing));
    CHECK(cuMemFreeAsync(scratch, p->computing));
    LAUNCH_ON(p->computing, SCALE, LARGE / 256, 256, &weights, &(float){ 2 }, &(int){ LARGE });
    run_after(p->storing, p->computing);
    CHECK(cuMemsetD32Async(p->result, 0, ROW, p->storing));
    divide(p->storing, weights, p->result, 4);
    CHECK(cuMemcpyDtoHAsync(p->output, p->result, ROW_BYTES, p->storing));
    CHECK(cuStreamSynchronize(p->storing));
    printf("step %d gives %g\n", step, p->output[7]);
}

/* Each step has four launches on three streams, and the second is in the range "step". */
static void three_streams(long steps)
{
    struct pipeline p = { new_stream(),       new_stream(),           new_stream(),
                          .batch = ramp(ROW), .weights = ramp(LARGE), .result = ramp(ROW) };
    CHECK(cuMemHostAlloc((void **)&p.input, ROW_BYTES, 0));
    CHECK(cuMemHostAlloc((void **)&p.output, ROW_BYTES, 0));
    CHECK(cuCtxSynchronize());
    for (int step = 0; step < steps; step++) {
        nvtxRangePushA(step == 1 ? "step" : "other");
        pipeline_step(&p, step);
        nvtxRangePop();
    }
}

/* Copies the middle half of each of ROWS rows. A `to` or a `from` of 0 is the host's memory. */
static void copy_middles(CUdeviceptr to, CUdeviceptr from, float *host)
{
    CUDA_MEMCPY3D copy = { .srcMemoryType = from ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                           .srcDevice = from,
                           .srcXInBytes = ROW_BYTES / 4,
                           .srcPitch = ROW_BYTES,
                           .srcHeight = ROWS,
                           .dstMemoryType = to ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                           .dstDevice = to,
                           .dstPitch = ROW_BYTES,
                           .dstHeight = ROWS,
                           .WidthInBytes = ROW_BYTES / 2,
                           .Height = ROWS,
                           .Depth = 1 };
    copy.srcHost = copy.dstHost = host;
    CHECK(cuMemcpy3D(&copy));
}

static void pitched_transfers(long unused)
{
    static float host[ROWS * ROW];
    CUdeviceptr first = ramp(KT_COUNT(host)), second = ramp(KT_COUNT(host));
    for (size_t i = 0; i < KT_COUNT(host); i++)
        host[i] = 1000 + (float)i;
    scale(first, ROWS * ROW);
    copy_middles(first, 0, host);
    scale(first, ROWS * ROW);
    copy_middles(second, first, host);
    CHECK(cuMemsetD2D8Async(second + 200, ROW_BYTES, 0, 3, ROWS, NULL));
    CHECK(cuMemsetD2D16Async(second + 208, ROW_BYTES, 0x3f80, 2, ROWS, NULL));
    CHECK(cuMemsetD2D32Async(second + 216, ROW_BYTES, 0x40400000, 2, ROWS, NULL));
    scale(second, ROWS * ROW);
    copy_middles(0, second, host);
    printf("%g\n", host[ROW]);
}

/* Each round frees its memory, so that the next may get the same addresses. */
static void reuse_addresses(long rounds)
{
    CUdeviceptr total = ramp(ROW);
    for (long round = 0; round < rounds; round++) {
        CUdeviceptr x = ramp((size_t)ROW * (round + 1));
        divide(NULL, total, x, (float)round + 1);
        scale(x, ROW);
        divide(NULL, x, total, 2);
        CHECK(cuMemFree(x));
    }
    account(total, ROW_BYTES);
}

/* Launch 3 reaches its input only through a pointer that is uploaded after launch 2. */
static void upload_a_pointer(long unused)
{
    CUdeviceptr first = ramp(ROW), second = ramp(2 * (size_t)ROW) + ROW_BYTES, out = ramp(ROW);
    CUdeviceptr table = upload(&first, sizeof(first));
    LAUNCH("_Z6followPKPfS_", 1, ROW, &table, &out);
    scale(out, ROW);
    CHECK(cuMemcpyHtoD(table, &second, sizeof(second)));
    LAUNCH("_Z6followPKPfS_", 1, ROW, &table, &out);
    account(out, ROW_BYTES);
}

/* Launch 3 makes a NaN of element 0. Then `length` launches pass that on between two rows, with a
 * copy halfway, and an innocent launch after each. */
static void nan_chain(long length)
{
    CUdeviceptr rows[2] = { ramp(ROW), ramp(ROW) }, moved = ramp(ROW), other = ramp(ROW);
    LAUNCH(FILL, 1, ROW, &rows[0], &(float){ NAN }); /* which nothing reads */
    scale(other, ROW);
    divide(NULL, moved, rows[0], 0);
    for (long i = 0; i < length; i++) {
        CUdeviceptr from = rows[i % 2];
        if (i == length / 2) {
            CHECK(cuMemcpyAsync(moved, from, ROW_BYTES, NULL));
            from = moved;
        }
        divide(NULL, other, rows[(i + 1) % 2], 1); /* so that the NaN is new there */
        divide(NULL, from, rows[(i + 1) % 2], 1);
    }
    CHECK(cuCtxSynchronize());
}

/* With 0 the host sends the NaN while the work is recorded, and with 1 before. With 2, a kernel of
 * unknown signature writes it. */
static void nan_origin(long origin)
{
    float values[ROW] = { [5] = NAN };
    CUdeviceptr in = upload(origin == 1 ? values : NULL, ROW_BYTES), out = ramp(ROW);
    scale(out, ROW);
    if (origin == 0)
        CHECK(cuMemcpyHtoD(in, values, ROW_BYTES));
    if (origin == 2)
        LAUNCH("untyped", 1, ROW, &in, &(unsigned){ 0x7fffffff }, &(unsigned){ 0 });
    divide(NULL, in, out, 2);
    account(out, ROW_BYTES);
}

/* Launch 1 writes NaNs to elements 0 and 1, and launch 2 to element 40. Launch 3 spreads each to
 * its neighbours. */
static void nan_among_others(long unused)
{
    CUdeviceptr in = ramp(ROW), out = ramp(ROW), zero = upload(NULL, 4);
    LAUNCH(FILL, 1, 2, &in, &(float){ NAN });
    LAUNCH(DIVIDE, 1, 1, &zero, &in, &(float){ 0 }, &(int){ 40 });
    LAUNCH("_ZN3img4blurIfLi1EEEvPKT_PS1_i", 1, ROW, &in, &out, &(int){ ROW });
    account(out, 0);
}

/* Launches 1 and 2 make equal NaNs, and launch 3 copies the second over the first. */
static void nan_over_nan(long unused)
{
    CUdeviceptr in = ramp(ROW), stale = ramp(ROW), fresh = ramp(ROW), out = ramp(ROW);
    divide(NULL, in, stale, 0);
    divide(NULL, in, fresh, 0);
    divide(NULL, fresh, stale, 1);
    divide(NULL, stale, out, 1);
    account(out, 0);
}

static void collective_first(long unused)
{
    CUdeviceptr x = ramp(ROW);
    LAUNCH("ncclDevKernel_Pretend", 1, 1, &x);
    scale(x, ROW);
}

/* Launch 2 varies, and launch 3 and a download depend on it. The rest does not. */
static void partly_varying(long unused)
{
    CUdeviceptr steady = ramp(ROW), time = upload(NULL, 8), copy = upload(NULL, 8);
    CUdeviceptr floats = ramp(1);
    long long ignored;
    scale(steady, ROW);
    LAUNCH("_Z10read_clockPx", 1, 1, &time);
    LAUNCH("_Z9copy_widePKxPxPKfPf", 1, 1, &time, &copy, &floats, &floats);
    CHECK(cuMemcpyDtoH(&ignored, copy, sizeof(ignored)));
    scale(steady, ROW);
    account(steady, ROW_BYTES);
}

/* The second launch overtakes the first, with which nothing orders it. */
static void overtaking(long unused)
{
    CUdeviceptr word = upload(NULL, 4), flag = upload(NULL, 4);
    CUstream first = new_stream(), second = new_stream();
    CHECK(cuFuncLoad(kernel(APPEND)));
    CHECK(cuCtxSynchronize());
    append(first, word, 9);
    CHECK(cuCtxSynchronize());
    append_later(first, word, 1, flag, 1000);
    append(second, word, 2);
    CHECK(cuCtxSynchronize());
    account(word, 4);
}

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
        LAUNCH("_Z6gatherPKiS0_Pi", 1, 1, &indexes, &table, &out);
    }
    for (int i = 0; steps > 0 && i < 3; i++)
        cuLaunchKernel(kernel(NOTHING), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    if (cuCtxSynchronize() != CUDA_SUCCESS && steps < 0)
        raise(SIGKILL);
    account(out, 4);
}

/* Launch 3 faults only if it overtakes launch 2, which mends its index. */
static void racing_fault(long unused)
{
    CUdeviceptr indexes = upload(NULL, 150001 * sizeof(int)), table = ramp(4);
    CUdeviceptr index = indexes + 150000 * sizeof(int), flag = upload(NULL, 4);
    CUdeviceptr out = upload(NULL, 4);
    CUstream first = new_stream(), second = new_stream();
    CHECK(cuFuncLoad(kernel("_Z6gatherPKiS0_Pi")));
    LAUNCH("plain", 1, 1, &index, &(int){ INT_MIN }); /* ten times that is 0 */
    CHECK(cuCtxSynchronize());
    append_later(first, index, 1, flag, 2000);
    LAUNCH_ON(second, "_Z6gatherPKiS0_Pi", 1, 1, &indexes, &table, &out);
    CHECK(cuCtxSynchronize());
}

static void killed_midway(long launches)
{
    CUdeviceptr x = ramp(ROW);
    for (long i = 0; i < launches; i++) {
        scale(x, ROW);
        account(x, ROW_BYTES);
    }
    raise(SIGKILL);
}

const struct scenario record_scenarios[] = {
    { "three-streams", three_streams },
    { "pitched", pitched_transfers },
    { "reuse", reuse_addresses },
    { "upload-pointer", upload_a_pointer },
    { "nan-chain", nan_chain },
    { "nan-origin", nan_origin },
    { "nan-among-others", nan_among_others },
    { "nan-over-nan", nan_over_nan },
    { "collective-first", collective_first },
    { "partly-varying", partly_varying },
    { "overtaking", overtaking },
    { "bad-index-at-step", bad_index_at_step },
    { "racing-fault", racing_fault },
    { "killed-midway", killed_midway },
    { 0 },
};
