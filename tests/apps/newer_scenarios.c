/* Scenarios with calls, attributes and memory that only the stand-in offers. A call of a newer CUDA
 * is reported with its parameters in the order of its declaration, and an older call does its work.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "tests/apps/scenario.h"
#include "tests/standin/standin.h"

/* The real driver lacks the stand-in's own functions, so the program cannot be linked to them. */
#define STANDIN(function)                                                                          \
    ((__typeof__(standin_##function) *)dlsym(RTLD_DEFAULT, "standin_" #function))
#define WORD(value) ((uint64_t)(uintptr_t)(value))
#define CALL(id, work, ...)                                                                        \
    do {                                                                                           \
        uint64_t words[] = { __VA_ARGS__ };                                                        \
        struct standin_frame frame = STANDIN(enter)((CUpti_CallbackId)(id), words);                \
        CHECK(STANDIN(leave)(&frame, (work)));                                                     \
    } while (0)

#define COUNT 256
#define BYTES (COUNT * sizeof(float))
#define LARGE_SHARED (100 << 10)

static void named_calls(long unused)
{
    STANDIN(make_named_calls)();
}

/* The call has no parameter that ktrace reads but its stream, and comes between two launches. */
static void call_on_stream(long id)
{
    CUdeviceptr x = ramp(COUNT);
    uint64_t s = WORD(new_stream());
    scale(x, COUNT);
    CALL(id, CUDA_SUCCESS, s, s, s, s, s, s, s, s);
    scale(x, COUNT);
    account(x, BYTES);
}

static void copy_with_attributes(long unused)
{
    CUdeviceptr from = ramp(COUNT), to = upload(NULL, BYTES);
    scale(from, COUNT);
    CALL(837, cuMemcpyAsync(to, from, BYTES, NULL), to, from, BYTES, 0, 0);
    scale(to, COUNT);
    account(to, BYTES);
}

/* CUPTI makes one record of the two copies. */
static void copy_batch(long id)
{
    CUdeviceptr from = ramp(COUNT), to = upload(NULL, BYTES);
    uint64_t targets[] = { to, to + 24 }, sources[] = { from, from + 24 }, sizes[] = { 24, 1000 };
    STANDIN(merge_copies)(2);
    CALL(id, cuMemcpyAsync(to, from, BYTES, NULL), WORD(targets), WORD(sources), WORD(sizes), 2, 0,
         0, 0, 0, 0);
}

/* Each call copies 4 by 3 floats into an array. */
static void copy_to_array(long unused)
{
    CUarray array;
    CHECK(cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){ 4, 3, 0, CU_AD_FORMAT_FLOAT, 1, 0 }));
    uint64_t copy[] = { 1, ramp(COUNT), 0, 0, 0, 2, WORD(array), 0, 0, 0, 4, 3, 1, 0 };
    CALL(778, CUDA_SUCCESS, 1, WORD(copy), 0, 0, 0);
    CALL(798, CUDA_SUCCESS, 1, WORD(copy), 0, 0);
    CALL(839, CUDA_SUCCESS, WORD(copy), 0, 0);
}

/* A graph is captured through the call with this id, and then in the usual way. Neither is
 * launched. */
static void recapture(long id)
{
    CUgraph graph;
    CUdeviceptr word = upload(NULL, sizeof(unsigned));
    CUstream stream = new_stream();
    CALL(id, cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), WORD(stream), 0);
    if (id < 1000)
        append(stream, word, 1);
    if (id == 783)
        CALL(815, cuStreamEndCapture(stream, &graph), WORD(stream));
    else
        CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    append(stream, word, 2);
    CHECK(cuStreamEndCapture(stream, &graph));
    append(NULL, word, 3);
    account(word, sizeof(unsigned));
}

