/* Replays captures on a GPU, with the recorded code or with another build. See docs/library.md.
 *
 * Kernels run in ktrace-worker, a process that the library starts and replaces as needed. The
 * calling program therefore survives any fault or hang, and may use CUDA itself. The rules of
 * reader.h on errors, threads and structs hold here too. */
#ifndef KTRACE_REPLAY_H
#define KTRACE_REPLAY_H

#include <ktrace/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A session replays one capture. It keeps its worker, with the capture's GPU memory, from one
 * replay to the next. */
typedef struct ktrace_session ktrace_session;

/* What kernels, the driver and nvcc print goes to the log callback, unless a flag says otherwise.
 */
enum ktrace_session_flags {
    KTRACE_SESSION_MOVE = 1, /* use fresh allocations and patch pointers, as --move does */
    KTRACE_SESSION_INHERIT_OUTPUT = 2,   /* print it on this process's stdout and stderr */
    KTRACE_SESSION_OUTPUT_TO_STDERR = 4, /* print all of it on stderr */
};

/* The capture must stay open until the session is closed. No GPU is needed yet. On failure
 * `*session` is NULL. */
int ktrace_session_open(ktrace_capture *capture, unsigned flags, ktrace_session **session,
                        ktrace_error *error);
void ktrace_session_close(ktrace_session *session); /* NULL is accepted */
/* Ends the session's worker within about a second, so that a replay in progress and all later ones
 * fail. Unlike the other calls, this may come from any thread or from a signal handler. */
void ktrace_session_cancel(ktrace_session *session);

/* Sets the code for later replays, as --with, --entry and --nvcc-flags do. Any of the three may be
 * NULL, and all together mean the recorded code. `path` is a .cu, cubin, fatbin or PTX file, a
 * program or a library. Call this again after the file has changed. After a failure the session has
 * no code to replay until a call succeeds. */
int ktrace_session_load_code(ktrace_session *session, const char *path, const char *entry,
                             const char *nvcc_flags, ktrace_error *error);
/* Gives an operation another launch shape; NULL brings back the recorded one. */
int ktrace_session_set_shape(ktrace_session *session, size_t operation, const ktrace_shape *shape,
                             ktrace_error *error);
/* Lets each float be off by atol + rtol * |the application's value|. */
int ktrace_session_set_tolerance(ktrace_session *session, double rtol, double atol,
                                 ktrace_error *error);
/* Makes replays compare bit for bit, as they do at first. */
void ktrace_session_clear_tolerance(ktrace_session *session);
/* Tells the type of the memory at an argument's pointer, as --as does: "2=bf16[8,768]". */
int ktrace_session_add_view(ktrace_session *session, const char *view, ktrace_error *error);
/* Sets how long one run may take. It is 60 seconds at first. */
int ktrace_session_set_timeout(ktrace_session *session, double seconds, ktrace_error *error);
/* Makes each replay run the code this many times, and judge the worst run. With 0, as at first, it
 * runs as often as the verdict needs. */
int ktrace_session_set_repeat(ktrace_session *session, uint64_t runs, ktrace_error *error);

/* These are the verdicts of `ktrace replay`. Later versions may add others. */
typedef enum ktrace_verdict {
    KTRACE_VERDICT_SAME = 0,
    KTRACE_VERDICT_CLOSE = 1,
    KTRACE_VERDICT_DIFFERS = 2,
    KTRACE_VERDICT_FAULT = 3,
    KTRACE_VERDICT_HANG = 4,
    KTRACE_VERDICT_UNCHECKED = 5,
} ktrace_verdict;

/* Returns "same", "close" and so on; or NULL for a value that is no verdict. */
const char *ktrace_verdict_name(ktrace_verdict verdict);

typedef struct ktrace_timing {
    unsigned samples; /* 0 when nothing was timed */
    double median_us, lower_quartile_us, upper_quartile_us;
} ktrace_timing;

typedef struct ktrace_result {
    ktrace_verdict verdict;
    const char *reason; /* one line that is safe to print; empty for a plain `same` */
    const char *kernel; /* the signature of the kernel that ran in other code, or NULL */
    int32_t error;      /* the CUresult that the replay failed with, or 0 */
    uint64_t compared_bytes, differing_bytes;
    size_t differing_buffers;
    double largest_error; /* among floats, under a tolerance */
    uint64_t runs, distinct_outputs;
    size_t moved_buffers;
    /* The recorded code is timed only beside other code or another shape. */
    const ktrace_timing *time, *recorded_time;
    /* The rest is 0 unless the capture is a recording. Launches are named by their ids. */
    uint64_t left_out_bytes, differing_downloads;
    uint64_t failed_launch;    /* it, or a copy after it, faulted or hung */
    uint64_t first_difference; /* where other code first wrote something else */
    size_t varying_count;      /* at most 256 are listed */
    const uint64_t *varying;
    /* Of one launch: the outputs that were poisoned, and the inputs that were perturbed. */
    uint64_t poisoned_bytes, perturbed_bytes;
} ktrace_result;

/* The first element of a buffer that is not what the application left there. */
typedef struct ktrace_difference {
    size_t buffer;
    uint64_t offset, bytes; /* of the first byte that differs, and how many in the buffer do */
    const char *dtype;
    double expected, got;
    const char *tensor; /* the name of the framework's tensor that holds the element, or NULL */
    size_t rank;
    const uint64_t *index; /* of the element in that tensor */
} ktrace_difference;

enum ktrace_replay_flags {
    KTRACE_REPLAY_TIME = 1, /* also time the code, with a flushed L2 */
    KTRACE_REPLAY_WARM = 2, /* time it without the flush */
    KTRACE_REPLAY_ONCE = 4, /* run nothing more after a difference or a fault, as --once does */
    KTRACE_REPLAY_PERTURB =
        8, /* also compare with the recorded code on other inputs, as --perturb does */
    KTRACE_REPLAY_NO_POISON = 16, /* do not also run with poison in the outputs */
};

/* Restores the memory, runs the operations, and compares all of the memory with what the
 * application left. A difference, a fault or a hang is a result, and no failure. `*result` is valid
 * until the next replay in this session. */
int ktrace_session_replay(ktrace_session *session, unsigned flags, const ktrace_result **result,
                          ktrace_error *error);
/* Describes the first buffers that differed in the last replay, at most 16. Returns NULL past the
 * end. */
const ktrace_difference *ktrace_session_difference(const ktrace_session *session, size_t index);

#ifdef __cplusplus
}
#endif

#endif
