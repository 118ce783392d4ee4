/* The rows that ktrace stores, as docs/format.md describes them. A layout lists a row's fields, and
 * drives both the HDF5 types and the JSON export.
 *
 * Rows have no padding, so they go to files and journals as they are. Changing a row, or the order
 * of an enum, needs a new format version. Adding a table does not: older readers ignore it. */
#ifndef KT_SCHEMA_H
#define KT_SCHEMA_H

#include "common/util/digest.h"
#include "common/util/values.h"

/* KT_FORMAT_VERSION is the newest version that this build reads. Each kind of file is written as
 * the oldest version that can hold it, so that older releases can read all that they know. */
#define KT_FORMAT_VERSION 3
#define KT_FIRST_VERSION 1
#define KT_SHRUNK_VERSION 2
#define KT_FINGERPRINTS_VERSION 2
#define KT_TRACE_VERSION 2
#define KT_RECORDING_VERSION 3
#define KT_COMPACTED_VERSION 3
#define KT_CUBIN_LIMIT (4 * KT_GIB)
#define KT_NAME_LIMIT (256 * KT_KIB)
#define KT_ARGUMENT_LIMIT (64 * KT_KIB) /* bytes of parameters; CUDA allows 32764 */
#define KT_ABSENT UINT64_MAX

enum kt_field_type {
    KT_FIELD_U8,
    KT_FIELD_U32,
    KT_FIELD_I32,
    KT_FIELD_U64,     /* a count or a size */
    KT_FIELD_ADDRESS, /* an address, a handle or a hash; shown in hexadecimal */
    KT_FIELD_TIME,    /* nanoseconds since 1970; 0 when not known */
    KT_FIELD_TEXT,
    KT_FIELD_ENUM,
};

struct kt_enum_names {
    const char *const *items;
    uint32_t count;
    /* How many of the last names an earlier ktrace lacks. It cannot read a table whose type has
     * them, so a table that is written whole names them only if its rows use them. */
    uint32_t added;
};

struct kt_field {
    const char *name;
    size_t offset, size;
    enum kt_field_type type; /* a field larger than its type is an array of it */
    const struct kt_enum_names *enum_names;
    bool is_optional; /* a file may lack it, and it then reads as zeros */
};

struct kt_layout {
    size_t size;
    const struct kt_field *fields; /* a single field with no name makes a table of plain values */
    size_t count;
};

/* The size of one element of a field, which is the field's own size unless it is an array. */
size_t kt_field_unit(const struct kt_field *field);
/* Makes rows from a file safe to use, by ending each text with a zero. Returns the first field that
 * has an enum value out of range, or NULL. */
const struct kt_field *kt_layout_check(const struct kt_layout *layout, void *rows, size_t count);

extern const struct kt_layout kt_byte_layout, kt_digest_layout;

/* ---- Traces and captures ---- */

enum kt_memory {
    KT_MEMORY_NONE,
    KT_MEMORY_DEVICE,
    KT_MEMORY_PITCHED,
    KT_MEMORY_POOL,
    KT_MEMORY_VMM,
    KT_MEMORY_MANAGED,
    KT_MEMORY_PINNED,
    KT_MEMORY_REGISTERED,
    KT_MEMORY_IPC,
    KT_MEMORY_EXTERNAL,
    KT_MEMORY_GRAPH,
    KT_MEMORY_ARRAY,
    KT_MEMORY_VARIABLE,         /* of the launched kernel's module */
    KT_MEMORY_FOREIGN_VARIABLE, /* of another module */
    KT_MEMORY_PAGEABLE,
};
extern const struct kt_enum_names kt_memory_names;

static inline bool kt_memory_is_hosts(uint32_t memory)
{
    return memory == KT_MEMORY_PINNED || memory == KT_MEMORY_REGISTERED;
}

/* Returns whether the host or another process can write to such memory at any time. */
static inline bool kt_memory_is_shared(uint32_t memory)
{
    return kt_memory_is_hosts(memory) || memory == KT_MEMORY_MANAGED || memory == KT_MEMORY_IPC;
}

struct kt_parameter {
    uint32_t offset, size;
};
extern const struct kt_layout kt_parameter_layout;

/* ---- Traces ---- */

