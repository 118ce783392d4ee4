/* Reads ktrace's runs, suites and captures. No GPU is needed. See docs/library.md.
 *
 * Link with ktrace::api from find_package(ktrace), or with `pkg-config --libs ktrace`.
 *
 * The library never prints, never ends the program, and leaves signal handlers and the umask alone.
 * A function that can fail returns 0 or -1, and describes a failure in `*error` unless that is
 * NULL.
 *
 * A handle is for one thread at a time, and so is a run together with the captures that were opened
 * from it. Other handles are independent of each other.
 *
 * The structs that describe things belong to the library, which hands out pointers to them. Later
 * versions add members at their ends, so do not rely on their sizes. Unless a function says
 * otherwise, they and their strings stay valid until their handle is closed. Strings come from
 * files as they are, and may hold control characters. */
#ifndef KTRACE_READER_H
#define KTRACE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors and warnings ---- */

/* The values are the exit codes that the ktrace command gives for the same failures. */
typedef enum ktrace_error_kind {
    KTRACE_ERROR_NONE = 0,
    KTRACE_ERROR_DIFFERENT = 1,   /* a difference or a fault */
    KTRACE_ERROR_BAD_INPUT = 2,   /* a bad argument, or a missing or damaged file */
    KTRACE_ERROR_UNAVAILABLE = 3, /* it cannot be done here, or with what was recorded */
} ktrace_error_kind;

/* The caller provides this struct, and its size will not change. */
typedef struct ktrace_error {
    ktrace_error_kind kind;
    char message[1024]; /* one line that is safe to print, with no newline */
} ktrace_error;

/* `message` is one line that is safe to print, and is valid only during the call. */
typedef void ktrace_log_callback(const char *message, void *context);
/* Sends warnings and notices to a callback, on the thread whose call caused them. They are dropped
 * at first, and again after NULL is given. The setting is for the whole process, so change it only
 * while no other thread is in the library. */
void ktrace_set_log_callback(ktrace_log_callback *callback, void *context);

/* Returns the library's version, such as "0.2.0". */
const char *ktrace_version(void);

/* ---- Captures ---- */

/* A capture is GPU memory, before and after a list of operations. That list is one kernel launch,
 * unless the capture is a recording. */
typedef struct ktrace_capture ktrace_capture;

typedef struct ktrace_kernel {
    const char *name;      /* blur */
    const char *signature; /* void image::blur<3>(float const*, float*) */
    const char *mangled;
    const char *label; /* blur<3>: the short name that the commands show, and that -k accepts */
} ktrace_kernel;

typedef struct ktrace_frame {
    const char *file, *function;
    uint32_t line; /* 0 if Python has none for the instruction */
} ktrace_frame;

typedef enum ktrace_pass {
    KTRACE_PASS_UNKNOWN = 0, /* no framework was asked */
    KTRACE_PASS_FORWARD = 1,
    KTRACE_PASS_BACKWARD = 2,
} ktrace_pass;

/* Where a launch came from. */
typedef struct ktrace_where {
    const ktrace_frame *line; /* the innermost of Python in the user's own code, or NULL */
    size_t range_count;
    const char *const *ranges; /* the names of the NVTX ranges around it, the oldest first */
    const char *module;        /* as in named_modules(): empty for the model, and NULL outside it */
    const char *op;            /* the innermost operator, such as aten::mm, or NULL */
    uint32_t step;             /* from 1, or 0 */
    ktrace_pass pass;
} ktrace_where;

typedef struct ktrace_shape {
    uint32_t grid[3], block[3];
    uint32_t shared_bytes; /* of dynamic shared memory */
} ktrace_shape;

typedef struct ktrace_capture_info {
    const char *target; /* names this capture to ktrace_capture_open() and to the commands */
    const char *device, *host;
    uint32_t compute_capability; /* 90 for sm_90 */
    uint32_t driver_version;     /* 12040 for CUDA 12.4 */
    int32_t pid, rank;           /* the rank is -1 outside a parallel job */
    size_t operation_count, buffer_count, gap_count;
    const char *no_output; /* why the memory after the operations is missing; NULL if it is there */
    bool is_recording;
} ktrace_capture_info;