static void launch_with(CUlaunchAttribute attribute, unsigned shared, bool in_graph)
{
    CUgraph graph;
    CUgraphExec executable;
    CUdeviceptr x = ramp(COUNT);
    CUlaunchConfig config = { 1, 1, 1, COUNT, 1, 1, shared, new_stream(), &attribute, 1 };
    if (in_graph)
        CHECK(cuStreamBeginCapture(config.hStream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuLaunchKernelEx(&config, kernel(SCALE), (void *[]){ &x, &(float){ 2 }, &(int){ COUNT } },
                           NULL));
    if (in_graph) {
        CHECK(cuStreamEndCapture(config.hStream, &graph));
        CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
        CHECK(cuGraphLaunch(executable, config.hStream));
    }
    CHECK(cuCtxSynchronize());
    account(x, BYTES);
}

static void launch_attribute(long id)
{
    CUlaunchAttribute attribute = { .id = (CUlaunchAttributeID)id,
                                    .value.accessPolicyWindow.num_bytes = BYTES };
    launch_with(attribute, 0, false);
}

static void shared_mode_of_launch(long in_graph)
{
    launch_with((CUlaunchAttribute){ .id = 18, .value.cooperative = 2 }, LARGE_SHARED, in_graph);
}

static void function_attribute(long id)
{
    CHECK(cuFuncSetAttribute(kernel(SCALE), (CUfunction_attribute)id, 2));
    launch_with((CUlaunchAttribute){ 0 }, id == 17 ? LARGE_SHARED : 0, false);
}

/* Between two launches of one kernel, sets an attribute of another, or with 0 a cache
 * configuration. */
static void late_settings(long id)
{
    CUdeviceptr x = ramp(COUNT);
    scale(x, COUNT);
    if (id)
        CHECK(cuFuncSetAttribute(kernel(APPEND), (CUfunction_attribute)id, 2));
    else
        CHECK(cuFuncSetCacheConfig(kernel(SCALE), CU_FUNC_CACHE_PREFER_L1));
    scale(x, COUNT);
}

static void cache_config(long config)
{
    CHECK(cuFuncSetCacheConfig(kernel(SCALE), (CUfunc_cache)config));
    CUdeviceptr x = ramp(COUNT);
    scale(x, COUNT);
    LAUNCH("plain", 1, 1, &x, &(int){ 1 });
}

static void limit(long id)
{
    CHECK(cuCtxSetLimit((CUlimit)id, 4));
    scale(ramp(COUNT), COUNT);
}

/* The second launch gets a pointer into the middle, and the third one a pointer to freed memory. */
static void write_combined(long unused)
{
    float *values;
    CUdeviceptr on_device;
    CHECK(cuMemHostAlloc((void **)&values, BYTES, CU_MEMHOSTALLOC_WRITECOMBINED));
    CHECK(cuMemHostGetDevicePointer(&on_device, values, 0));
    values[9] = 5;
    scale(on_device, COUNT);
    scale(on_device + 8, COUNT - 2);
    CHECK(cuCtxSynchronize());
    printf("%g\n", values[9]);
    CHECK(cuMemFreeHost(values));
    scale(on_device, 1);
}

static void attached(long unused)
{
    CUdeviceptr x;
    CHECK(cuMemAllocManaged(&x, BYTES, CU_MEM_ATTACH_HOST));
    scale(x, COUNT);
    CHECK(cuStreamAttachMemAsync(NULL, x, 0, CU_MEM_ATTACH_GLOBAL));
    scale(x, COUNT);
    CHECK(cuStreamAttachMemAsync(new_stream(), x, 0, CU_MEM_ATTACH_SINGLE));
    scale(x, COUNT);
}

const struct scenario newer_scenarios[] = {
    { "named_calls", named_calls },
    { "call_on_stream", call_on_stream },
    { "copy_with_attributes", copy_with_attributes },
    { "copy_batch", copy_batch },
    { "copy_to_array", copy_to_array },
    { "recapture", recapture },
    { "launch_attribute", launch_attribute },
    { "shared_mode_of_launch", shared_mode_of_launch },
    { "function_attribute", function_attribute },
    { "cache_config", cache_config },
    { "late_settings", late_settings },
    { "limit", limit },
    { "write_combined", write_combined },
    { "attached", attached },
    { 0 },
};