enum kt_ending {
    KT_ENDING_UNKNOWN, /* still running, or the recorder died too */
    KT_ENDING_EXITED,
    KT_ENDING_DIED,     /* a signal, _exit() or exec() */
    KT_ENDING_STOPPED,  /* by --kill */
    KT_ENDING_UNTRACED, /* ktrace could not work in this process; a note says why */
    KT_ENDING_BLOCK,    /* the trace is of one block of <ktrace/control.h>, which came to its end */
};
extern const struct kt_enum_names kt_ending_names;

struct kt_process {
    uint64_t started, ended;
    uint64_t dropped;   /* launches, events and marks that have no row */
    uint64_t untimed;   /* launches that ran, but for which no GPU times arrived */
    uint64_t unmatched; /* kernels that the GPU ran for no launch in the trace */
    int32_t pid, rank;  /* rank: -1 outside a parallel job */
    uint32_t ending;
    uint32_t timing; /* 0 under --no-timing */
    char host[72], command[1024];
};
extern const struct kt_layout kt_process_layout;

/* What launches and other events have in common. */
struct kt_call {
    uint64_t call_start, call_end, gpu_start, gpu_end;
    uint32_t call; /* CUPTI's id of the driver function */
    int32_t status;
    uint32_t correlation, thread, stream, context, device;
    uint32_t graph_node; /* from 1 in the graph's order; 0 outside a graph */
};

struct kt_launch_row {
    struct kt_call call;
    uint64_t id, nth; /* both 0 for a kernel that the GPU launched by itself */
    uint64_t argument_offset;
    uint32_t argument_size, kernel, grid[3], block[3], cluster[3], shared_bytes;
};
extern const struct kt_layout kt_launch_layout;

enum kt_event_kind {
    KT_EVENT_ALLOC,
    KT_EVENT_FREE,
    KT_EVENT_COPY,
    KT_EVENT_MEMSET,
    KT_EVENT_SYNC, /* the host waits */
    KT_EVENT_WAIT, /* a stream waits */
    KT_EVENT_GRAPH_LAUNCH,
    KT_EVENT_HOST_FUNCTION,
    KT_EVENT_MEMORY_OP,
    KT_EVENT_CONFIG, /* a change of the cache configuration */
    KT_EVENT_RECORD, /* of a CUDA event */
    KT_EVENT_QUERY,  /* of a CUDA event or a stream, with an answer that is news */
    KT_EVENT_STREAM_CREATE,
    KT_EVENT_BEGIN_CAPTURE, /* CUDA's stream capture, which makes a graph */
    KT_EVENT_END_CAPTURE,
    KT_EVENT_GRAPH_CREATE,
    KT_EVENT_GRAPH_INSTANTIATE,
    KT_EVENT_GRAPH_UPDATE,
    KT_EVENT_GRAPH_DESTROY,
    KT_EVENT_CONDITIONAL, /* a node of a launched graph */
};
extern const struct kt_enum_names kt_event_names;

struct kt_event_row {
    struct kt_call call;
    uint64_t after_launch; /* the id of the latest launch before it */
    uint64_t address, source, bytes, value;
    uint32_t kind, memory, source_memory;
    uint32_t stack; /* from 1; 0 when none was taken */
};
extern const struct kt_layout kt_event_layout, kt_first_event_layout; /* version 1 has no stack */

/* How the note begins that each trimming by --keep leaves. The id of the last launch that was
 * dropped follows. */
#define KT_KEEP_NOTE "--keep dropped the older part of this trace, up to launch "

#define KT_STACK_LIMIT 16384 /* distinct stacks of a process */
#define KT_STACK_DEPTH 64

/* A return address. Rows are ordered by stack, and within a stack from the innermost frame. */
struct kt_frame {
    uint64_t address; /* relative to the module's load address */
    uint32_t stack;
    int32_t module; /* -1 for code in no file */
};
extern const struct kt_layout kt_frame_layout;

/* An executable or a shared library. */
struct kt_module_row {
    int32_t module;
    char build[132]; /* see common/format/build_id.h */
    char path[1024];
};
extern const struct kt_layout kt_module_layout;

enum kt_mark_kind { KT_MARK_PUSH, KT_MARK_POP, KT_MARK_START, KT_MARK_END, KT_MARK_INSTANT };
extern const struct kt_enum_names kt_mark_names;

/* A line of Python, as called from another. A stack is known by the number of its innermost frame,
 * so stacks share their outer parts. Frames count from 1, and a caller comes before its callees. */
