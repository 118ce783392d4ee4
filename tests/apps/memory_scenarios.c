/* Scenarios about what a launch is and what it reaches. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/apps/scenario.h"

#define CHASE "_Z5chasePK4nodePx"

CUresult cuLaunchKernel_ptsz(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             unsigned, CUstream, void **, void **);

/* Runs five rounds of scale, blur<float> and blur<int>, beside a buffer that none of them reaches.
 */
static void steps(long unused)
{
    int n = 1000;
    CUdeviceptr x = ramp(1000), y = upload(NULL, 4000), z = upload(NULL, 4000), decoy = ramp(3000);
    for (int i = 0; i < 5; i++) {
        scale(x, n);
        LAUNCH("_ZN3img4blurIfLi1EEEvPKT_PS1_i", 4, 256, &x, &y, &n);
        LAUNCH("_ZN3img4blurIiLi2EEEvPKT_PS1_i", 4, 256, &y, &z, &n);
        printf("step %d\n", i);
    }
    CHECK(cuStreamSynchronize(NULL));
    account(z, 4000);
    CHECK(cuMemFree(decoy));
}

/* The kernel adds 1, 2, 3, 4, 5 and 6, each time launched in another way. */
static void ways(long unused)
{
    CUfunction f = kernel("plain");
    struct {
        CUdeviceptr x;
        int add;
    } packed = { upload(NULL, 4), 1 };
    size_t size = 12;
    void *arguments[] = { &packed.x, &packed.add };
    void *extra[] = { CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END };
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CHECK(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    packed.add++;
    CHECK(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    packed.add++;
    CHECK(cuLaunchKernelEx(&(CUlaunchConfig){ 1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0 }, f, arguments,
                           NULL));
    packed.add++;
    CHECK(cuLaunchKernel_ptsz(f, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    packed.add++;
    CHECK(cuLaunchCooperativeKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, arguments));
    packed.add++;
    CHECK(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
    account(packed.x, 4);
}

static CUdeviceptr map_granules(size_t *granule)
{
    CUmemAllocationProp properties = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
    CUmemAccessDesc access = { properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    CUdeviceptr base;
    CHECK(cuMemGetAllocationGranularity(granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&base, 8 * *granule, 0, 0, 0));
    /* The reservation holds two mappings that touch, one that cannot be read, a hole, and one more
     * mapping. */
    for (size_t i = 0; i < 5; i += 1 + (i == 2)) {
        CUmemGenericAllocationHandle memory;
        CHECK(cuMemCreate(&memory, *granule, &properties, 0));
        CHECK(cuMemMap(base + i * *granule, *granule, 0, memory, 0));
        if (i == 2)
            continue;
        CHECK(cuMemSetAccess(base + i * *granule, *granule, &access, 1));
        CHECK(cuMemsetD8Async(base + i * *granule, 0x3c, *granule, NULL));
    }
    return base;
}

static void scale_fresh(CUdeviceptr x, int count)
{
    CHECK(cuMemsetD8Async(x, 0x3c, sizeof(float) * (size_t)count, NULL));
    scale(x, count);
    account(x, sizeof(float) * (size_t)count);
}

/* Launches once each on pitched, pool, VMM, pinned and registered memory. */
static void kinds(long unused)
{
    static float *registered;
    CUdeviceptr x;
    size_t pitch, granule;
    void *pinned;
    CHECK(cuMemAllocPitch(&x, &pitch, 100, 7, 4));
    scale_fresh(x, (int)(pitch * 7 / 4));
    CHECK(cuMemAllocAsync(&x, 4000, NULL));
    scale_fresh(x, 1000);
    CHECK(cuMemFreeAsync(x, NULL));
    x = map_granules(&granule);
    scale_fresh(x + granule - 2000, 1000);
    CHECK(cuMemUnmap(x, 2 * granule));
    CHECK(cuMemHostAlloc(&pinned, 4000, CU_MEMHOSTALLOC_DEVICEMAP));
    scale_fresh((CUdeviceptr)pinned, 1000);
    registered = calloc(1001, sizeof(float));
    CHECK(cuMemHostRegister(registered + 1, 4000, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&x, registered + 1, 0));
    scale_fresh(x, 1000);
}

static void managed(long unused)
{
    CUdeviceptr x;
    CHECK(cuMemAllocManaged(&x, 4000, CU_MEM_ATTACH_GLOBAL));
    scale_fresh(x, 1000);
}

static CUdeviceptr variable(const char *name)
{
    CUdeviceptr address;
    CHECK(cuModuleGetGlobal(&address, NULL, module, name));
    return address;
}

/* Walks a linked list with an allocation for each node. The first launch finds its head in an
 * argument, and the second in a variable. */
static void chain(long length)
{
    CUdeviceptr head = 0, none = 0, out = upload(NULL, 8);
    for (long i = 1; i <= length; i++)
        head = upload(&(struct node){ (struct node *)head, i }, sizeof(struct node));
    LAUNCH(CHASE, 1, 1, &head, &out);
    CHECK(cuMemcpyHtoD(variable("root"), &head, sizeof(head)));
    CHECK(cuMemcpyHtoD(variable("bias"), &(int){ 3 }, sizeof(int)));
    LAUNCH(CHASE, 1, 1, &none, &out);
    account(out, 8);
}

/* Two whole chunks are strewn with pointers. Before the third launch, as many again are added. */
static void scattered(long count)
{
    CUdeviceptr table = upload(NULL, 512 * KT_KIB);
    for (long i = 0; i < 2 * count; i++) {
        CUdeviceptr target = upload(NULL, 8);
        CHECK(cuMemcpyHtoD(table + 512 * KT_KIB - 8 - (uint64_t)i * 5000, &target, 8));
        for (int launches = i + 1 == count ? 2 : i + 1 == 2 * count; launches > 0; launches--)
            LAUNCH("plain", 1, 1, &table, &(int){ 1 });
    }
    account(table, 4);
}

static void variables(long unused)
{
    CUdeviceptr direct = variable("tally") + 4, where = upload(&(CUdeviceptr){ direct + 4 }, 8);
    LAUNCH("_Z16through_variablePiPS_", 1, 1, &direct, &where);
    LAUNCH("_Z16through_variablePiPS_", 1, 1, &direct, &where);
    account(direct, 4);
}

static void end_pointer(long unused)
{
    CUdeviceptr end = ramp(1024) + 4096, out = upload(NULL, 4096);
    LAUNCH("_Z9backwardsPKfPfi", 1, 1, &end, &out, &(int){ 1024 });
    account(out, 4096);
}

/* gather() reads `indexes` from element 150,000 on, so its pointer can lie far before the array. */
static void pointer_before_start(long unused)
{
    CUdeviceptr table = upload((int[]){ 5, 6, 7, 8 }, 16), out = upload(NULL, 4), gap;
    CHECK(cuMemAlloc(&gap, KT_MIB));
    CUdeviceptr indexes = upload(NULL, KT_MIB) - 150000 * sizeof(int);
    CHECK(cuMemFree(gap));
    LAUNCH("_Z6gatherPKiS0_Pi", 1, 1, &indexes, &table, &out);
    account(out, 4);
}

static void values(long unused)
{
    static const long long wide[] = { INT64_MIN, INT64_MAX, (1LL << 53) + 1, -1 };
    static const float special[] = { NAN, -INFINITY, -0.0F, 0.1F };
    CUdeviceptr sums = upload(NULL, 24), in = upload(wide, 32), out = upload(NULL, 32);
    CUdeviceptr floats = upload(special, 16), copies = upload(NULL, 16);
    LAUNCH("_Z5mixedcsxydfb4pair", 1, 1, &(char){ -3 }, &(short){ 300 },
           &(long long){ -(1LL << 53) - 1 }, &(unsigned long long){ UINT64_MAX }, &(double){ 0.1 },
           &(float){ NAN }, &(bool){ true }, &(struct pair){ 7, (double *)sums });
    LAUNCH("_Z9copy_widePKxPxPKfPf", 1, 4, &in, &out, &floats, &copies);
    account(out, 32);
}

/* Fills an allocation of an uneven size, then changes all of it twice. */
static void scramble_three_times(long mebibytes, bool awaits_input)
{
    uint64_t words = ((uint64_t)mebibytes << 17) + 3;
    CUdeviceptr x = upload(NULL, words * 8 + 5);
    for (uint64_t seed = 1; seed <= 3; seed++) {
        LAUNCH(SCRAMBLE, words > 1 << 25 ? 1024 : 1, words > 1 << 25 ? 256 : 1, &x, &words, &seed);
        if (awaits_input)
            getchar();
    }
    account(x + words * 8 - 64, 64);
}

static void large(long mebibytes)
{
    scramble_three_times(mebibytes, false);
}

/* Each launch is followed by a wait for a character, or for the end of the input. */
static void large_in_steps(long mebibytes)
{
    scramble_three_times(mebibytes, true);
}

/* Only one small part of a large allocation holds anything but zeros. */
static void arena(long mebibytes)
{
    CUdeviceptr x = upload(NULL, (size_t)mebibytes << 20) + ((size_t)mebibytes << 19);
    scale(x, 1000);
    scale(x, 1000);
    account(x, 4000);
}

static void clock_read(long unused)
{
    CUdeviceptr out = upload(NULL, 8);
    LAUNCH("_Z10read_clockPx", 1, 1, &out);
    CHECK(cuLaunchKernel(kernel(NOTHING), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    CHECK(cuStreamSynchronize(NULL));
}

/* The driver numbers every allocation in the process, whoever makes it. */
static unsigned long long allocations_since_last_asked(void)
{
    static unsigned long long last;
    unsigned long long id, before = last;
    CHECK(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, upload(NULL, 8)));
    last = id;
    return id - before - 1;
}

static void count_allocations(long launches)
{
    static _Alignas(4096) char page[4096];
    CUdeviceptr x = ramp(1 << 18), other;
    void *pinned;
    scale(x, 1 << 18);
    allocations_since_last_asked();
    for (long i = 0; i < launches; i++)
        scale(x, 1 << 18);
    printf("during the launches: %llu\n", allocations_since_last_asked());
    CHECK(cuMemAlloc(&other, 8));
    printf("one device allocation: %llu\n", allocations_since_last_asked());
    CHECK(cuMemHostAlloc(&pinned, 8, 0));
    printf("one pinned allocation: %llu\n", allocations_since_last_asked());
    CHECK(cuMemHostRegister(page, sizeof(page), 0));
    printf("one registration: %llu\n", allocations_since_last_asked());
}

/* Launches before and after a device reset and, with `second`, once more on that device. */
static void contexts(long second)
{
    scale_fresh(ramp(1000), 1000);
    CHECK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    scale_fresh(ramp(500), 500);
    CHECK(cuModuleUnload(module));
    use_device((int)second);
    scale_fresh(ramp(250), 250);
}

static void peer(long unused)
{
    CUdeviceptr x = ramp(1000);
    use_device(1);
    scale_fresh(x, 1000);
}

/* Makes that many launches, each of which changes a small buffer. */
static void many(long count)
{
    CUdeviceptr x = upload(NULL, 4096), n = 512;
    for (unsigned long long seed = 0; seed < (unsigned long long)count; seed++)
        LAUNCH(SCRAMBLE, 2, 256, &x, &n, &seed);
    account(x, 4096);
}

/* Makes that many launches, each with an allocation that lives for that launch alone. */
static void churn(long count)
{
    CUdeviceptr x = upload(NULL, 4096), n = 1, brief;
    for (unsigned long long seed = 0; seed < (unsigned long long)count; seed++) {
        CHECK(cuMemAlloc(&brief, 512));
        LAUNCH(SCRAMBLE, 1, 1, &x, &n, &seed);
        CHECK(cuMemFree(brief));
    }
    account(x, 4096);
}

/* The launch reads 512 KiB of a large allocation of random data, and writes as much. */
static void window(long mib)
{
    unsigned long long words = (unsigned long long)mib << 17, seed = 1;
    CUdeviceptr x = upload(NULL, 8 * words), in = x + 3 * words + 4000, out = x + 6 * words;
    int n = 1 << 17;
    LAUNCH(SCRAMBLE, 64, 256, &x, &words, &seed);
    LAUNCH("_ZN3img4blurIiLi2EEEvPKT_PS1_i", (unsigned)n / 256, 256, &in, &out, &n);
    account(out, 4096);
}

static void bad_index(long unused)
{
    static int values[1 << 18]; /* no initialiser: clang-tidy would visit each element */
    values[0] = 1;
    values[150000] = 1 << 30;
    CUdeviceptr indexes = upload(values, sizeof(values)), table = ramp(4), out = upload(NULL, 4);
    LAUNCH("_Z6gatherPKiS0_Pi", 1, 1, &indexes, &table, &out);
    account(out, 4);
}

/* The second launch is the first again, from another load of the cubin. */
static void reload(long unused)
{
    scale_fresh(ramp(1000), 1000);
    CHECK(cuModuleUnload(module));
    use_device(0);
    scale_fresh(ramp(1000), 1000);
    scale_fresh(ramp(500), 500);
}

/* Of 1,000 launches, each on new data, the one of that number faults; a later call finds out. */
static void one_faults(long guilty)
{
    CUdeviceptr x = upload(NULL, 1 << 16);
    CUfunction f = kernel(CRASH_IF);
    for (int i = 1; i <= 1000; i++)
        cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &x, &(int){ i == guilty } }, NULL);
    if (cuStreamSynchronize(NULL) != CUDA_SUCCESS)
        abort();
    account(x, 4);
}

/* Launches once for each line on stdin. At the end of the input, the number 1 adds a launch that
 * faults, and 2 one that writes a NaN. */
static void server(long ending)
{
    CUdeviceptr x = ramp(1000);
    while (getchar() == '\n') {
        scale(x, 1000);
        puts("served");
    }
    if (ending == 2)
        LAUNCH("_Z5scalePffi", 4, 256, &x, &(float){ NAN }, &(int){ 1000 });
    if (ending == 1)
        LAUNCH(CRASH_IF, 1, 1, &x, &(int){ 1 });
}

/* Ten launches of `scale` on one half of an arena whose other half is all NaN, with a pointer
 * chain in between. 1 and 2 give the seventh a NaN and an infinity to scale by; 3 changes one
 * element on the host before it; 4 stops before it. */
static void planted(long how)
{
    CUdeviceptr x = ramp(2000), list = upload(&(struct node){ .value = 1 }, sizeof(struct node)),
                sum = upload(NULL, 8);
    CUdeviceptr head =
        upload(&(struct node){ .next = (struct node *)list, .value = 2 }, sizeof(struct node));
    int n = 1000;
    CHECK(cuMemsetD8Async(x + 4000, 0xff, 4000, NULL));
    for (int i = 1; i <= 10 && !(how == 4 && i == 7); i++) {
        float factor = i == 7 && how == 1 ? NAN : i == 7 && how == 2 ? INFINITY : 0.5F;
        if (i == 7 && how == 3)
            CHECK(cuMemcpyHtoD(x + 40, &factor, sizeof(factor)));
        LAUNCH(SCALE, 4, 256, &x, &factor, &n);
        LAUNCH(CHASE, 1, 1, &head, &sum);
    }
    account(sum, 8);
}

/* Copies a NaN to the float just before its input, within the same 16 bytes. */
static void neighbours(long unused)
{
    CUdeviceptr x = upload((float[8]){ [3] = NAN }, 32), out = x + 4, in = x + 12;
    int n = 3;
    LAUNCH("_ZN3img4blurIfLi1EEEvPKT_PS1_i", 1, 3, &in, &out, &n);
    account(x, 4);
}

/* Rewrites 4 MiB again and again, and then makes a launch that faults on a small buffer. Launches
 * reach that buffer in every round, or with a negative count only in the first. */
static void late_fault(long count)
{
    CUdeviceptr x = upload(NULL, 4 << 20), n = 1 << 19, number = upload(&(int){ 77 }, 4);
    for (unsigned long long seed = 1; seed <= (unsigned long long)labs(count); seed++) {
        if (seed == 1 || count > 0)
            LAUNCH(SCRAMBLE, 1, 1, &number, &(CUdeviceptr){ 0 }, &seed);
        LAUNCH(SCRAMBLE, 4, 256, &x, &n, &seed);
    }
    LAUNCH(CRASH_IF, 1, 1, &number, &(int){ 1 });
    account(number, 4);
}

/* The launch that faults reaches 1 GiB, of which earlier ones wrote a little. */
static void large_fault(long count)
{
    CUdeviceptr x = upload(NULL, 1 << 30), n = 1000;
    CHECK(cuMemsetD8Async(x, 1, 1 << 30, NULL)); /* zeros do not count in a capture's size */
    for (unsigned long long seed = 1; seed <= (unsigned long long)count; seed++)
        LAUNCH(SCRAMBLE, 4, 256, &(CUdeviceptr){ x + (seed << 20) }, &n, &seed);
    LAUNCH(CRASH_IF, 1, 1, &x, &(int){ 1 });
    account(x, 4);
}

const struct scenario memory_scenarios[] = {
    { "large-fault", large_fault },
    { "late-fault", late_fault },
    { "neighbours", neighbours },
    { "planted", planted },
    { "one-faults", one_faults },
    { "server", server },
    { "reload", reload },
    { "bad-index", bad_index },
    { "many", many },
    { "churn", churn },
    { "window", window },
    { "steps", steps },
    { "ways", ways },
    { "kinds", kinds },
    { "managed", managed },
    { "chain", chain },
    { "scattered", scattered },
    { "variables", variables },
    { "end", end_pointer },
    { "from-one", pointer_before_start },
    { "values", values },
    { "large", large },
    { "large-in-steps", large_in_steps },
    { "arena", arena },
    { "clock", clock_read },
    { "allocations", count_allocations },
    { "contexts", contexts },
    { "peer", peer },
    { 0 },
};