/* Later versions add kinds, so skip an operation whose kind is unknown. */
typedef enum ktrace_operation_kind {
    KTRACE_OPERATION_LAUNCH = 0,
    KTRACE_OPERATION_COPY = 1, /* within the GPU's memory */
    KTRACE_OPERATION_MEMSET = 2,
    KTRACE_OPERATION_UPLOAD = 3,
    KTRACE_OPERATION_DOWNLOAD = 4,
    KTRACE_OPERATION_ALLOC = 5,
    KTRACE_OPERATION_FREE = 6,
    KTRACE_OPERATION_RECORD = 7, /* of a CUDA event */
    KTRACE_OPERATION_WAIT = 8,   /* a stream waits */
    KTRACE_OPERATION_SYNC = 9,   /* the host waits */
    KTRACE_OPERATION_HOST_FUNCTION = 10,
} ktrace_operation_kind;

/* What became of an operation in the application. */
typedef enum ktrace_outcome {
    KTRACE_OUTCOME_UNKNOWN = 0, /* the capture ends where the operation starts */
    KTRACE_OUTCOME_FINISHED = 1,
    KTRACE_OUTCOME_FAULTED = 2,
    KTRACE_OUTCOME_REJECTED = 3, /* the driver refused it */
    KTRACE_OUTCOME_TIMED_OUT = 4,
} ktrace_outcome;

typedef struct ktrace_operation {
    ktrace_operation_kind kind;
    uint64_t id;  /* the launch's id in its process, from 1; or the latest launch's before it */
    uint64_t nth; /* which launch of its kernel it was, from 1 */
    const ktrace_kernel *kernel; /* NULL unless it is a launch */
    ktrace_shape shape;
    size_t argument_count;
    ktrace_outcome outcome;
    int32_t error;          /* the CUresult that it failed with, or 0 */
    const char *error_name; /* such as "CUDA_ERROR_ILLEGAL_ADDRESS", or NULL */
    const ktrace_where *where;
} ktrace_operation;

typedef struct ktrace_argument {
    const char *type;  /* as in the kernel's signature; NULL for an extern "C" kernel */
    const void *bytes; /* not necessarily aligned for the type */
    size_t size;
    ptrdiff_t buffer; /* the index of the buffer that a pointer argument points into, or -1 */
    uint64_t offset;  /* where in that buffer it points */
} ktrace_argument;

/* One allocation, module variable or level of a CUDA array. */
typedef struct ktrace_buffer {
    uint64_t address, size; /* in the application; a CUDA array has no address */
    const char *memory;     /* "device", "managed", "variable" and so on, as `ktrace show` prints */
    const char *variable;   /* a variable's mangled name, or NULL */
    const char *dtype;      /* "f32" and so on, as for --as; "u8" also when the type is unknown */
    bool changed;           /* by the operations; false when the capture has no output */
    uint64_t dropped_bytes; /* left out by `ktrace pack --shrink`; they read as 0xff */
} ktrace_buffer;

/* Something that the capture could not hold. */
typedef struct ktrace_gap {
    const char *kind; /* "code", "inputs", "outputs", "overlap" or "state" */
    const char *text;
} ktrace_gap;

/* Elements of one type. Those of a framework's tensor may lie in any order, with gaps or repeats,
 * and may run on into the next buffer; ktrace_capture_read_tensor() gathers them. */
typedef struct ktrace_tensor {
    const char *name;  /* the framework's; or its pointer's: arg2, or arg2+16 inside a struct */
    const char *dtype; /* as for --as; or "bool", "c32", "c64", "c128" or the framework's name */
    size_t buffer;
    uint64_t offset, size; /* in bytes, from its first element to the end of its last */
    size_t rank;
    const uint64_t *shape;
    bool has_shape; /* if not, its extent is unknown, and it runs to the end of the buffer */
    const uint64_t *strides; /* in elements */
    size_t element_size;
    const char *role; /* "in", "out", "inout", or NULL if that is not known */
} ktrace_tensor;

typedef enum ktrace_phase { KTRACE_BEFORE = 0, KTRACE_AFTER = 1 } ktrace_phase;

/* Opens a capture file, RUN:ID, RUN:PROCESS:ID, or a run or suite that holds just one capture. Only
 * the description is read. A launch inside a recording is first cut out of it, which needs a GPU
 * once. On failure `*capture` is NULL. */
int ktrace_capture_open(const char *target, ktrace_capture **capture, ktrace_error *error);
void ktrace_capture_close(ktrace_capture *capture); /* NULL is accepted */

const ktrace_capture_info *ktrace_capture_describe(const ktrace_capture *capture);
/* Indexes count from 0. These return NULL past the end, so a loop needs no count. */
const ktrace_operation *ktrace_capture_operation(const ktrace_capture *capture, size_t operation);
const ktrace_argument *ktrace_capture_argument(const ktrace_capture *capture, size_t operation,
                                               size_t argument);