struct kt_python_frame_row {
    uint32_t caller;         /* 0 for the outermost */
    uint32_t line;           /* 0 if the instruction has none */
    uint32_t file, function; /* offsets in the table of names */
};
extern const struct kt_layout kt_python_frame_layout;

/* The launches from this id up to that of the next row were made with this stack, or 0 for none. */
struct kt_python_stack_row {
    uint64_t launch;
    uint32_t frame, reserved;
};
extern const struct kt_layout kt_python_stack_layout;

enum kt_pass { KT_PASS_UNKNOWN, KT_PASS_FORWARD, KT_PASS_BACKWARD };
extern const struct kt_enum_names kt_pass_names;

#define KT_NO_NAME UINT32_MAX

/* What common/format/scope.h describes. Scopes count from 1. */
struct kt_scope_row {
    uint32_t module, operators, sources; /* offsets in the table of names, or KT_NO_NAME */
    uint32_t pass;
};
extern const struct kt_layout kt_scope_layout;

/* The launches from this id up to that of the next row have this scope and step, or 0 for none. */
struct kt_launch_scope_row {
    uint64_t launch;
    uint32_t scope, step;
};
extern const struct kt_layout kt_launch_scope_layout;

/* The Python part of an event's stack, which may have no other. Rows are ordered by stack. */
struct kt_python_site_row {
    uint32_t stack, frame;
};
extern const struct kt_layout kt_python_site_layout;

/* One call to NVTX. A pop ends the latest push of its thread and domain. */
struct kt_mark {
    uint64_t time;
    uint64_t range; /* pairs a start with its end */
    uint32_t thread, kind;
    char domain[32], text[136];
};
extern const struct kt_layout kt_mark_layout;

/* New kinds go at the end, because a journal stores their numbers. */
enum kt_finding_kind {
    KT_FINDING_FAULT,
    KT_FINDING_HANG, /* the launch outlasted --wait */
    KT_FINDING_NAN,
    KT_FINDING_INF,
    KT_FINDING_NAN_OR_INF, /* read from a note that does not say which it was */
    /* `count` selected launches, from `launch` to `other_launch`, ran unwatched. The text is the
     * reason. A later row with the same text replaces an earlier one. */
    KT_FINDING_UNWATCHED,
    /* Watching stopped early, at `launch` (or 0), with nothing to blame for it. */
    KT_FINDING_STOPPED,
};
extern const struct kt_enum_names kt_finding_names;
/* "NaN", "infinity" or "NaN or infinity"; NULL for a kind that is not about a value. */
const char *kt_finding_value_name(enum kt_finding_kind kind);
/* "a" or "an", to go before that name. */
const char *kt_finding_value_article(enum kt_finding_kind kind);
/* Whether the kind says that a launch did something wrong, and not only what went unseen. */
bool kt_finding_blames(enum kt_finding_kind kind);

enum kt_certainty { KT_CERTAINTY_SUSPECTED, KT_CERTAINTY_PROVEN };
extern const struct kt_enum_names kt_certainty_names;

/* Something that ktrace saw go wrong in a launch. Programs read the fields; the text is only for
 * people, and may be reworded. */
struct kt_finding_row {
    uint64_t launch;       /* an id; --keep may have dropped the launch's own row */
    uint64_t other_launch; /* the id of a second launch that is involved, or 0 */
    uint32_t kind, certainty;
    char text[1024];
    uint64_t count; /* of launches, for the kinds that say so; otherwise 0 */
};
extern const struct kt_layout kt_finding_layout, kt_first_finding_layout; /* which has no count */

/* In a watching mode, the selected launches are checked, and only those to blame are captured. */
enum kt_watch {
    KT_WATCH_NOTHING,
    KT_WATCH_FAULTS,
    KT_WATCH_NANS,
    KT_WATCH_DIGESTS,
    KT_WATCH_CHECKPOINTS
};
extern const struct kt_enum_names kt_watch_names;

/* How a process was watched. */
struct kt_watch_row {
    uint64_t checked;  /* selected launches that did not go unwatched */
    uint32_t mode;     /* an enum kt_watch */
    uint32_t narrowed; /* 1 if the options left some launches out of the selection */
    uint32_t stopped;  /* 1 if watching ended before the program did, with no launch to blame */
    /* The work of this context's calls that had returned by this time is known to have finished. */
    uint32_t finished_context;
    uint64_t finished_until;
};
extern const struct kt_layout kt_watch_layout;

