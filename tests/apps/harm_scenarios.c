/* Scenarios that are healthy or have one fault, but that watching could misjudge or damage. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/apps/scenario.h"

/* This is far beyond the tests' --wait, so that ktrace still finds the kernel running when a busy
 * machine has held it up. */
#define SLOW_MS 1000

struct slow_state {
    CUdeviceptr word, flag;
    CUstream stream;
};

/* The kernels are loaded first, because loading one may wait for the GPU. */
static struct slow_state prepare_slow(void)
{
    struct slow_state state = { upload(NULL, 1 << 16), upload(NULL, sizeof(unsigned)),
                                new_stream() };
    CHECK(cuFuncLoad(kernel(APPEND)));
    CHECK(cuFuncLoad(kernel(CRASH_IF)));
    CHECK(cuCtxSynchronize());
    return state;
}

static void crash(CUstream stream, CUdeviceptr x)
{
    cuLaunchKernel(kernel(CRASH_IF), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){ &x, &(int){ 1 } },
                   NULL);
    if (cuCtxSynchronize() != CUDA_SUCCESS)
        exit(1);
}

enum slow_ending { HEALTHY, FAULT, FAULT_WITHOUT_WAIT, EXIT_WITHOUT_HANDLERS };

/* Two launches take 0.4 s each. */
static void slow(long ending)
{
    struct slow_state state = prepare_slow();
    for (int i = 0; i < 2; i++) {
        /* With no wait of the program's, a kernel must end while ktrace holds a later launch. */
        append_later(state.stream, state.word, 1, state.flag,
                     ending == FAULT_WITHOUT_WAIT ? 400 : SLOW_MS);
        if (ending != FAULT_WITHOUT_WAIT)
            CHECK(cuCtxSynchronize());
    }
    if (ending == EXIT_WITHOUT_HANDLERS)
        _exit(0);
    if (ending != HEALTHY)
        crash(state.stream, state.word);
    account(state.word, sizeof(unsigned));
}

/* In each round, a kernel waits for a later one on another stream. A negative count adds a fault.
 */
static void handshake(long rounds)
{
    struct slow_state state = prepare_slow();
    CUstream other = new_stream();
    for (long i = 0; i < labs(rounds); i++) {
        CHECK(cuMemsetD32Async(state.flag, 0, 1, other));
        CHECK(cuStreamSynchronize(other));
        append_later(state.stream, state.word, 1, state.flag, 10000);
        append(other, state.flag, 1);
        CHECK(cuCtxSynchronize());
    }
    if (rounds < 0)
        crash(NULL, state.word);
}

/* The program exits while a kernel runs, or with 1 after a fault on another stream. */
static void never_ends(long with_fault)
{
    struct slow_state state = prepare_slow();
    append_later(state.stream, state.word, 1, state.flag, 3000);
    if (with_fault) {
        crash(NULL, state.word);
        exit(1);
    }
}

enum before_reset { FINISHES, FAULT_BESIDE_IT, STILL_RUNS };

/* The context is reset after a slow launch. */
static void slow_then_reset(long how)
{
    struct slow_state state = prepare_slow();
    append_later(state.stream, state.word, 1, state.flag, how == FINISHES ? SLOW_MS : 3000);
    if (how == FAULT_BESIDE_IT)
        cuLaunchKernel(kernel(CRASH_IF), 1, 1, 1, 1, 1, 1, 0, NULL,
                       (void *[]){ &state.word, &(int){ 1 } }, NULL);
    bool failed = how != STILL_RUNS && cuCtxSynchronize() != CUDA_SUCCESS;
    cuDevicePrimaryCtxReset(0);
    exit(failed);
}

static void *launch_until_refused(void *word)
{
    CUstream stream;
    CUfunction function = kernel(APPEND);
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    while (cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream,
                          (void *[]){ word, &(unsigned){ 0 } }, NULL) == CUDA_SUCCESS)
        usleep(50);
    return NULL;
}

static void exit_with_7(long unused)
{
    static CUdeviceptr word;
    pthread_t thread;
    word = upload(NULL, sizeof(unsigned));
    append(NULL, word, 0);
    CHECK(cuCtxSynchronize());
    for (int i = 0; i < 2; i++)
        if (pthread_create(&thread, NULL, launch_until_refused, &word) == 0)
            pthread_detach(thread);
    usleep(50000);
    exit(7);
}

static pthread_t joined_thread;
static atomic_bool joining;

static void *launch_until_joined(void *word)
{
    CUfunction function = kernel(APPEND);
    CHECK(cuCtxSetCurrent(context));
    while (!joining)
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ word, &(unsigned){ 0 } },
                       NULL);
    return NULL;
}

/* This runs after every exit handler. */
__attribute__((destructor)) static void join_thread(void)
{
    joining = true;
    if (joined_thread)
        pthread_join(joined_thread, NULL);
}

static void join_at_exit(long unused)
{
    static CUdeviceptr word;
    word = upload(NULL, sizeof(unsigned));
    append(NULL, word, 0);
    pthread_create(&joined_thread, NULL, launch_until_joined, &word);
    usleep(20000);
    exit(7);
}

/* Only for the stand-in. A launch has a pointer to multicast memory, which it does not use. With 1,
 * the handle is as if imported, and first shows what it is after it has been mapped. */
static void multicast(long imported)
{
    const size_t size = 6 * KT_MIB;
    CUmemAccessDesc access = { .location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                               .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    if (imported)
        CHECK(cuMemCreate(&handle, size, &(CUmemAllocationProp){ 0 }, 0));
    else
        CHECK(
            cuMulticastCreate(&handle, &(CUmulticastObjectProp){ .numDevices = 2, .size = size }));
    CHECK(cuMemAddressReserve(&address, size, 0, 0, 0));
    CHECK(cuMemMap(address, size, 0, handle, 0));
    CHECK(cuMemSetAccess(address, size, &access, 1));
    if (imported)
        CHECK(cuMulticastAddDevice(handle, 0));
    CHECK(cuMemRelease(handle));
    /* A plain load now ends the process. */
    mprotect((void *)address, size, PROT_NONE);
    scale(ramp(1), 1);
    LAUNCH(SCALE, 1, 1, &address, &(float){ 2 }, &(int){ 0 });
}

/* Prints where allocations of several kinds lie, measured from the first. */
static void distances(long unused)
{
    CUdeviceptr first = ramp(1000);
    for (size_t size = 512; size <= 8 * KT_MIB; size *= 4) {
        scale(first, 1000);
        printf("%lld\n", (long long)(upload(NULL, size) - first));
    }
    printf("%llu into its page\n", first % (2 * KT_MIB));
}

const struct scenario harm_scenarios[] = {
    { "slow", slow },
    { "handshake", handshake },
    { "slow-then-reset", slow_then_reset },
    { "never-ends", never_ends },
    { "exit-with-7", exit_with_7 },
    { "join-at-exit", join_at_exit },
    { "multicast", multicast },
    { "distances", distances },
    { 0 },
};