const ktrace_buffer *ktrace_capture_buffer(const ktrace_capture *capture, size_t buffer);
const ktrace_gap *ktrace_capture_gap(const ktrace_capture *capture, size_t gap);
/* The frames of an operation's Python stack, the innermost last. */
const ktrace_frame *ktrace_capture_frame(const ktrace_capture *capture, size_t operation,
                                         size_t frame);
/* The framework's tensors whose memory the capture holds. If the framework described none, these
 * are the tensors at those pointer arguments whose element type the kernel's signature tells. */
const ktrace_tensor *ktrace_capture_tensor(const ktrace_capture *capture, size_t tensor);
/* Gives the tensor at any pointer among the arguments, as --as does: "2+8=bf16[8,768]". `*out` is
 * valid until the next call on this capture. */
int ktrace_capture_view(ktrace_capture *capture, const char *view, const ktrace_tensor **out,
                        ktrace_error *error);

/* Copies `size` bytes from `offset` in a buffer, as it was before the first operation or after the
 * last. The bytes are checked against their digests, so a damaged file gives an error and never
 * wrong data. */
int ktrace_capture_read(ktrace_capture *capture, size_t buffer, ktrace_phase phase, uint64_t offset,
                        void *data, size_t size, ktrace_error *error);

/* Copies all the elements of one of ktrace_capture_tensor()'s tensors, in C order and with no gaps.
 * `size` must be the product of its shape and its `element_size`. */
int ktrace_capture_read_tensor(ktrace_capture *capture, size_t tensor, ktrace_phase phase,
                               void *data, size_t size, ktrace_error *error);

/* Converts `count` floats of a dtype such as "bf16" or "e4m3" to 32 bits, which is exact. */
int ktrace_widen(const char *dtype, const void *elements, size_t count, float *wide,
                 ktrace_error *error);

/* ---- Runs and suites ---- */

/* A set of processes with their launches and captures, as they were when it was opened. */
typedef struct ktrace_run ktrace_run;

typedef struct ktrace_process {
    const char *name;
    /* Only the processes of a run's folder have traces. Without one, the members below are 0. */
    bool has_trace;
    bool running;
    bool complete; /* it was traced to its end, and no record was dropped */
    int32_t pid, rank;
    const char *host, *command;
    uint64_t launch_count;
    size_t warning_count;
    const char *const *warnings; /* those that ktrace gave while it recorded the process */
} ktrace_process;

typedef struct ktrace_launch {
    uint64_t id, nth; /* from 1; both are 0 for a kernel that the GPU launched by itself */
    const ktrace_kernel *kernel;
    ktrace_shape shape;
    uint32_t stream, device;
    int32_t error; /* the CUresult of the call */
    /* Nanoseconds since 1970, or 0 where a time is not known. */
    uint64_t call_start, call_end, gpu_start, gpu_end;
    ptrdiff_t capture; /* its index among the run's captures, or -1 */
    const ktrace_where *where;
} ktrace_launch;

typedef struct ktrace_capture_entry {
    size_t process;  /* an index among the run's processes */
    uint64_t launch; /* the id of the captured launch */
    const char *target;
} ktrace_capture_entry;

/* Opens a run's folder, one process's folder, a trace.h5, a suite, or anything that
 * ktrace_capture_open() takes. If an application has ended and its recorder is still writing, this
 * waits for the recorder. On failure `*run` is NULL. */
int ktrace_run_open(const char *target, ktrace_run **run, ktrace_error *error);
/* Captures that were opened from the run stay usable. NULL is accepted. */
void ktrace_run_close(ktrace_run *run);

size_t ktrace_run_process_count(const ktrace_run *run);
/* These two read a process's trace. `*out` is valid until the next call of either on this run.
 * Launches are cheapest to read in order, one process after another. */
int ktrace_run_process(ktrace_run *run, size_t process, const ktrace_process **out,
                       ktrace_error *error);
int ktrace_run_launch(ktrace_run *run, size_t process, uint64_t index, const ktrace_launch **out,
                      ktrace_error *error);

size_t ktrace_run_capture_count(const ktrace_run *run);
/* Returns NULL past the end. */
const ktrace_capture_entry *ktrace_run_capture(const ktrace_run *run, size_t index);
/* Does what ktrace_capture_open() does with the entry's target, without listing the run again. */
int ktrace_run_open_capture(ktrace_run *run, size_t index, ktrace_capture **capture,
                            ktrace_error *error);

#ifdef __cplusplus
}
#endif

#endif