enum kt_overlap_kind {
    KT_OVERLAP_STREAMS,      /* with work on another stream */
    KT_OVERLAP_BRANCHES,     /* between the branches of a graph */
    KT_OVERLAP_PROGRAMMATIC, /* of a programmatic dependent launch with the launch before it */
    KT_OVERLAP_KIND_COUNT
};
extern const struct kt_enum_names kt_overlap_names;

/* Work that could have run at once, but did not because ktrace captured or watched `launch`. */
struct kt_overlap_row {
    uint64_t launch;
    uint64_t other_launch; /* 0 for a copy, a memset or a free, and in a graph */
    uint32_t kind, reserved;
};
extern const struct kt_layout kt_overlap_layout;

struct kt_overlap_text {
    char text[256];
};
/* Returns the note that tells the user of it. */
struct kt_overlap_text kt_overlap_text(const struct kt_overlap_row *overlap);

/* The first launches of a trace all returned without an error, and have their GPU times. */
struct kt_settled_row {
    uint64_t launches;
    uint64_t until; /* the latest of those times */
};
extern const struct kt_layout kt_settled_layout;

struct kt_kernel_row {
    uint64_t launches;
    uint32_t first_parameter, parameter_count;
};
extern const struct kt_layout kt_kernel_layout;

struct kt_call_name {
    uint32_t call;
    char name[60];
};
extern const struct kt_layout kt_call_name_layout;

/* Whether the sums of a fingerprint were read, or else whether that failed because of a fault. */
enum kt_reading {
    KT_READING_NONE,
    KT_READING_TAKEN,
    KT_READING_FAULTED,
    /* This is stored for a reading whose sums are in regions. Releases that know no regions then
     * count the launch as unchecked, and do not take its `outputs` of 0 for agreement. */
    KT_READING_REGIONS,
};

/* A file holds fingerprints of one kind, and the kinds cannot be compared with each other. */
enum kt_fingerprint_kind {
    KT_FINGERPRINTS_WHOLE,   /* two sums over whole allocations; no longer written */
    KT_FINGERPRINTS_REGIONS, /* rows of struct kt_region_row */
};

/* What --digest keeps of a launch. With regions, `inputs` is a hash of its scalars, and `outputs`
 * is 0. Without, they are sums of its scalars and allocations, and of how it changed those. */
struct kt_fingerprint {
    uint64_t id;
    uint64_t kernel; /* a hash of its name, without the parts that change in a rebuild */
    uint64_t inputs, outputs;
    uint32_t known, reserved; /* `known` is an enum kt_reading */
};
extern const struct kt_layout kt_fingerprint_layout, kt_region_layout;
extern const struct kt_enum_names kt_coverage_names;

/* ---- Captures ---- */

enum kt_outcome {
    KT_OUTCOME_UNKNOWN, /* only the inputs were published */
    KT_OUTCOME_FINISHED,
    KT_OUTCOME_FAULTED,
    KT_OUTCOME_REJECTED, /* the driver refused the launch */
    KT_OUTCOME_TIMED_OUT,
};
extern const struct kt_enum_names kt_outcome_names;

struct kt_capture_info {
    uint64_t id, nth, time, cubin_size;
    uint32_t grid[3], block[3], shared_bytes, graph_node;
    uint32_t outcome;
    int32_t error; /* a CUresult */
    uint32_t compute_capability, driver_version;
    int32_t pid, rank;
    uint32_t chunk_size;
    uint32_t is_masked; /* 1 if the bytes that its launch does not use have been made poison */
    char error_name[64], device[96], host[72];
};
extern const struct kt_layout kt_capture_info_layout;

struct kt_launch_attribute {
    uint32_t id; /* a CUlaunchAttributeID */
    uint32_t value[16];
};
extern const struct kt_layout kt_launch_attribute_layout;

struct kt_function_attribute {
    uint32_t id; /* a CUfunction_attribute */
    int32_t value;
};
extern const struct kt_layout kt_function_attribute_layout;

struct kt_limit {
    uint64_t id; /* a CUlimit of the launch's context */
    uint64_t value;
};
extern const struct kt_layout kt_limit_layout;

