/* Scenarios for --on-nan and --on-inf. The kernels work on rows of 64 floats. */
#include <math.h>
#include <sys/prctl.h>

#include "tests/apps/scenario.h"

#define ROW 64
#define ROW_BYTES (ROW * sizeof(float))
#define F32_NAN 0x7fffffff
#define F16_NANS 0x7fff7fff

static CUdeviceptr zeros(void)
{
    return upload(NULL, ROW_BYTES);
}

static void fill(CUdeviceptr out, float value)
{
    LAUNCH("_Z4fillPff", 1, ROW, &out, &value);
}

static void divide_at(CUdeviceptr in, CUdeviceptr out, float divisor, int skip)
{
    LAUNCH("_Z6dividePKfPffi", 1, ROW, &in, &out, &divisor, &skip);
}

static CUdeviceptr divided(CUdeviceptr in, float divisor)
{
    CUdeviceptr out = zeros();
    divide_at(in, out, divisor, 0);
    return out;
}

static CUdeviceptr words(const char *name, unsigned count, unsigned first, unsigned step)
{
    CUdeviceptr out = zeros();
    LAUNCH(name, 1, count, &out, &first, &step);
    return out;
}

/* Fills a mask and passes it on, and fills with NaNs. With 1, launch 4 then overflows. With 2, it
 * reads the NaNs. */
static void masked(long how)
{
    CUdeviceptr mask = zeros(), empty = zeros(), large = ramp(ROW);
    fill(mask, -INFINITY);
    divided(mask, 2);
    fill(empty, NAN);
    account(divided(how == 2 ? empty : large, how == 1 ? 1e-38F : 2), 4);
}

/* A kernel with the name of a fill overflows from element 4 on. */
static void overflowing_init(long unused)
{
    CUdeviceptr weights = zeros();
    LAUNCH("_Z12init_weightsPff", 1, ROW, &weights, &(float){ 1e38F });
    account(weights, ROW_BYTES);
}

/* With a guessed type, launch 1 seems to write one NaN and launch 2 many. Launch 3 passes those on,
 * and launches 4 and 5 make their own. The argument is the number of launches. */
static void suspects(long launches)
{
    CUdeviceptr last = words("untyped", 1, F32_NAN, 0);
    if (launches >= 2)
        last = words("untyped", ROW, F32_NAN, 0);
    if (launches >= 3)
        last = divided(last, 2);
    for (long i = 4; i <= launches; i++)
        last = divided(zeros(), 0);
    account(last, 0);
}

/* An untyped kernel writes NaNs. The next launch copies them, with 1 by way of a pointer in memory.
 * With 2 it has nothing to do with them, and makes its own. */
static void hidden_writer(long how)
{
    CUdeviceptr nans = words("untyped", ROW, F32_NAN, 0), out = zeros();
    CUdeviceptr pointer = upload(&nans, sizeof(nans));
    if (how == 1)
        LAUNCH("_Z6followPKPfS_", 1, ROW, &pointer, &out);
    else
        divide_at(how == 2 ? zeros() : nans, out, 0, 0);
    account(out, 0);
}

/* The only launch copies NaNs that the host put behind a pointer in memory. */
static void nan_behind_pointer(long unused)
{
    CUdeviceptr nans = upload((float[ROW]){ NAN }, ROW_BYTES), out = zeros();
    CUdeviceptr pointer = upload(&nans, sizeof(nans));
    LAUNCH("_Z6followPKPfS_", 1, ROW, &pointer, &out);
    account(out, 0);
}

/* Launch 2 writes NaNs through a pointer in memory. Launch 1 only reads through one. */
static void nan_through_pointer(long unused)
{
    CUdeviceptr row = zeros(), pointer = upload(&row, sizeof(row)), out = zeros();
    LAUNCH("_Z6followPKPfS_", 1, ROW, &pointer, &out);
    LAUNCH("_Z11divide_rowsPPff", 1, ROW, &pointer, &(float){ 0 });
    account(out, 4);
}

/* A GEMM of f16 writes f32 scratch, whose first low half reads as a NaN, then small negative
 * integers. With 1 it then writes real NaNs, which the next launch passes on. */
static void gemm(long real)
{
    words("nvjet_hsh_8x8", ROW, 0x3f807fff, 0x1235);
    words("nvjet_hsh_8x8", ROW, 0xffff7fff, 0x1235);
    account(divided(words("nvjet_hsh_8x8", ROW, real ? F16_NANS : 0, 0), 1), 0);
}

/* Two steps of f16 training whose backward passes write NaNs. With 0 a gradient scaler skips them,
 * with 1 it does not, and with 2 there is none. With 3 they are in the forward pass. */
static void scaler(long how)
{
    CUdeviceptr scale = ramp(2) + 4, found_inf = ramp(2) + (how == 1 ? 0 : 4), tracker = zeros();
    for (int step = 0; step < 2; step++) {
        prctl(PR_SET_NAME, how == 3 ? "python" : "pt_autograd_0");
        words("nvjet_hsh_8x8", ROW, F16_NANS, 0);
        prctl(PR_SET_NAME, "python");
        if (how != 2)
            LAUNCH("_Z28amp_update_scale_cuda_kernelPfPiPKf", 1, 1, &scale, &tracker, &found_inf);
    }
    account(scale, 4);
}

/* Divides zero by zero in place, in the middle of an arena of so many MiB. With a negative size, a
 * launch first writes at the arena's start by way of a pointer to its middle. */
static void nan_in_arena(long mebibytes)
{
    size_t size = (size_t)(mebibytes < 0 ? -mebibytes : mebibytes) << 20;
    CUdeviceptr x = upload(NULL, size) + size / 2;
    if (mebibytes < 0)
        divide_at(ramp(ROW), x, 1, -(int)(size / 2 / sizeof(float)));
    divide_at(x, x, 0, 0);
    account(x, 0);
}

/* Divides zero by zero across the border of two mappings, beyond the one that is pointed into. */
static void nan_in_mappings(long unused)
{
    const size_t granule = 2 << 20;
    CUmemAllocationProp where = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
    CUmemAccessDesc access = { .location = where.location,
                               .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    CUdeviceptr base;
    CHECK(cuMemAddressReserve(&base, 3 * granule, 0, 0, 0));
    for (size_t i = 0; i < 3; i++) {
        CUmemGenericAllocationHandle handle;
        CHECK(cuMemCreate(&handle, granule, &where, 0));
        CHECK(cuMemMap(base + i * granule, granule, 0, handle, 0));
        CHECK(cuMemRelease(handle));
    }
    CHECK(cuMemSetAccess(base, 3 * granule, &access, 1));
    CHECK(cuMemsetD8Async(base, 0, 3 * granule, NULL));
    divide_at(zeros(), base + 2 * granule - ROW_BYTES, 0, ROW);
    account(base, 4);
}

const struct scenario nan_scenarios[] = {
    { "masked", masked },
    { "overflowing-init", overflowing_init },
    { "suspects", suspects },
    { "hidden-writer", hidden_writer },
    { "nan-behind-pointer", nan_behind_pointer },
    { "nan-through-pointer", nan_through_pointer },
    { "gemm", gemm },
    { "scaler", scaler },
    { "nan-in-arena", nan_in_arena },
    { "nan-in-mappings", nan_in_mappings },
    { 0 },
};
