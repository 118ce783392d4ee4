/* The scenario program's entry point, and the helpers that all scenarios share. */
#include "tests/apps/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/embedded.h"

extern const struct kt_embedded kernel_files[];

CUcontext context;
CUmodule module;
static const void *image;
static uint64_t checksum;

void check(CUresult result, const char *call)
{
    const char *name = "?";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    printf("%s in %.20s\n", name, call);
    exit(1);
}

void use_device(int ordinal)
{
    CUdevice device;
    int major, minor;
    char cubin[32];
    CHECK(cuDeviceGet(&device, ordinal));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    snprintf(cubin, sizeof(cubin), "sm_%d%d.cubin", major, minor);
    /* A GPU that the cubin was not built for gets the PTX, which the driver compiles. */
    image = kernel_files[strcmp(kernel_files[0].name, cubin) == 0 ? 0 : 1].bytes;
    CHECK(cuModuleLoadData(&module, image));
}

CUlibrary load_library(void)
{
    CUlibrary library;
    CHECK(cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

CUstream new_stream(void)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUfunction kernel(const char *name)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, module, name));
    return function;
}

CUdeviceptr upload(const void *data, size_t size)
{
    CUdeviceptr address;
    CHECK(cuMemAlloc(&address, size));
    if (data)
        CHECK(cuMemcpyHtoD(address, data, size));
    else
        CHECK(cuMemsetD8Async(address, 0, size, NULL));
    return address;
}

CUdeviceptr ramp(size_t count)
{
    float *values = malloc(count * sizeof(*values));
    for (size_t i = 0; values && i < count; i++)
        values[i] = (float)i;
    CUdeviceptr address = upload(values, count * sizeof(*values));
    free(values);
    return address;
}

void account(CUdeviceptr address, size_t size)
{
    unsigned char *bytes = calloc(size, 1);
    CHECK(bytes ? cuMemcpyDtoH(bytes, address, size) : CUDA_ERROR_OUT_OF_MEMORY);
    for (size_t i = 0; bytes && i < size; i++)
        checksum = checksum * 1099511628211 + bytes[i];
    free(bytes);
}

void scale(CUdeviceptr x, int count)
{
    LAUNCH(SCALE, (unsigned)(count + 255) / 256, 256, &x, &(float){ 2 }, &count);
}

void append(CUstream stream, CUdeviceptr word, unsigned digit)
{
    CHECK(cuLaunchKernel(kernel(APPEND), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){ &word, &digit },
                         NULL));
}

void append_later(CUstream stream, CUdeviceptr word, unsigned digit, CUdeviceptr flag,
                  unsigned milliseconds)
{
    CHECK(cuLaunchKernel(kernel(APPEND_LATER), 1, 1, 1, 1, 1, 1, 0, stream,
                         (void *[]){ &word, &digit, &flag, &milliseconds }, NULL));
}

/* With SCENARIO_HELD, a test has all the time that it needs between CUDA's start and the work. */
static void wait_if_held(void)
{
    if (!getenv("SCENARIO_HELD"))
        return;
    puts("held");
    (void)getchar();
}

int main(int argc, char **argv)
{
    const struct scenario *lists[] = {
        ordering_scenarios, memory_scenarios,  process_scenarios,     marking_scenarios,
        harm_scenarios,     graph_scenarios,   driver_node_scenarios, library_scenarios,
        stream_scenarios,   texture_scenarios, digest_scenarios,      nan_scenarios,
        record_scenarios,   history_scenarios, checkpoint_scenarios,  check_scenarios,
        newer_scenarios
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc > 1 && i < KT_COUNT(lists); i++)
        for (const struct scenario *s = lists[i]; s->name; s++)
            if (strcmp(s->name, argv[1]) == 0) {
                CHECK(cuInit(0));
                use_device(0);
                wait_if_held();
                s->run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
                printf("checksum %016llx\n", (unsigned long long)checksum);
                return 0;
            }
    return 2;
}