/* Why a buffer is in a capture. The comments refer to the members of struct kt_buffer. */
enum kt_reason {
    KT_REASON_ARGUMENT,     /* argument `from` holds a pointer to it, at `from_offset` */
    KT_REASON_ARGUMENT_END, /* the same, but just past its end */
    KT_REASON_POINTER,      /* buffer `from` holds a pointer to it, at `from_offset` */
    KT_REASON_MODULE,
    KT_REASON_NEIGHBOUR, /* mapped in the same reservation as buffer `from` */
    KT_REASON_TEXTURE,   /* behind texture `from` */
    KT_REASON_ALL,
    KT_REASON_ARGUMENT_BEFORE, /* as KT_REASON_ARGUMENT, but a little before its start */
};
extern const struct kt_enum_names kt_reason_names;

enum kt_phase { KT_BEFORE, KT_AFTER };

static inline const char *kt_phase_name(enum kt_phase phase)
{
    return phase == KT_BEFORE ? "before" : "after";
}

struct kt_buffer {
    uint64_t address, size;
    uint64_t before, after; /* the index of its first digest, or KT_ABSENT */
    uint64_t from_offset;
    uint32_t from, reason, memory;
    int32_t name;                 /* an index into the names, or -1 */
    uint32_t points_to_variables; /* it holds addresses that differ in a replay */
    uint32_t reserved;
};
extern const struct kt_layout kt_buffer_layout;

/* A place in a variable where the loader put the address of a function. */
struct kt_code_pointer {
    uint64_t buffer, offset;
    uint64_t loaded; /* that address, in the application */
};
extern const struct kt_layout kt_code_pointer_layout;

struct kt_array_row {
    uint64_t width, height, depth;
    uint32_t format, channels, flags;
    uint32_t levels;       /* 0 for an array that is not mipmapped */
    uint32_t first_buffer; /* then one buffer for each further level */
    uint32_t reserved;
};
extern const struct kt_layout kt_array_layout;

struct kt_texture_row {
    uint64_t handle;
    uint32_t surface, has_view;
    int32_t array; /* -1 for a texture over linear memory */
    /* The driver's descriptors, as 32-bit words. */
    uint32_t resource[36], sampler[26], view[28];
    uint32_t level; /* for an object over one level of a mipmapped array */
};
extern const struct kt_layout kt_texture_layout;

/* What the framework says that a launch does with a tensor. */
enum kt_role { KT_ROLE_UNKNOWN, KT_ROLE_IN, KT_ROLE_OUT, KT_ROLE_INOUT };
extern const struct kt_enum_names kt_role_names;

#define KT_TENSOR_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* A tensor that the arguments of a launch point into. common/format/tensor.h has its geometry. */
struct kt_tensor_row {
    uint64_t address;               /* of its first element */
    uint64_t storage, storage_size; /* the memory that the framework allocated for it */
    uint64_t shape[KT_RANK_LIMIT], strides[KT_RANK_LIMIT]; /* strides count elements */
    uint32_t rank, element_size, role;
    uint32_t argument, argument_offset; /* the first word of the arguments that points into it */
    char dtype[20]; /* as --as spells it; or "bool", "c32", "c64", "c128" or the framework's name */
    char name[64];  /* of letters, digits and underscores, and unlike the launch's others */
};
extern const struct kt_layout kt_tensor_layout;

/* A gap is something that a capture lacks. */
enum kt_gap_kind {
    KT_GAP_CODE,    /* it has no cubin, and cannot be replayed */
    KT_GAP_INPUTS,  /* it has no memory, and cannot be replayed */
    KT_GAP_OUTPUTS, /* a replay has nothing to be compared with */
    KT_GAP_OVERLAP, /* other work may have written to the memory meanwhile */
    KT_GAP_STATE,   /* the kernel may use state that the capture does not hold */
};
extern const struct kt_enum_names kt_gap_names;

struct kt_gap {
    uint32_t kind;
    char text[252];
};
extern const struct kt_layout kt_gap_layout;

/* ---- Recordings ---- */

enum kt_operation_kind {
    KT_OPERATION_LAUNCH,
    KT_OPERATION_COPY, /* within the GPU's memory */
    KT_OPERATION_MEMSET,
    KT_OPERATION_UPLOAD,
    KT_OPERATION_DOWNLOAD,
    /* The rest are rows of the trace. They change no memory, and a replay passes over them. */
    KT_OPERATION_ALLOC,
    KT_OPERATION_FREE,
    KT_OPERATION_RECORD,
    KT_OPERATION_WAIT,
    KT_OPERATION_SYNC,
    KT_OPERATION_HOST_FUNCTION,
};
extern const struct kt_enum_names kt_operation_names;
static inline bool kt_operation_is_event(enum kt_operation_kind kind)
{
    return kind >= KT_OPERATION_ALLOC;
}

