/* A driver-API program that runs one named scenario, on a GPU or on the stand-in driver. It prints
 * a checksum of its results, so that a traced run can be compared with a bare one. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <cuda.h>

#include "common/util/base.h"
#include "tests/apps/shapes.h"

#define SCALE "_Z5scalePffi"
#define SCRAMBLE "_Z8scramblePyyy"
#define APPEND "_Z6appendPjj"
#define APPEND_LATER "_Z12append_laterPjjPVjj"
#define NOTHING "_Z7nothingv"
#define CRASH_IF "_Z8crash_ifPii"

struct scenario {
    const char *name;
    void (*run)(long number); /* the number is the second argument, or 0 */
};
/* Each list ends with one that has no name. */
extern const struct scenario ordering_scenarios[], memory_scenarios[], process_scenarios[],
    marking_scenarios[], graph_scenarios[], driver_node_scenarios[], library_scenarios[],
    stream_scenarios[], texture_scenarios[];
extern const struct scenario digest_scenarios[], nan_scenarios[], record_scenarios[],
    history_scenarios[], checkpoint_scenarios[];
extern const struct scenario harm_scenarios[], check_scenarios[], newer_scenarios[];

extern CUcontext context;
extern CUmodule module;

void check(CUresult result, const char *call);
#define CHECK(call) check((call), #call)

void use_device(int ordinal);
CUfunction kernel(const char *name);
/* Loads the kernels once more, as a library. */
CUlibrary load_library(void);
/* The stream does not synchronise with the legacy one, on which upload() may leave work. */
CUstream new_stream(void);
CUdeviceptr upload(const void *data, size_t size);
/* Uploads `count` floats: 0, 1, 2 and so on. */
CUdeviceptr ramp(size_t count);
/* Downloads memory into the checksum. */
void account(CUdeviceptr address, size_t size);
void scale(CUdeviceptr x, int count);
/* These launch the kernels of the same names. */
void append(CUstream stream, CUdeviceptr word, unsigned digit);
void append_later(CUstream stream, CUdeviceptr word, unsigned digit, CUdeviceptr flag,
                  unsigned milliseconds);

#define LAUNCH(name, grid, block, ...)                                                             \
    CHECK(cuLaunchKernel(kernel(name), (grid), 1, 1, (block), 1, 1, 0, NULL,                       \
                         (void *[]){ __VA_ARGS__ }, NULL))

#endif
