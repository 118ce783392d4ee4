/* A stand-in for libcuda and libcupti, so that CI can run ktrace's real library, recorder and
 * commands. Device memory is host memory, and a kernel runs on the CPU inside its launch call. It
 * says nothing about how a GPU behaves. */
#ifndef STANDIN_H
#define STANDIN_H

#include <cuda.h>
#include <cupti.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct standin_kernel {
    const char *name;
    size_t parameter_count, offsets[8], sizes[8];
    /* False when the kernel faults. */
    bool (*run)(const CUlaunchConfig *config, void **arguments);
};

const struct standin_kernel *standin_find_kernel(const char *name);
const struct standin_kernel *standin_kernel_at(size_t index); /* NULL after the last */
bool standin_find_variable(const char *name, CUdeviceptr *address, size_t *size);
void standin_reset_variables(void);
extern const struct standin_kernel standin_sift, standin_probe;

/* A cubin that holds one of the marks in edits.c stands for a build in which `scale` was edited. */
void standin_note_edit(CUmodule module, const void *image, size_t size);
/* The kernel as it is in that module, or NULL. */
const struct standin_kernel *standin_edited(CUmodule module, const struct standin_kernel *kernel);

struct standin_frame {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
};

/* Tell the subscriber of a call. TRACED() begins one, and RETURN() ends it. */
struct standin_frame standin_enter(CUpti_CallbackId id, const void *parameters);
CUresult standin_leave(struct standin_frame *frame, CUresult result);
#define TRACED(function, ...)                                                                      \
    function##_params parameters = { __VA_ARGS__ };                                                \
    struct standin_frame frame = standin_enter(CUPTI_DRIVER_TRACE_CBID_##function, &parameters)
#define RETURN(result) return standin_leave(&frame, (result))

void standin_resource(CUpti_CallbackId id, CUcontext context, void *descriptor);
/* These record work that has just run, from `start` to now. A memset has no `from`. */
void standin_record_kernel(uint64_t start, const char *name, const CUlaunchConfig *config);
void standin_record_transfer(uint64_t start, uint64_t bytes, CUpti_ActivityMemoryKind to,
                             CUpti_ActivityMemoryKind from);
uint64_t standin_now(void);

/* See pace.c. The first moves work's times into the queue, and the second waits for its end. */
void standin_schedule(bool kernel, uint64_t *start, uint64_t *end);
void standin_drain(void);
void standin_slow_call(void);
/* Once work is queued, the time that this gives moves on by at most 1 ms from call to call. */
uint64_t standin_without_stalls(uint64_t now);

struct CUctx_st {
    uint32_t id;
    CUdevice device;
    bool alive;
    CUresult fault;
};
CUcontext standin_context(void);
/* The sticky error of the current context. */
CUresult standin_fault(void);
void standin_add_range(CUdeviceptr address, size_t size, CUmemorytype type);

#ifdef __cplusplus
}
#endif

#endif
