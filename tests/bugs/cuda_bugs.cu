// The planted bugs in CUDA C++, and healthy programs that resemble them: cuda_bugs NAME [fixed].
// bugs.py reads the comments "side 1", "side 2" and "stray access". It needs sm_90 or later.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int status = (call)) {                                                                 \
            fprintf(stderr, "%s failed with %d\n", #call, status);                                 \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

constexpr int width = 32, bytes = width * sizeof(float);
constexpr int late = 2000; // microseconds, enough for most races to give a wrong result
static bool fixed;

// The upload has ended when this returns, so that any stream may use the memory.
template <class T> static T *uploaded(const std::vector<T> &host)
{
    T *data;
    CHECK(cudaMalloc(&data, host.size() * sizeof(T)));
    CHECK(cudaMemcpy(data, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    return data;
}

static float *filled(float value, int count = width)
{
    return uploaded(std::vector<float>(count, value));
}

static void print_sum(const float *data, int count = width)
{
    std::vector<float> host(count);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(host.data(), data, count * sizeof(float), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (float value : host)
        sum += value;
    printf("%g\n", sum);
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static cudaEvent_t recorded(cudaStream_t stream)
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, stream));
    return event;
}

static void follow(cudaStream_t later, cudaStream_t earlier)
{
    CHECK(cudaStreamWaitEvent(later, recorded(earlier)));
}

static void launch_graph(cudaGraph_t graph, cudaStream_t stream)
{
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
}

// Stops the pool from unmapping freed memory, which would turn a silent bug into a fault.
static void keep_pool_mapped()
{
    cudaMemPool_t pool;
    uint64_t threshold = UINT64_MAX;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

__device__ uint64_t microseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now / 1000;
}

__device__ void pause_for(int delay)
{
    for (uint64_t start = microseconds(); microseconds() - start < delay;)
        __nanosleep(500);
}

__global__ void fill(float *out, float value, int delay)
{
    pause_for(delay);
    out[threadIdx.x] = value;
}

// A volatile read alone does not make a flag, so this kernel's races must be found too.
__global__ void copy_late(const volatile float *in, float *out, int delay)
{
    pause_for(delay);
    out[threadIdx.x] = in[threadIdx.x];
}

__global__ void twice(const float *in, float *out)
{
    out[threadIdx.x] = 2 * in[threadIdx.x];
}

__global__ void tally(float *bins)
{
    atomicAdd(&bins[threadIdx.x % width], 1);
}

// Races.

__global__ void make_bounds(int *bounds, int first)
{
    cudaTriggerProgrammaticLaunchCompletion();
    pause_for(late);
    *bounds = first;
}

template <bool waits_first>
__global__ void use_bounds(const volatile int *bounds, const float *table, float *out)
{
    if (waits_first)
        cudaGridDependencySynchronize();
    int first = *bounds;
    out[threadIdx.x] = table[first * width + threadIdx.x] + first;
    cudaGridDependencySynchronize();
}

// A programmatic dependent launch reads its bounds before it waits for the kernel that makes them.
static void pdl()
{
    int *bounds = uploaded(std::vector<int>(1));
    float *table = filled(1, 4 * width), *out = filled(0);
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = { 1, width, 0, new_stream(), &early, 1 };
    auto kernel = fixed ? use_bounds<true> : use_bounds<false>;
    for (int step = 1; step <= 3; step++) {
        make_bounds<<<1, 1, 0, config.stream>>>(bounds, step);          // side 1
        CHECK(cudaLaunchKernelEx(&config, kernel, bounds, table, out)); // side 2
        print_sum(out);
    }
}

// A library launches on the legacy stream while its input is made on the caller's.
static void wrong_stream()
{
    cudaStream_t stream = new_stream();
    float *x = filled(0), *out = filled(0);
    for (int step = 1; step <= 3; step++) {
        fill<<<1, width, 0, stream>>>(x, step, late);              // side 1
        copy_late<<<1, width, 0, fixed ? stream : 0>>>(x, out, 0); // side 2
        print_sum(out);
    }
}

// Memory is freed on the stream that allocated it, while another stream still reads it.
static void async_free()
{
    cudaStream_t owner = new_stream(), reader = new_stream();
    float *out = filled(0), *x, *next;
    keep_pool_mapped();
    CHECK(cudaMallocAsync(&x, bytes, owner));
    fill<<<1, width, 0, owner>>>(x, 1, 0);
    follow(reader, owner);
    copy_late<<<1, width, 0, reader>>>(x, out, late); // side 1
    if (fixed)
        follow(owner, reader);
    CHECK(cudaFreeAsync(x, owner)); // side 2
    CHECK(cudaMallocAsync(&next, bytes, owner));
    fill<<<1, width, 0, owner>>>(next, 2, 0);
    print_sum(out);
}

// The event is recorded before the kernel that it should stand for.
static void early_event()
{
    cudaStream_t producer = new_stream(), consumer = new_stream();
    float *x = filled(1), *out = filled(0);
    cudaEvent_t ready = recorded(producer);
    fill<<<1, width, 0, producer>>>(x, 2, late); // side 1
    if (fixed)
        CHECK(cudaEventRecord(ready, producer));
    CHECK(cudaStreamWaitEvent(consumer, ready));
    twice<<<1, width, 0, consumer>>>(x, out); // side 2
    print_sum(out);
}

// One event is recorded on two streams, so a wait for it covers only the second.
static void reused_event()
{
    cudaStream_t first = new_stream(), second = new_stream(), consumer = new_stream();
    float *x = filled(1, 2 * width), *out = filled(0, 2 * width);
    fill<<<1, width, 0, first>>>(x, 2, late); // side 1
    fill<<<1, width, 0, second>>>(x + width, 3, 0);
    cudaEvent_t ready = recorded(first);
    if (fixed)
        CHECK(cudaStreamWaitEvent(consumer, ready));
    CHECK(cudaEventRecord(ready, second));
    CHECK(cudaStreamWaitEvent(consumer, ready));
    twice<<<1, 2 * width, 0, consumer>>>(x, out); // side 2
    print_sum(out, 2 * width);
}

// A workspace is cleared on the legacy stream, and used on a non-blocking one.
static void legacy_memset()
{
    cudaStream_t stream = new_stream();
    float *bins = filled(5);
    CHECK(cudaMemsetAsync(bins, 0, bytes, fixed ? stream : 0)); // side 1
    tally<<<1, 256, 0, stream>>>(bins);                         // side 2
    print_sum(bins);
}

// cudaMemcpy does not wait for a non-blocking stream.
static void early_download()
{
    cudaStream_t stream = new_stream();
    float *x = filled(1), host[width];
    fill<<<1, width, 0, stream>>>(x, 2, late); // side 1
    if (fixed)
        CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpy(host, x, bytes, cudaMemcpyDeviceToHost)); // side 2
    printf("%g\n", host[0]);
}

// Calls on two streams upload their arguments to one buffer.
static void shared_arguments()
{
    cudaStream_t streams[] = { new_stream(), new_stream() };
    float *buffers[] = { filled(0), filled(0) }, *out = filled(0, 2 * width), *host;
    CHECK(cudaMallocHost(&host, 2 * bytes));
    for (int i = 0; i < 2 * width; i++)
        host[i] = i + 1;
    for (int i = 0; i < 2; i++) {
        float *to = buffers[fixed ? i : 0], *from = host + i * width;
        CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, streams[i])); // side 2
        twice<<<1, width, 0, streams[i]>>>(to, out + i * width);                     // side 1
    }
    print_sum(out, 2 * width);
}