/* The bytes that a copy or a memset moves: `depth` slices of `height` rows of `width` bytes. Each
 * end has its own distances from row to row and from slice to slice. */
struct kt_transfer {
    uint64_t address, pitch, slice_pitch; /* of the destination */
    uint64_t source, source_pitch, source_slice_pitch;
    uint64_t width, height, depth;
    uint64_t value;        /* a memset's pattern */
    uint64_t element_size; /* of that pattern */
};

/* Consecutive rows of another table. Operations that have the same rows share them. */
struct kt_rows {
    uint32_t first, count;
};

/* In the handle of an event that stands for an edge of a graph. No handle of the driver's has it.
 */
#define KT_GRAPH_EVENT ((uint64_t)1 << 63)

/* What orders an operation, apart from the records and waits around it. */
enum kt_order_flag {
    KT_ORDER_KNOWN = 1, /* the flags are set; older recordings have none */
    KT_ORDER_LEGACY_STREAM = 2,
    KT_ORDER_BLOCKING_STREAM = 4,   /* its stream and the legacy one wait for each other */
    KT_ORDER_HOST_WAITS = 8,        /* the call returned only after the operation */
    KT_ORDER_HOST_WAITS_FIRST = 16, /* the same, after the earlier work on its stream */
    KT_ORDER_ALL_STREAMS = 32,      /* the call began by waiting for the whole context */
    KT_ORDER_STARTS_EARLY = 64,     /* it is a programmatic dependent launch */
    KT_ORDER_PINNED = 128,          /* the copy uses the host's memory when its stream gets there */
};

struct kt_operation_row {
    uint64_t id; /* of the launch; for other kinds, of the latest launch before it */
    uint64_t nth, time;
    /* A row of the trace has its address, bytes and value here. The `source` of a record tells it
     * from others of its event; a wait has that of its record, or 0 if it is not known. The `value`
     * of a graph's kernel is the time at which it got its arguments. */
    struct kt_transfer transfer;
    struct kt_rows parameters, arguments, launch_attributes, function_attributes, where, tensors;
    struct kt_rows stack; /* in the table `where`: the frames, which come before its own text */
    uint32_t kind, stream, graph_node;
    int32_t status;   /* the CUresult with which the driver refused it, so that it did not run */
    int32_t name;     /* a launch's kernel, as an index into the names; or -1 */
    int32_t blob;     /* a launch's cubin, or the bytes that the host sent or got; or -1 */
    uint32_t buffers; /* how many had been touched, by this operation and the earlier ones */
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t order;  /* a set of enum kt_order_flag */
    uint32_t branch; /* of a graph, which is ordered like a stream of its own; or 0 */
};
extern const struct kt_layout kt_operation_layout;

enum kt_lifetime_kind {
    KT_LIFETIME_ALLOC, /* these two are the driver's */
    KT_LIFETIME_FREE,
    KT_LIFETIME_BLOCK, /* the next three are those of a framework's allocator */
    KT_LIFETIME_BLOCK_FREE,
    KT_LIFETIME_GRAPH_BLOCK, /* of a graph's pool, whose kernels go on using it when it is free */
    KT_LIFETIME_END,         /* later rows are missing */
};
extern const struct kt_enum_names kt_lifetime_names;

/* Memory changes hands. A recording for --check has these rows, in order. */
struct kt_lifetime_row {
    uint64_t address, size, time;
    struct kt_rows stack, where; /* as for an operation */
    uint32_t operation;          /* how many operations came before it */
    uint32_t kind, memory;
    uint32_t may_be_written; /* 1 if work that the recording lacks may have written to it */
};
extern const struct kt_layout kt_lifetime_layout;

/* Bytes that lie in no buffer. */
struct kt_blob_row {
    uint64_t size;
    uint64_t first; /* the index of its first digest */
};
extern const struct kt_layout kt_blob_layout;

/* Where a chunk's bytes are. Manifests, suites and the indexes of chunk files hold these rows. */
struct kt_chunk_row {
    struct kt_digest digest;
    uint64_t offset;
    uint32_t size, file;
};
extern const struct kt_layout kt_chunk_layout;

#endif
