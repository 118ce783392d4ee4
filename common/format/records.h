/* The records that the tracer sends to the recorder.
 *
 * Those before KT_RECORD_TRANSIENT also make up the journal, which is a stored format (see
 * docs/format.md), so a new one goes at the end of that group and none is ever renumbered. The
 * others never reach a file, and may change freely. */
#ifndef KT_RECORDS_H
#define KT_RECORDS_H

#include <limits.h>

#include "common/format/schema.h"

#define KT_RECORD_LIMIT KT_MIB

/* Each comment gives the payload. */
enum kt_record_type {
    KT_RECORD_PROCESS,      /* kt_process; a later one replaces an earlier one */
    KT_RECORD_CALL_NAME,    /* kt_call_name */
    KT_RECORD_KERNEL,       /* kt_kernel_record, its parameters, its name */
    KT_RECORD_LAUNCH,       /* kt_launch_row, its argument bytes; see struct kt_launch_origin */
    KT_RECORD_EVENT,        /* kt_event_row */
    KT_RECORD_RETURN,       /* kt_return_record */
    KT_RECORD_TIMES,        /* an array of kt_times_record */
    KT_RECORD_NOTE,         /* text */
    KT_RECORD_MODULE,       /* kt_module_row; version 1 has only the types above */
    KT_RECORD_STACK,        /* an array of kt_frame */
    KT_RECORD_SITE,         /* kt_site_record */
    KT_RECORD_MARK,         /* kt_mark */
    KT_RECORD_FINDING,      /* kt_finding_row, which may end before its `count` */
    KT_RECORD_REMARK,       /* text */
    KT_RECORD_WATCH,        /* kt_watch_row; a later one replaces an earlier one */
    KT_RECORD_OVERLAP,      /* kt_overlap_row */
    KT_RECORD_PYTHON_FRAME, /* kt_python_frame_record, then its file and its function, each with a
                               zero */
    KT_RECORD_PYTHON_SITE,  /* kt_python_site_row */
    KT_RECORD_SCOPE,        /* kt_scope_record, then its three texts, each with a zero */
    KT_RECORD_SNAPSHOT,     /* from version 3 on; common/store/trace_snapshot.c has its parts */

    KT_RECORD_TRANSIENT = 64,
    KT_RECORD_PADDING = KT_RECORD_TRANSIENT,
    KT_RECORD_FILE,     /* kt_file_record */
    KT_RECORD_BATCH,    /* kt_batch_record, its kt_chunk_rows */
    KT_RECORD_SEAL,     /* kt_file_record: the file is complete with only so many bytes */
    KT_RECORD_ABANDON,  /* none; the chunk files begun so far get no more batches */
    KT_RECORD_NAME,     /* one of a capture's names */
    KT_RECORD_ROWS,     /* a uint64_t index into kt_sections, then rows of that section */
    KT_RECORD_CAPTURE,  /* kt_capture_info; completes the names and rows before it */
    KT_RECORD_RETRACT,  /* none; the latest capture is to be removed */
    KT_RECORD_FORGET,   /* a uint64_t: a chunk file that no capture needs; 0 ends a list of them */
    KT_RECORD_WITHDRAW, /* a uint64_t: the launch whose finished capture is to be removed */
    KT_RECORD_FINGERPRINT, /* kt_fingerprint, its kt_region_rows */
    KT_RECORD_WHERE,       /* kt_where_record */
    KT_RECORD_BLOCK,       /* kt_block_record */
    KT_RECORD_AWAIT,       /* none; the capture that follows is completed by a KT_RECORD_TENSORS */
    KT_RECORD_TENSORS,     /* a uint64_t launch, then its kt_tensor_rows */
    /* These four make up a recording. Like KT_RECORD_CAPTURE, each completes the names and rows
     * before it. */
    KT_RECORD_OPERATION, /* kt_operation_record */
    KT_RECORD_RESULT,    /* kt_result_record */
    KT_RECORD_OUTPUT,    /* kt_output_record */
    KT_RECORD_RECORDING, /* kt_recording_record */
    /* These three may come from any thread, also between those rows. */
    KT_RECORD_STREAM,       /* kt_stream_record */
    KT_RECORD_ORDER,        /* kt_order_record */
    KT_RECORD_LIFETIME,     /* kt_lifetime_record */
    KT_RECORD_LAUNCH_STACK, /* kt_launch_stack_record, its kt_frames, its kernel's name with a zero
                             */
};

/* The header of a record. The payload follows it, and the next record starts at the next multiple
 * of 8 bytes. */
struct kt_record {
    uint32_t type, size;
};

static inline size_t kt_record_span(size_t payload_size)
{
    return sizeof(struct kt_record) + kt_round_up(payload_size, 8);
}

struct kt_kernel_record {
    uint32_t index, parameter_count;
};

struct kt_python_frame_record {
    uint32_t frame, caller, line;
};

