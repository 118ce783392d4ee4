// Programs whose status, speed or faults must not depend on whether ktrace watches them.
#include <atomic>
#include <chrono>
#include <thread>
#include <unistd.h>
#include <utility>

#include "tests/apps/program.cuh"

__global__ void fill(float *x, int microseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000ull);
    x[threadIdx.x] = 1;
}

__global__ void peek(const int *p, long at, int *out)
{
    *out = p[at] + 1;
}

static double seconds()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

// Exits with 7 while another thread launches. With "waits", that thread waits for each launch.
static void exit_while_launching(const char *how)
{
    float *x = upload(std::vector<float>(32));
    cudaStream_t stream = new_stream();
    bool waits = std::strcmp(how, "waits") == 0;
    fill<<<1, 32>>>(x, 0);
    std::thread([=] {
        for (int i = 0; i < 2000; i++) {
            fill<<<1, 32, 0, stream>>>(x, 200);
            if (waits)
                cudaStreamSynchronize(stream);
        }
    }).detach();
    usleep(50000);
    std::exit(7);
}

// The destructor of a static object joins the launching thread, after the driver has shut down.
static void join_at_exit(const char *)
{
    static struct Worker {
        std::atomic<bool> stop = false;
        std::thread thread;
        ~Worker()
        {
            stop = true;
            thread.join();
        }
    } worker;
    float *x = upload(std::vector<float>(32));
    worker.thread = std::thread([=] {
        while (!worker.stop) {
            fill<<<1, 32>>>(x, 200);
            usleep(1000);
        }
    });
    usleep(100000);
    std::exit(7);
}

// Prints the seconds that 20 launches take while another thread launches without a pause.
static void beside_busy_thread(const char *)
{
    float *x = upload(std::vector<float>(32)), *y = upload(std::vector<float>(32));
    cudaStream_t busy = new_stream(), quiet = new_stream();
    std::atomic<bool> stop = false;
    fill<<<1, 32, 0, quiet>>>(y, 0);
    std::thread other([&] {
        for (double start = seconds(); !stop && seconds() - start < 4;)
            fill<<<1, 32, 0, busy>>>(x, 50);
    });
    usleep(50000);
    double start = seconds();
    for (int i = 0; i < 20; i++) {
        fill<<<1, 32, 0, quiet>>>(y, 0);
        usleep(100);
    }
    std::printf("%f\n", seconds() - start);
    stop = true;
    other.join();
    CHECK(cudaDeviceSynchronize());
}

// Prints where allocations lie in the driver's blocks of 32 MiB. Linux places the blocks
// themselves, differently from run to run. Launches, streams and copies come between the
// allocations, because the driver allocates for those too.
static void print_distances(const char *)
{
    const size_t mib = 1 << 20;
    char *first, *next;
    int word = 0;
    CHECK(cudaMalloc(&first, mib));
    for (int round = 0; round < 4; round++) {
        for (size_t size : { size_t(512), 2 * mib, mib / 4 }) {
            CHECK(cudaMalloc(&next, size));
            std::printf("%zu ", reinterpret_cast<size_t>(next) % (32 * mib));
        }
        int *words = reinterpret_cast<int *>(first);
        CHECK(cudaMemset(first, 0, mib));
        peek<<<1, 1, 0, round ? new_stream(cudaStreamDefault) : nullptr>>>(words, 0, words);
        CHECK(cudaMemcpy(&word, first, sizeof(word), cudaMemcpyDeviceToHost));
    }
    for (size_t size : { 100 * mib, 20 * mib, 3 * mib }) {
        CHECK(cudaMalloc(&next, size));
        std::printf("%zu ", reinterpret_cast<size_t>(next) % (32 * mib));
    }
    std::puts("");
}

template <int N> __global__ void store(int *p)
{
    *p = N;
}

static void print_next_page()
{
    char *next;
    CHECK(cudaMalloc(&next, 2 << 20));
    std::printf("%zu ", reinterpret_cast<size_t>(next) >> 21 & 15);
}

template <int... N> static void load_kernels(int *word, std::integer_sequence<int, N...>)
{
    for (void (*kernel)(int *) : { store<N>... }) {
        kernel<<<1, 1>>>(word);
        print_next_page();
    }
}

// The driver packs kernels, graphs and streams into pages, and takes a new page when one is full.
// This allocates after each of them, and so shows at which one that happens. With "code", it loads
// enough kernels to fill a page.
static void print_pages(const char *what)
{
    int *word = upload(std::vector<int>(1));
    if (std::strcmp(what, "code") == 0)
        load_kernels(word, std::make_integer_sequence<int, 200>());
    for (int round = 0; round < 80; round++) {
        cudaStream_t stream = new_stream();
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        print_next_page();
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int node = 0; node < 8; node++)
            store<0><<<1, 1, 0, stream>>>(word);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph));
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
        print_next_page();
    }
    std::puts("");
}

// Reads so many KiB from the start of the only allocation, and prints whether that faults.
static void read_astray(const char *kib)
{
    int *p;
    CHECK(cudaMalloc(&p, 1 << 20));
    peek<<<1, 1>>>(p, std::atol(kib) * 256, p);
    std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        { { "exit", exit_while_launching },
                          { "join", join_at_exit },
                          { "busy", beside_busy_thread },
                          { "distances", print_distances },
                          { "pages", print_pages },
                          { "stray", read_astray } });
}
