/* Scenarios for --record. */
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "tests/apps/rows.h"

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

/* Launch 3 reaches its input only through a pointer that is uploaded after launch 2, behind a
 * number of `skew` bytes. */
static void upload_a_pointer(long skew)
{
    CUdeviceptr first = ramp(ROW), second = ramp(ROW + 1) + sizeof(float), out = ramp(ROW);
    CUdeviceptr table = upload((CUdeviceptr[]){ 0, first }, 16) + 8;
    unsigned char bytes[16] = { 0 };
    LAUNCH("_Z6followPKPfS_", 1, ROW, &table, &out);
    scale(out, ROW);
    memcpy(bytes + skew, &second, sizeof(second));
    CHECK(cuMemcpyHtoD(table - skew, bytes, skew + sizeof(second)));
    LAUNCH("_Z6followPKPfS_", 1, ROW, &table, &out);
    account(out, ROW_BYTES);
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

/* Whether launch 4 changes its memory depends on launch 2, which varies. */
static void varying_footprint(long unused)
{
    CUdeviceptr steady = ramp(ROW), word = upload(NULL, 8);
    LAUNCH(FILL, 1, ROW, &steady, &(float){ 1 });
    LAUNCH("_Z10read_clockPx", 1, 1, &word);
    LAUNCH(SCRAMBLE, 1, 1, &word, &(uint64_t){ 1 }, &(uint64_t){ 0 });
    LAUNCH(SCALE, 1, 1, &word, &(float){ 1 }, &(int){ 1 });
}

static void varying_then_cleared(long unused)
{
    CUdeviceptr word = upload(NULL, 8), time = upload(NULL, 8);
    LAUNCH("_Z10read_clockPx", 1, 1, &time);
    LAUNCH("_Z10read_clockPx", 1, 1, &word);
    CHECK(cuMemsetD8Async(word, 0, 8, NULL));
    append(NULL, word, 1);
    account(word, 8);
}

/* The launch writes to a row that it finds by an offset from another. */
static void computed_address(long unused)
{
    CUdeviceptr in = ramp(ROW), base = ramp(ROW), hidden = ramp(ROW);
    LAUNCH(DIVIDE, 1, ROW, &in, &base, &(float){ 2 },
           &(int){ (int)((int64_t)(hidden - base) / 4) });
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
    { "collective-first", collective_first },
    { "partly-varying", partly_varying },
    { "overtaking", overtaking },
    { "varying-footprint", varying_footprint },
    { "varying-then-cleared", varying_then_cleared },
    { "computed-address", computed_address },
    { "killed-midway", killed_midway },
    { 0 },
};