/* A launch's native stack, the innermost frame first. The library numbers these from 1, and gives
 * that number as the frame of an origin. The recorder replaces it with the number of a frame. */
struct kt_launch_stack_record {
    uint32_t stack, depth;
};

struct kt_scope_record {
    uint32_t scope;
    uint16_t pass, has_module;
};

/* Where a launch came from. Each member is 0 if it is not known. */
struct kt_launch_origin {
    uint32_t frame; /* the innermost of its Python stack */
    uint32_t scope, step;
};

/* A launch gets its argument_offset and argument_size only in the trace's file. In a record, those
 * members hold its origin. */
static inline void kt_launch_record_set_origin(struct kt_launch_row *record,
                                               struct kt_launch_origin origin)
{
    record->argument_offset = (uint64_t)origin.scope << 32 | origin.frame;
    record->argument_size = origin.step;
}

static inline struct kt_launch_origin kt_launch_record_origin(const struct kt_launch_row *record)
{
    return (struct kt_launch_origin){ .frame = (uint32_t)record->argument_offset,
                                      .scope = (uint32_t)(record->argument_offset >> 32),
                                      .step = record->argument_size };
}

/* Says that the thread is now in this launch, whose capture may follow. */
struct kt_where_record {
    uint64_t launch;
    struct kt_launch_origin origin;
    uint32_t thread;
};

/* Adds an operation to the recording, or begins one. The latest KT_RECORD_WHERE is its own. The
 * rows before it are the operation's own, and the buffers and blobs that are new. Their digests,
 * names and buffers count from their own first, and blobs from the recording's first. */
struct kt_operation_record {
    struct kt_operation_row row;
    /* A launch's, by its index. Only its first launch has its name and parameters. */
    uint32_t kernel;
    bool repeats_kernel; /* it has the function attributes of that kernel's previous launch */
    bool is_wanted;      /* so the recording is published if the program dies */
    struct kt_capture_info machine[]; /* only the first record has one */
};

/* Comes before the first row of a stream. */
struct kt_stream_record {
    uint32_t stream, order; /* of its operations */
};

/* Adds a record or a wait that has no row in the trace, such as the edge of a graph. Its members
 * are those of the row. */
struct kt_order_record {
    uint64_t value, source;
    uint32_t kind, stream, branch;
};

/* Its row lacks the operation and the place. */
struct kt_lifetime_record {
    struct kt_lifetime_row row;
    struct kt_where_record where;
};

/* Tells what became of an operation, and may bring new buffers and blobs in the same way. */
struct kt_result_record {
    uint64_t operation; /* counts the records of KT_RECORD_OPERATION, from 0 */
    int32_t status, blob;
};

/* The digests before it are what a buffer holds now. That stays true until the next operation, or
 * for good if the buffer is being freed. */
struct kt_output_record {
    uint64_t buffer;
    bool is_freed, points_to_variables;
};

/* Has the recording published as it stands. The gaps before it hold until the next operation. */
struct kt_recording_record {
    uint32_t outcome;
    int32_t error;
    char error_name[64];
    bool publishes; /* otherwise it ends, and stays as it was last published but for those gaps */
};

/* Ends the open block, if there is one, and then begins another unless `folder` is empty. */
struct kt_block_record {
    bool force;
    char folder[PATH_MAX];
};

/* The result of the call with this correlation id. Its row was sent when the call began. */
struct kt_return_record {
    uint64_t time;
    uint32_t correlation;
    int32_t status;
};

/* Gives a stack to the event of a call that turned out to be slow. */
struct kt_site_record {
    uint32_t correlation, stack;
};

/* Whether losing such a record leaves a row out of the trace. */
static inline bool kt_record_is_row(uint32_t type)
{
    return type == KT_RECORD_LAUNCH || type == KT_RECORD_EVENT || type == KT_RECORD_MARK;
}

enum kt_work { KT_WORK_KERNEL, KT_WORK_COPY, KT_WORK_MEMSET };

/* When the GPU ran one piece of work, as CUPTI reports it. */
struct kt_times_record {
    uint64_t start, end;
    uint64_t signature; /* tells apart the rows of one call: kt_kernel_signature(), or the bytes */
    uint32_t correlation, stream;
    uint32_t work, memory, source_memory;
    uint32_t copies; /* how many copies of a batch it covers */
};

static inline uint64_t kt_kernel_signature(uint64_t name_hash, const uint32_t grid[3])
{
    return name_hash ^ kt_hash(grid, 3 * sizeof(*grid));
}

/* Announces a chunk file. It is complete when batches have filled it, or when it is sealed. */
struct kt_file_record {
    uint64_t file, size;
};

/* Asks for a range of the staging pool to be written at one offset of a chunk file. */
struct kt_batch_record {
    uint64_t file, file_offset;
    uint64_t pool_position; /* never wraps; the offset is this modulo the pool's size */
    uint64_t size;
};

#endif