// Counters are read plainly while another stream still adds to them atomically.
static void atomic_read()
{
    cudaStream_t counter = new_stream(), reader = new_stream();
    float *bins = filled(1), *out = filled(0);
    tally<<<4, 256, 0, counter>>>(bins); // side 1
    if (fixed)
        follow(reader, counter);
    twice<<<1, width, 0, reader>>>(bins, out); // side 2
    print_sum(out);
}

// An explicit graph has no edge from the producer to the consumer.
static void missing_edge()
{
    float *x = filled(1), *out = filled(0), value = 2;
    int delay = late;
    void *fill_arguments[] = { &x, &value, &delay }, *twice_arguments[] = { &x, &out };
    cudaKernelNodeParams produce = { (void *)fill, 1, width, 0, fill_arguments, nullptr };
    cudaKernelNodeParams consume = { (void *)twice, 1, width, 0, twice_arguments, nullptr };
    cudaGraph_t graph;
    cudaGraphNode_t producer, consumer;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&producer, graph, nullptr, 0, &produce));
    CHECK(cudaGraphAddKernelNode(&consumer, graph, fixed ? &producer : nullptr, fixed, &consume));
    launch_graph(graph, new_stream());
    print_sum(out);
}

// A captured branch is joined only at the end, after its result has been used.
static void missing_join()
{
    cudaStream_t origin = new_stream(), branch = new_stream();
    float *x = filled(1), *out = filled(0);
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    follow(branch, origin);
    fill<<<1, width, 0, branch>>>(x, 2, late);
    if (fixed)
        follow(origin, branch);
    twice<<<1, width, 0, origin>>>(x, out);
    if (!fixed)
        follow(origin, branch);
    CHECK(cudaStreamEndCapture(origin, &graph));
    launch_graph(graph, origin);
    print_sum(out);
}

