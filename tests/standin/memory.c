/* Allocations and mappings. Device memory is mapped host memory. With STANDIN_NO_ADDRESSES set,
 * every reservation misses the address that it asks for. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/standin/standin.h"

#define GRANULE ((size_t)2 << 20)
#define BLOCK ((size_t)32 << 20)
#define ARENA_SIZE ((size_t)256 << 30)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range {
    CUdeviceptr address;
    size_t size;
    CUmemorytype type;
    unsigned long long id;
    CUdeviceptr on_device;
} ranges[1 << 16];
static size_t range_count;
static unsigned long long last_id;

void standin_add_range(CUdeviceptr address, size_t size, CUmemorytype type)
{
    pthread_mutex_lock(&lock);
    ranges[range_count++] = (struct range){ address, size, type, ++last_id, address };
    pthread_mutex_unlock(&lock);
}

CUresult standin_remove_ranges(CUdeviceptr address, size_t size)
{
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (size_t i = range_count; i-- > 0;)
        if (ranges[i].address - address < size) {
            ranges[i] = ranges[--range_count];
            result = CUDA_SUCCESS;
        }
    pthread_mutex_unlock(&lock);
    return result;
}

/* The arena's address varies between processes, as a GPU's addresses do. A process that must miss
 * its hints uses another zone, so that it cannot get a recorded address by chance. */
static void *arena_start(void)
{
    uintptr_t zone = getenv("STANDIN_NO_ADDRESSES") ? 0x280000000000 : 0x200000000000;
    return (void *)(zone + (standin_now() % 1024 << 32));
}

/* Takes addresses from one arena far from the libraries, so that allocations touch each other as
 * they do on a GPU. */
static CUdeviceptr take(size_t size, size_t alignment)
{
    static CUdeviceptr next;
    pthread_mutex_lock(&lock);
    if (!next)
        next = (CUdeviceptr)mmap(arena_start(), ARENA_SIZE, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CUdeviceptr address = (next + alignment - 1) / alignment * alignment;
    next = address + size;
    pthread_mutex_unlock(&lock);
    return address;
}

static CUresult allocate(void *out, size_t size, CUmemorytype type)
{
    if (size > ARENA_SIZE / 2)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUdeviceptr address = take(size, 512);
    standin_add_range(address, size, type);
    memcpy(out, &address, sizeof(address));
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size)
{
    TRACED(cuMemAlloc_v2, out, size);
    standin_slow_call();
    RETURN(allocate(out, size, CU_MEMORYTYPE_DEVICE));
}

CUresult cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags)
{
    TRACED(cuMemAllocManaged, out, size, flags);
    RETURN(allocate(out, size, CU_MEMORYTYPE_DEVICE));
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *out, size_t *pitch, size_t width, size_t height,
                            unsigned element)
{
    TRACED(cuMemAllocPitch_v2, out, pitch, width, height, element);
    *pitch = (width + 511) / 512 * 512;
    RETURN(allocate(out, *pitch * height, CU_MEMORYTYPE_DEVICE));
}

CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream stream)
{
    TRACED(cuMemAllocAsync, out, size, stream);
    if (!standin_is_capturing(stream))
        RETURN(allocate(out, size, CU_MEMORYTYPE_DEVICE));
    /* A graph's allocation has its address at once, but exists only when the graph has run. */
    *out = take(size, 512);
    struct standin_work work = { .node = { .type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                           .alloc = { .bytesize = size, .dptr = *out } } };
    RETURN(standin_submit(stream, &work));
}

/* The host and the device get different addresses for the same memory. */
static CUresult allocate_twice(void **out, size_t size)
{
    CUdeviceptr host = take(size + GRANULE, GRANULE), device = take(size + GRANULE, GRANULE);
    *out = mmap((void *)host, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
                -1, 0);
    if (mremap(*out, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)device) == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    standin_add_range(device, size, CU_MEMORYTYPE_HOST);
    standin_add_range(host, size, CU_MEMORYTYPE_HOST);
    ranges[range_count - 1].on_device = device;
    return CUDA_SUCCESS;
}

CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size, unsigned flags)
{
    TRACED(cuStreamAttachMemAsync, stream, address, size, flags);
    RETURN(CUDA_SUCCESS);
}

CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags)
{
    TRACED(cuMemHostAlloc, out, size, flags);
    standin_slow_call();
    if (flags & CU_MEMHOSTALLOC_WRITECOMBINED)
        RETURN(allocate_twice(out, size));
    RETURN(allocate(out, size, CU_MEMORYTYPE_HOST));
}

