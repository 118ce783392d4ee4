/* Kernels for test_instructions.c and test_cubin_elf.c. Each has only what its name says, and none
 * is ever run. test_cubin_elf.c finds lines here by the comments that end them. */
#define KERNEL extern "C" __global__ void

KERNEL plain(int *p, const double2 *from, double2 *to)
{
    p[threadIdx.x] = p[100] + 1;
    to[threadIdx.x] = from[blockIdx.x];
}

KERNEL shared_and_local(int *p)
{
    __shared__ volatile int shared[32];
    volatile int local[32];
    local[p[0]] = shared[p[1]];
    __syncthreads();
    shared[p[2]] = __shfl_down_sync(~0u, local[p[3]], 1);
}

KERNEL cache_hints(int *p)
{
    __stcs(p + 4, __ldg(p) + __ldca(p + 1) + __ldcs(p + 2) + __ldlu(p + 3));
}

KERNEL atomics(int *p)
{
    atomicAdd(p, 1);
    p[1] = atomicExch(p + 2, 1) + atomicCAS(p + 3, 0, 1);
}

#define LOAD(name, instruction)                                                                    \
    KERNEL name(int *p)                                                                            \
    {                                                                                              \
        int value;                                                                                 \
        asm volatile(instruction ".s32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");              \
        p[1] = value;                                                                              \
    }
#define STORE(name, instruction)                                                                   \
    KERNEL name(int *p)                                                                            \
    {                                                                                              \
        asm volatile(instruction ".s32 [%0], %1;" ::"l"(p), "r"(p[1]) : "memory");                 \
    }

LOAD(acquire_gpu, "ld.acquire.gpu.global")
LOAD(acquire_system, "ld.acquire.sys.global")
LOAD(acquire_block, "ld.acquire.cta.global")
LOAD(relaxed_load, "ld.relaxed.gpu.global")
STORE(release_gpu, "st.release.gpu.global")
STORE(release_system, "st.release.sys.global")
STORE(relaxed_store, "st.relaxed.gpu.global")
LOAD(mmio_load, "ld.mmio.relaxed.sys.global")
STORE(mmio_store, "st.mmio.relaxed.sys.global")

KERNEL volatile_load(volatile int *flag, int *p)
{
    int value = *flag; /* volatile load */
    *p = value;
}

KERNEL volatile_store(volatile int *flag, int *p)
{
    int value = *p;
    *flag = value; /* volatile store */
}

/* An address that may be in any memory takes other instructions. */
#define COPY(name, load, store, registers, type)                                                   \
    KERNEL name(size_t from, size_t to)                                                            \
    {                                                                                              \
        asm volatile("{ .reg ." type " a, b, c, d; " load "." type " " registers ", [%0]; " store  \
                     "." type " [%1], " registers "; }" ::"l"(from),                               \
                     "l"(to)                                                                       \
                     : "memory");                                                                  \
    }

COPY(generic_plain, "ld", "st", "a", "b32")
COPY(generic_volatile, "ld.volatile", "st.volatile", "a", "b32")

/* So do 32 bytes at once. */
#if __CUDA_ARCH__ >= 1000 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209
COPY(wide_plain, "ld.global.v4", "st.global.v4", "{a, b, c, d}", "b64")
COPY(wide_relaxed, "ld.relaxed.gpu.global.v4", "st.relaxed.gpu.global.v4", "{a, b, c, d}", "b64")
#endif

KERNEL many_volatile(volatile int *p)
{
#pragma unroll
    for (int i = 0; i < 70; i++)
        p[i] = 0;
}

KERNEL fence(int *p)
{
    p[0] = 1;
    __threadfence();
    p[1] = 1;
}

KERNEL system_fence(int *p)
{
    p[0] = 1;
    __threadfence_system();
    p[1] = 1;
}

KERNEL texture_fetch(cudaTextureObject_t t, float *p)
{
    *p = tex1Dfetch<float>(t, threadIdx.x);
}

KERNEL texture_sample(cudaTextureObject_t t, float *p)
{
    *p = tex2D<float>(t, p[1], p[2]);
}

KERNEL texture_gather(cudaTextureObject_t t, float4 *p)
{
    *p = tex2Dgather<float4>(t, p->x, p->y);
}

KERNEL texture_gradient(cudaTextureObject_t t, float2 *p)
{
    p->x = tex2DGrad<float>(t, p->x, p->y, p[1], p[2]);
}

KERNEL surface_read(cudaSurfaceObject_t s, float *p)
{
    *p = surf2Dread<float>(s, 4, threadIdx.x);
}

KERNEL surface_write(cudaSurfaceObject_t s, float *p)
{
    surf1Dwrite(*p, s, 8);
}

KERNEL surface_reduce(cudaSurfaceObject_t s, int *p)
{
    asm volatile("sured.b.add.1d.u32.trap [%0, {%1}], %1;" ::"l"(s), "r"(*p));
}

static __device__ __forceinline__ void own_helper(int *p)
{
    p[threadIdx.x] = 1; /* own helper */
}

KERNEL calls_own_helper(int *p)
{
    own_helper(p);
}

KERNEL calls_cuda_header(int *p)
{
    atomicAdd(p + threadIdx.x, 1); /* atomicAdd */
}

static __device__ __forceinline__ void counting_helper(float *p)
{
    atomicAdd(p + threadIdx.x, 1.0f); /* atomicAdd in a helper */
}

KERNEL calls_both(float *p)
{
    counting_helper(p);
}

#if __CUDA_ARCH__ >= 900
KERNEL waits(volatile int *p)
{
    p[0] = 1;
    asm volatile("griddepcontrol.wait;" ::: "memory");
    p[1] = 1;
    asm volatile("griddepcontrol.wait;" ::: "memory");
    p[2] = 1;
}

KERNEL launches_dependents()
{
    asm volatile("griddepcontrol.launch_dependents;");
}

/* %0 is a descriptor or an address, and %1 stands for every address in shared memory. */
#define TMA(name, instruction)                                                                     \
    KERNEL name(const void *global, unsigned shared, int x)                                        \
    {                                                                                              \
        asm volatile(instruction ";" ::"l"(global), "r"(shared), "r"(x) : "memory");               \
    }
#define INTO_SHARED ".shared::cluster.global.mbarrier::complete_tx::bytes"

TMA(tensor_load, "cp.async.bulk.tensor.2d" INTO_SHARED " [%1], [%0, {%2, %2}], [%1]")
TMA(tensor_store, "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %2}], [%1]")
TMA(tensor_reduce,
    "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {%2}], [%1]")
TMA(tensor_prefetch, "cp.async.bulk.prefetch.tensor.1d.L2.global [%0, {%2}]")
TMA(bulk_store, "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 80")
TMA(bulk_load, "cp.async.bulk" INTO_SHARED " [%1], [%0], 48, [%1]")
#endif