// Overruns. They stay in the padding that rounds an allocation up to 512 bytes, so none faults.

__global__ void ramp(float *out, int count, bool guarded)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (!guarded || i < count)
        out[i] = i; // stray access
}

// The grid is rounded up, and the last block does not check its indices.
static void tail_store()
{
    float *out = filled(0, 1000);
    ramp<<<4, 256>>>(out, 1000, fixed); // side 1
    print_sum(out, 1000);
}

__global__ void shift(const float *in, float *out, bool clamps)
{
    int i = threadIdx.x, left = clamps && i == 0 ? 0 : i - 1;
    out[i] = in[left]; // stray access
}

// The first thread reads its left neighbour, which is before the start.
static void halo_load()
{
    filled(7); // its padding is what precedes x
    float *x = filled(1), *out = filled(0);
    shift<<<1, width>>>(x, out, fixed); // side 1
    print_sum(out);
}

__global__ void number_rows(float *out, int pitch)
{
    out[blockIdx.x * pitch + threadIdx.x] = blockIdx.x + 1; // stray access
}

// A dense matrix is written with the pitch of a padded one.
static void wrong_pitch()
{
    float *out = filled(0, 7 * 30);
    number_rows<<<7, 30>>>(out, fixed ? 30 : 32); // side 1
    print_sum(out, 7 * 30);
}

// A temporary is freed before its last reader is launched, on the same stream.
static void early_free()
{
    cudaStream_t stream = new_stream();
    float *out = filled(0), *x;
    keep_pool_mapped();
    CHECK(cudaMallocAsync(&x, bytes, stream));
    fill<<<1, width, 0, stream>>>(x, 1, 0);
    if (!fixed)
        CHECK(cudaFreeAsync(x, stream));    // side 1
    twice<<<1, width, 0, stream>>>(x, out); // side 2
    if (fixed)
        CHECK(cudaFreeAsync(x, stream));
    print_sum(out);
}

// Counters rely on new memory being zero, as it mostly is.
static void no_memset()
{
    float *bins;
    CHECK(cudaMalloc(&bins, bytes)); // side 1
    if (fixed)
        CHECK(cudaMemset(bins, 0, bytes));
    tally<<<1, 256>>>(bins); // side 2
    print_sum(bins);
}

// Healthy programs.

static void both_atomic()
{
    cudaStream_t first = new_stream(), second = new_stream();
    float *bins = filled(0);
    tally<<<4, 256, 0, first>>>(bins);
    tally<<<2, 256, 0, second>>>(bins);
    print_sum(bins);
}

__global__ void publish(float *message, int *flag)
{
    *message = 42;
    __threadfence();
    atomicExch(flag, 1);
}

__global__ void receive(const float *message, const volatile int *flag, float *out)
{
    for (uint64_t start = microseconds(); !*flag; __nanosleep(1000))
        if (microseconds() - start > 40000)
            return;
    __threadfence();
    *out = *message;
}

static void flag()
{
    cudaStream_t producer = new_stream(), consumer = new_stream();
    float *message = filled(0, 1), *out = filled(0, 1);
    int *ready = uploaded(std::vector<int>(1));
    publish<<<1, 1, 0, producer>>>(message, ready);
    receive<<<1, 1, 0, consumer>>>(message, ready, out);
    print_sum(out, 1);
}

