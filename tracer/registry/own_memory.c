#include "tracer/registry/own_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/cuda/cubin.h"
#include "common/cuda/fatbin.h"
#include "tracer/core/address_zone.h"

/* The unit in which the driver hands out the addresses of a block. */
#define PAGE (2 * KT_MIB)
/* A small reservation goes into an existing block, whatever its hint. One of this size gets a new
 * block, which lies far from ordinary allocations even without a hint. The driver rounds the
 * block's size up, which leaves room at its end. */
#define ANCHOR_SIZE (KT_GIB + PAGE)
#define LARGEST_ROUNDING (4 * KT_ADDRESS_BLOCK)

struct kt_own_mapping {
    uint64_t address;
    uint64_t size;     /* of the memory; 0 if addresses are only reserved */
    uint64_t reserved; /* the size of the GPU's address range, or 0 for host memory */
};

static void release_mapping(const struct kt_own_mapping *mapping)
{
    if (mapping->reserved) {
        if (mapping->size)
            kt_cu.cuMemUnmap(mapping->address, mapping->size);
        kt_cu.cuMemAddressFree(mapping->address, mapping->reserved);
    } else {
        munmap((void *)(uintptr_t)mapping->address, mapping->size);
    }
}

static CUresult back_mapping(const struct kt_own_mapping *mapping,
                             const CUmemAllocationProp *properties)
{
    CUmemAccessDesc access = { .location = properties->location,
                               .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    CUmemGenericAllocationHandle handle;
    CUresult result = kt_cu.cuMemCreate(&handle, mapping->size, properties, 0);
    if (result != CUDA_SUCCESS)
        return result;
    result = kt_cu.cuMemMap(mapping->address, mapping->size, 0, handle, 0);
    /* The mapping keeps the memory alive without the handle. */
    kt_cu.cuMemRelease(handle);
    if (result != CUDA_SUCCESS)
        return result;
    return kt_cu.cuMemSetAccess(mapping->address, mapping->size, &access, 1);
}

static CUresult map_device_memory(uint64_t size, struct kt_own_mapping *mapping)
{
    CUmemAllocationProp properties = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
    size_t granule;
    CUdeviceptr address;
    CUresult result = kt_cu.cuCtxGetDevice(&properties.location.id);
    if (result == CUDA_SUCCESS)
        result = kt_cu.cuMemGetAllocationGranularity(&granule, &properties,
                                                     CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (result != CUDA_SUCCESS)
        return result;
    mapping->size = kt_round_up(size, granule);
    /* Whole blocks are reserved, or the driver would give the rest of one to the application. */
    mapping->reserved = kt_round_up(mapping->size, KT_ADDRESS_BLOCK);
    result = kt_cu.cuMemAddressReserve(&address, mapping->reserved, 0,
                                       kt_address_zone_take(mapping->reserved), 0);
    if (result != CUDA_SUCCESS)
        return result;
    mapping->address = address;
    result = back_mapping(mapping, &properties);
    if (result != CUDA_SUCCESS)
        release_mapping(mapping);
    return result;
}

int kt_own_memory_device(struct kt_own_memory *memory, uint64_t size, CUdeviceptr *out,
                         struct kt_error *err)
{
    struct kt_own_mapping *mapping = KT_PUSH(memory->mappings);
    if (!mapping)
        return kt_no_memory(err);
    CUresult result = map_device_memory(size, mapping);
    if (result == CUDA_SUCCESS) {
        *out = mapping->address;
        return 0;
    }
    memory->mappings.count--;
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return kt_driver_check(result, "allocating GPU memory", err);
    /* Some virtual GPUs lack the calls that map memory at a chosen address. */
    memory->among_allocations = true;
    return KT_CU(err, cuMemAlloc, out, size);
}

/* Returns whether kernels can now reach the memory at the host's address. */
static bool pin(void *address, uint64_t size)
{
    CUdeviceptr on_device = 0;
    if (kt_cu.cuMemHostRegister(address, size, CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS)
        return false;
    kt_cu.cuMemHostGetDevicePointer(&on_device, address, 0);
    return on_device == (uintptr_t)address;
}

int kt_own_memory_pinned(struct kt_own_memory *memory, uint64_t size, void **out,
                         struct kt_error *err)
{
    struct kt_own_mapping *mapping = KT_PUSH(memory->mappings);
    if (!mapping)
        return kt_no_memory(err);
    *out = kt_address_zone_map(size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    if (!*out) {
        memory->mappings.count--;
        return kt_no_memory(err);
    }
    *mapping = (struct kt_own_mapping){ .address = (uintptr_t)*out, .size = size };
    if (pin(*out, size))
        return 0;
    memory->among_allocations = true;
    if (KT_CU(err, cuMemHostAlloc, out, size, CU_MEMHOSTALLOC_DEVICEMAP) < 0)
        return -1;
    memset(*out, 0, size);
    return 0;
}

/* The driver packs small kernels into shared pages. One of ktrace's among them would make the
 * application's code need its next page sooner, and so move the allocations made around that time.
 * A kernel that is larger than a page gets pages that are never shared. */
static bool load_padded(const void *fatbin, CUmodule *module)
{
    CUdevice device;
    uint32_t capability;
    size_t size;
    if (kt_cu.cuCtxGetDevice(&device) != CUDA_SUCCESS ||
        kt_driver_capability(device, &capability, &(struct kt_error){ 0 }) < 0)
        return false;
    const void *cubin = kt_fatbin_find_cubin(fatbin, capability, &size);
    void *padded = cubin ? kt_cubin_pad(cubin, size, PAGE) : NULL;
    bool is_loaded = padded && kt_cu.cuModuleLoadData(module, padded) == CUDA_SUCCESS;
    free(padded);
    return is_loaded;
}

int kt_own_memory_load_kernel(struct kt_own_memory *memory, const void *fatbin, const char *name,
                              CUfunction *out, struct kt_error *err)
{
    CUmodule module;
    /* A GPU that is newer than the build has no cubin, and the driver compiles the PTX for it. */
    if (!load_padded(fatbin, &module)) {
        memory->among_allocations = true;
        if (KT_CU(err, cuModuleLoadData, &module, fatbin) < 0)
            return -1;
    }
    return KT_CU(err, cuModuleGetFunction, out, module, name);
}

static bool keep_reservation(struct kt_own_memory *memory, uint64_t address, uint64_t size)
{
    struct kt_own_mapping *mapping = KT_PUSH(memory->mappings);
    if (mapping)
        *mapping = (struct kt_own_mapping){ .address = address, .reserved = size };
    else
        kt_cu.cuMemAddressFree(address, size);
    return mapping != NULL;
}

/* Reserves the page that the driver would hand out next, and keeps it if it lies in the block at
 * `block`. Returns whether it did. */
static bool reserve_next_page(struct kt_own_memory *memory, uint64_t block)
{
    CUdeviceptr address;
    if (kt_cu.cuMemAddressReserve(&address, PAGE, 0, 0, 0) != CUDA_SUCCESS)
        return false;
    if (address - block < kt_round_up(ANCHOR_SIZE, LARGEST_ROUNDING))
        return keep_reservation(memory, address, PAGE);
    kt_cu.cuMemAddressFree(address, PAGE);
    return false;
}

/* The driver takes addresses from its newest block that has room, so this makes a block whose end
 * is unused. NVIDIA does not document that behaviour, so a second reservation tests it. */
static bool open_block(struct kt_own_memory *memory, uint64_t hint)
{
    CUdeviceptr address;
    if (kt_cu.cuMemAddressReserve(&address, ANCHOR_SIZE, 0, hint, 0) != CUDA_SUCCESS)
        return false;
    if (!reserve_next_page(memory, address)) {
        kt_cu.cuMemAddressFree(address, ANCHOR_SIZE);
        return false;
    }
    memory->driver_block = address;
    return keep_reservation(memory, address, ANCHOR_SIZE);
}

void kt_own_memory_divert_driver(struct kt_own_memory *memory)
{
    if (!open_block(memory, kt_address_zone_take(ANCHOR_SIZE)) && !open_block(memory, 0))
        memory->among_allocations = true;
}

/* The rest of the block is reserved, or the application's allocations would go there too. */
void kt_own_memory_end_diversion(struct kt_own_memory *memory)
{
    while (memory->driver_block && reserve_next_page(memory, memory->driver_block))
        continue;
}

void kt_own_memory_release(struct kt_own_memory *memory)
{
    KT_EACH (mapping, memory->mappings)
        release_mapping(mapping);
    free(memory->mappings.items);
    *memory = (struct kt_own_memory){ 0 };
}