CUresult cuMemHostRegister_v2(void *address, size_t size, unsigned flags)
{
    TRACED(cuMemHostRegister_v2, address, size, flags);
    standin_add_range((CUdeviceptr)address, size, CU_MEMORYTYPE_HOST);
    RETURN(CUDA_SUCCESS);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *out, void *address, unsigned flags)
{
    return cuPointerGetAttribute(out, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (CUdeviceptr)address);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    TRACED(cuMemFree_v2, address);
    standin_synchronize(standin_end_of_context(standin_context()));
    RETURN(standin_remove_ranges(address, 1));
}

CUresult cuMemFreeHost(void *address)
{
    TRACED(cuMemFreeHost, address);
    standin_synchronize(standin_end_of_context(standin_context()));
    RETURN(standin_remove_ranges((CUdeviceptr)address, 1));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    TRACED(cuMemFreeAsync, address, stream);
    if (!standin_is_capturing(stream))
        RETURN(standin_remove_ranges(address, 1));
    struct standin_work work = { .node = { .type = CU_GRAPH_NODE_TYPE_MEM_FREE,
                                           .free.dptr = address } };
    RETURN(standin_submit(stream, &work));
}

CUresult cuMemGetAllocationGranularity(size_t *granule, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags flags)
{
    *granule = GRANULE;
    return CUDA_SUCCESS;
}

/* As on a GPU, the rest of a large reservation's last block serves the next small ones. */
static _Atomic(CUdeviceptr) block_rest;

CUresult cuMemAddressReserve(CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    TRACED(cuMemAddressReserve, out, size, alignment, hint, flags);
    if (standin_refuses("cuMemAddressReserve"))
        RETURN(CUDA_ERROR_NOT_SUPPORTED);
    bool leaves_rest = size == ((size_t)1 << 30) + GRANULE;
    if (hint && !getenv("STANDIN_NO_ADDRESSES"))
        *out = (CUdeviceptr)mmap((void *)hint, size, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    else if (size == GRANULE && block_rest % BLOCK)
        *out = atomic_fetch_add(&block_rest, size);
    else if (leaves_rest)
        *out = take(size + 4 * BLOCK, BLOCK);
    else
        mprotect((void *)(*out = take(size, GRANULE)), size, PROT_NONE);
    if (leaves_rest)
        block_rest = *out + size;
    RETURN(CUDA_SUCCESS);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    TRACED(cuMemAddressFree, address, size);
    munmap((void *)address, size);
    RETURN(CUDA_SUCCESS);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    *handle = size;
    if (standin_refuses(__func__))
        return CUDA_ERROR_NOT_SUPPORTED;
    return size % GRANULE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    TRACED(cuMemRelease, handle);
    RETURN(CUDA_SUCCESS);
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties)
{
    TRACED(cuMulticastCreate, handle, properties);
    *handle = properties->size;
    RETURN(CUDA_SUCCESS);
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device)
{
    TRACED(cuMulticastAddDevice, handle, device);
    RETURN(CUDA_SUCCESS);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    TRACED(cuMemMap, address, size, offset, handle, flags);
    RETURN(address % GRANULE || size != handle ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

/* Only now does the range become readable, so a capture that reads it sooner crashes. */
CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count)
{
    TRACED(cuMemSetAccess, address, size, access, count);
    standin_add_range(address, size, CU_MEMORYTYPE_DEVICE);
    RETURN(mprotect((void *)address, size, PROT_READ | PROT_WRITE) ? CUDA_ERROR_INVALID_VALUE
                                                                   : CUDA_SUCCESS);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    TRACED(cuMemUnmap, address, size);
    mprotect((void *)address, size, PROT_NONE);
    RETURN(standin_remove_ranges(address, size));
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    CUdeviceptr ignored;
    *flags = cuPointerGetAttribute(&ignored, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address)
                 ? 0
                 : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    struct range found = { 0 };
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < range_count; i++)
        if (address - ranges[i].address < ranges[i].size)
            found = ranges[i];
    pthread_mutex_unlock(&lock);
    if (!found.size)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
        attribute == CU_POINTER_ATTRIBUTE_ACCESS_FLAGS)
        *(unsigned *)out = attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE
                               ? found.type
                               : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
    else
        *(unsigned long long *)out = attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
                                         ? found.address
                                     : attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE ? found.size
                                     : attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID
                                         ? found.id
                                         : found.on_device + (address - found.address);
    return CUDA_SUCCESS;
}