// The legacy stream waits for blocking streams, and they wait for it.
static void legacy_order()
{
    cudaStream_t first = new_stream(cudaStreamDefault), second = new_stream(cudaStreamDefault);
    float *x = filled(0), *y = filled(0);
    fill<<<1, width, 0, first>>>(x, 1, late);
    twice<<<1, width>>>(x, y);
    twice<<<1, width, 0, second>>>(y, x);
    print_sum(x);
}

// One handle names a different stream in each thread, and events order the two.
static void per_thread()
{
    float *x = filled(0), *y = filled(0);
    fill<<<1, width, 0, cudaStreamPerThread>>>(x, 1, late);
    cudaEvent_t produced = recorded(cudaStreamPerThread), consumed;
    std::thread([&] {
        CHECK(cudaStreamWaitEvent(cudaStreamPerThread, produced));
        twice<<<1, width, 0, cudaStreamPerThread>>>(x, y);
        consumed = recorded(cudaStreamPerThread);
    }).join();
    CHECK(cudaStreamWaitEvent(cudaStreamPerThread, consumed));
    twice<<<1, width, 0, cudaStreamPerThread>>>(y, x);
    print_sum(x);
}

__global__ void add_rows(float *const *rows)
{
    rows[2][threadIdx.x] = rows[0][threadIdx.x] + rows[1][threadIdx.x];
}

// The kernel reaches allocations that are not among its arguments.
static void pointer_table()
{
    std::vector<float *> rows = { filled(1), filled(2), filled(0) };
    add_rows<<<1, width>>>(uploaded(rows));
    print_sum(rows[2]);
}

// Padding that nothing wrote is read and copied, but never reaches the result.
static void padding()
{
    float *x, *y, *z;
    for (float **buffer : { &x, &y, &z })
        CHECK(cudaMalloc(buffer, bytes));
    fill<<<1, 25>>>(x, 1, 0);
    twice<<<1, width>>>(x, y);
    CHECK(cudaMemcpy(z, y, bytes, cudaMemcpyDeviceToDevice));
    print_sum(z, 25);
}

// The pool moves a block between streams: first after an event, and then by its own ordering.
static void pool_reuse()
{
    cudaStream_t streams[] = { new_stream(), new_stream() };
    float *out = filled(0, 4 * width), *x;
    keep_pool_mapped();
    for (int i = 0; i < 4; i++) {
        cudaStream_t stream = streams[i % 2];
        if (i == 1)
            follow(stream, streams[0]);
        CHECK(cudaMallocAsync(&x, 16 << 20, stream));
        fill<<<1, width, 0, stream>>>(x, i + 1, 0);
        twice<<<1, width, 0, stream>>>(x, out + i * width);
        CHECK(cudaFreeAsync(x, stream));
    }
    print_sum(out, 4 * width);
}

int main(int argc, char **argv)
{
    // clang-format off
#define PROGRAM(name) { #name, name }
    const struct { const char *name; void (*run)(); } programs[] = {
        PROGRAM(pdl), PROGRAM(wrong_stream), PROGRAM(async_free), PROGRAM(early_event),
        PROGRAM(reused_event), PROGRAM(legacy_memset), PROGRAM(early_download),
        PROGRAM(shared_arguments), PROGRAM(atomic_read), PROGRAM(missing_edge),
        PROGRAM(missing_join), PROGRAM(tail_store), PROGRAM(halo_load), PROGRAM(wrong_pitch),
        PROGRAM(early_free), PROGRAM(no_memset), PROGRAM(both_atomic), PROGRAM(flag),
        PROGRAM(legacy_order), PROGRAM(per_thread), PROGRAM(pointer_table), PROGRAM(padding),
        PROGRAM(pool_reuse),
    };
    // clang-format on
    fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
    for (auto &program : programs)
        if (argc > 1 && strcmp(argv[1], program.name) == 0) {
            program.run();
            CHECK(cudaDeviceSynchronize());
            CHECK(cudaGetLastError());
            return 0;
        }
    fprintf(stderr, "usage: cuda_bugs NAME [fixed]\n");
    return 2;
}
