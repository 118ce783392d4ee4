/* A replay session: a GPU context with the original addresses of one or more cases, on which one
 * case at a time is mounted and run. `ktrace-worker` and every generated project are built on it.
 *
 *   open -> { mount -> { load code -> restore -> run -> compare | time }* -> unmount }* -> close
 *
 * A session neither prints nor starts any program. A process can have only one, and must open it
 * before it has a CUDA context, because a context takes addresses of its own. A fault or a hang
 * ruins the context for good, so work goes on in a new process. One thread at a time. */
#ifndef KT_SESSION_H
#define KT_SESSION_H

#include "replay/engine/replay.h"
#include "replay/engine/report.h"
#include "replay/engine/session_hooks.h"
#include "replay/engine/spans.h"

#define KT_DEFAULT_TIMEOUT (60 * KT_SECOND)
#define KT_NO_TIMEOUT UINT64_MAX
/* How often it is worth starting a new process to get addresses that were taken. */
#define KT_RESTART_LIMIT 3

struct kt_session;

struct kt_session_setup {
    uint32_t compute_capability; /* picks a GPU of that architecture, if there is one */
    /* The granules of all the cases' allocations. An allocation outside them is moved: it gets
     * memory from cuMemAlloc(), and pointers to it are patched. */
    struct kt_spans spans;
    bool bounds_tensors; /* as tensor_bounds.h describes; `spans` must then be empty */
    struct kt_session_hooks hooks;
};

/* Starts the driver and reserves the addresses, but makes no context yet. On success the caller
 * owns *out. What occupies an address is usually one of the process's own libraries, so if
 * kt_session_has_addresses() is false, a new process may have better luck. */
int kt_session_open(const struct kt_session_setup *setup, struct kt_session **out,
                    struct kt_error *err);
bool kt_session_has_addresses(const struct kt_session *session);
uint32_t kt_session_capability(const struct kt_session *session); /* of the GPU that is here */
/* Makes the context, and makes it current. `memory_size` is that of a typical case, or 0. */
int kt_session_start(struct kt_session *session, uint64_t memory_size, struct kt_error *err);
/* Frees host memory. What the session holds on the GPU ends with the process. NULL is accepted. */
void kt_session_close(struct kt_session *session);

/* Gives a case its memory. The replay must last until it is unmounted, and its cubin until the
 * session is closed. Limits, arrays and textures cannot be taken back, so all the cases of a
 * session must agree on them. */
int kt_session_mount(struct kt_session *session, const struct kt_replay *replay,
                     struct kt_error *err);
/* Also after a failure to mount. */
void kt_session_unmount(struct kt_session *session);
const struct kt_replay *kt_session_replay(const struct kt_session *session);
/* Returns the storage that holds an address of the application's, if it has bounds of its own in
 * the mounted case; or NULL. */
const struct kt_span *kt_session_storage(const struct kt_session *session, uint64_t address);
/* Whether a run has faulted or hung. Nothing more can run then. */
bool kt_session_is_lost(const struct kt_session *session);
/* Whether a kernel is still running. The process should then end with _exit(), because the driver's
 * exit handlers would wait for it. */
bool kt_session_is_hung(const struct kt_session *session);
/* False once the textures are tied to memory that only the mounted case has. */
bool kt_session_takes_more_cases(const struct kt_session *session);

/* Replaces the context by a new one, and mounts the same case on it. Nothing else empties the
 * device's heap, so kt_session_load_code() does this after a run that used the heap. */
int kt_session_renew(struct kt_session *session, struct kt_error *err);

/* Loads code for the mounted case. It fails with KT_EXIT_BAD_INPUT when the code's parameters or
 * variables do not fit the case. */
int kt_session_load_code(struct kt_session *session, const struct kt_code *code,
                         struct kt_error *err);
/* Finds the CUfunction of other code in its CUmodule, and fails in the same way. */
int kt_session_find_kernel(const struct kt_session *session, const struct kt_code *code,
                           void *module, void **function, struct kt_error *err);
/* Whether the last load failed because of a kernel's parameters. */
bool kt_session_has_other_parameters(const struct kt_session *session);
/* Whether a kernel of the loaded code has static or dynamic shared memory. */
bool kt_session_uses_shared_memory(const struct kt_session *session);
/* A variable that the application had set and that the loaded code lacks; or NULL. */
const char *kt_session_lost_variable(const struct kt_session *session);

/* Puts all memory back as it was before the operations. Variables that still had their initial
 * values get those of the loaded code. */
int kt_session_restore(struct kt_session *session, struct kt_error *err);

struct kt_run_result {
    int32_t error;    /* a CUresult; CUDA_ERROR_NOT_READY when the timeout ran out */
    uint64_t patches; /* pointers that were translated, in memory and in the arguments */
    size_t moved_regions;
};

/* Runs the operations, and waits at most `timeout` nanoseconds for them. A fault or a hang is a
 * result. It fails only when the GPU refuses a launch that the application's GPU took. */
int kt_session_run(struct kt_session *session, uint64_t timeout, struct kt_run_result *result,
                   struct kt_error *err);

struct kt_compare_options {
    /* Floats may be off by atol + rtol * |the application's value|. */
    bool tolerant;
    double rtol, atol;
    const struct kt_view *views; /* where a region's own type does not hold */
    size_t view_count;
    enum kt_type default_type; /* of allocations that have no type; KT_U8 for none */
    const bool *left_out;      /* for each chunk of each region in turn; or NULL */
    bool first_only;           /* stop at the first difference, and set only `differing_bytes` */
    bool observed;             /* show the memory to the source's observe() */
};

/* Compares all memory with what the application left. Where that is unknown, the comparison has
 * only a fingerprint, which still tells one output from another. */
int kt_session_compare(struct kt_session *session, const struct kt_compare_options *options,
                       struct kt_comparison *comparison, struct kt_error *err);
/* Whether the last run wrote anything new to the regions that the application changed. */
int kt_session_wrote_output(struct kt_session *session, bool *wrote, struct kt_error *err);

#define KT_HOPELESS_SAMPLES 2

struct kt_time_request {
    const struct kt_code *code;
    const struct kt_code *peer; /* takes turns with it, so that a drift in clocks falls on both */
    bool warm;                  /* leave L2 as it is before each sample */
    uint64_t timeout;
    bool is_brief;        /* one turn is enough */
    double give_up_above; /* microseconds; KT_HOPELESS_SAMPLES are enough if all take longer. 0 for
                             no limit */
};

struct kt_time_result {
    struct kt_timing code, peer;
    int32_t error; /* the CUresult with which a launch of `code` failed or hung, or 0 */
};

/* Sorts some samples, and gives their median and quartiles. */
struct kt_timing kt_timing_of(double *samples, unsigned count);
/* Loads, restores and runs the code many times. `peer` may be NULL. */
int kt_session_time(struct kt_session *session, const struct kt_time_request *request,
                    struct kt_time_result *result, struct kt_error *err);

#endif
