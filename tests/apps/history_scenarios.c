/* Scenarios for history --nan. */
#include <math.h>

#include "tests/apps/rows.h"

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

/* Launch 1 writes NaNs, and launch 3 reads them. Launch 2 copies them as integers (0), reads them
 * from below its pointer (1), or writes the same NaNs again with no signature (2). */
static void nan_in_disguise(long how)
{
    CUdeviceptr first = ramp(2 * (size_t)ROW), second = how == 2 ? first : ramp(ROW);
    CUdeviceptr out = ramp(ROW), spare = ramp(ROW);
    LAUNCH(FILL, 1, ROW, &first, &(float){ NAN });
    if (how == 0)
        LAUNCH("_Z9copy_widePKxPxPKfPf", 1, ROW / 2, &first, &second, &spare, &spare);
    else if (how == 1)
        LAUNCH("_Z9backwardsPKfPfi", 1, 1, &(CUdeviceptr){ first + ROW_BYTES }, &second,
               &(int){ ROW });
    else
        LAUNCH("untyped", 1, ROW, &first, &(unsigned){ 0x7fc00000 }, &(unsigned){ 0 });
    divide(NULL, second, out, 2);
    account(out, 0);
}

static void nan_then_fault(long unused)
{
    CUdeviceptr x = ramp(ROW);
    LAUNCH(FILL, 1, ROW, &x, &(float){ NAN });
    LAUNCH(CRASH_IF, 1, 1, &x, &(int){ 1 });
    account(x, 4);
}

const struct scenario history_scenarios[] = {
    { "nan-chain", nan_chain },
    { "nan-origin", nan_origin },
    { "nan-among-others", nan_among_others },
    { "nan-over-nan", nan_over_nan },
    { "nan-in-disguise", nan_in_disguise },
    { "nan-then-fault", nan_then_fault },
    { 0 },
};
