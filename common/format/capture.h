/* A capture's description: GPU memory before and after a list of operations, and the state of the
 * context that they ran in. It holds everything but the bytes of the cubin and of the memory, which
 * it names by their digests. The tracer builds it, the recorder stores it, and readers get it back.
 *
 * The struct keeps its tables as the files and the channel hold them. A capture of one launch has
 * that launch in its header. A recording has a row for each operation, which points into the same
 * tables. Only code that builds or stores a capture touches those. All other code calls
 * kt_capture_operation(), and so does not depend on how operations are stored. */
#ifndef KT_CAPTURE_H
#define KT_CAPTURE_H

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/strlist.h"

/* Texts of gaps of the kind KT_GAP_STATE. Stored files hold them, and replays recognise them. */
#define KT_GAP_TEXT_HEAP "its module calls malloc() on the device, and that heap is not saved"
#define KT_GAP_TEXT_TEXTURES "the program has texture or surface objects, which are not recorded"
/* How the text of such a gap begins if a recording lacks work that was selected. */
#define KT_GAP_TEXT_PARTIAL "it is partial: "

#define KT_TENSOR_LIMIT 1024                    /* of one launch */
#define KT_OPERATION_LIMIT 2000000              /* of one recording */
#define KT_EVENT_LIMIT (KT_OPERATION_LIMIT / 2) /* of those, the ones that are no work */
#define KT_ADDRESS_LIMIT ((uint64_t)1 << 57)    /* above any buffer's address or size */

struct kt_capture {
    /* The stored header. It describes the machine, the process and the cubin, and also holds the
     * fixed-size members of the operation. */
    struct kt_capture_info info;
    struct kt_strlist names; /* the kernel's mangled name, then those of variables */

    /* The memory and the context, which all operations share. */
    KT_ARRAY(struct kt_buffer) buffers;
    KT_ARRAY(struct kt_digest) digests; /* the cubin's come first */
    KT_ARRAY(struct kt_code_pointer) code_pointers;
    KT_ARRAY(struct kt_array_row) arrays;
    KT_ARRAY(struct kt_texture_row) textures;
    KT_ARRAY(struct kt_limit) limits;
    KT_ARRAY(struct kt_gap) gaps;
    KT_ARRAY(uint8_t) triton; /* the sources of its cubins: see triton_source.h */

    /* The tables of the operations. */
    KT_ARRAY(struct kt_parameter) parameters;
    KT_ARRAY(uint8_t) arguments;
    KT_ARRAY(struct kt_launch_attribute) launch_attributes;
    KT_ARRAY(struct kt_function_attribute) function_attributes;
    KT_ARRAY(uint8_t) where;
    KT_ARRAY(struct kt_tensor_row) tensors;

    /* Only a recording has these. */
    KT_ARRAY(struct kt_operation_row) operations;
    KT_ARRAY(struct kt_blob_row) blobs;
    KT_ARRAY(struct kt_lifetime_row) lifetimes;

    /* This is not stored. It says that a KT_RECORD_TENSORS will replace `tensors`. */
    bool awaits_tensors;
};

static inline bool kt_capture_is_recording(const struct kt_capture *capture)
{
    return capture->operations.count > 0;
}

/* One thing that the application did to a capture's memory. It borrows from the capture. */
struct kt_operation {
    enum kt_operation_kind kind;
    uint64_t id, nth;    /* from 1: among the launches of its process, and of its kernel */
    uint64_t time;       /* nanoseconds since 1970 */
    uint32_t graph_node; /* from 1 in its graph's order; 0 outside a graph */

    const struct kt_operation_row *row; /* NULL outside a recording */

    const char *kernel; /* mangled; empty unless it is a launch */
    uint32_t grid[3], block[3], shared_bytes;
    KT_SLICE(struct kt_parameter) parameters; /* where each lies in `arguments` */
    KT_SLICE(uint8_t) arguments;
    KT_SLICE(struct kt_launch_attribute) launch_attributes;
    KT_SLICE(struct kt_function_attribute) function_attributes;
    KT_SLICE(uint8_t) stack, where; /* joined, the text of where.h; either may be empty */
    /* Each is valid, but may lie in no buffer, as when the inputs could not be saved. */
    KT_SLICE(struct kt_tensor_row) tensors;

    enum kt_outcome outcome;
    int32_t error;          /* a CUresult */
    const char *error_name; /* empty without an error */
};

/* A capture that has passed kt_capture_check() has at least one operation. */
size_t kt_capture_operation_count(const struct kt_capture *capture);
/* `index` is below that count, in the order in which the operations ran. */
struct kt_operation kt_capture_operation(const struct kt_capture *capture, size_t index);
/* Gives a row of the lifetimes as an allocation or a free, with only its launch and its place. */
struct kt_operation kt_capture_lifetime_operation(const struct kt_capture *capture, size_t index);

/* One of a capture's tables, for code that stores or sends them all alike. The order of
 * kt_sections is part of the format of suites and of the channel. Suites have all but the last
 * KT_RECORDING_SECTIONS. */
#define KT_RECORDING_SECTIONS 3
struct kt_section {
    const char *name;
    size_t offset;
    const struct kt_layout *layout;
};
extern const struct kt_section kt_sections[];
extern const size_t kt_section_count;

static inline struct kt_any_array kt_section_rows(const struct kt_capture *capture,
                                                  const struct kt_section *section)
{
    struct kt_any_array rows;
    memcpy(&rows, (const char *)capture + section->offset, sizeof(rows));
    return rows;
}

void *kt_section_extend(struct kt_capture *capture, const struct kt_section *section, size_t rows);

/* A run of bytes that a capture holds, as the digests of its chunks. */
struct kt_blob {
    const struct kt_digest *digests; /* NULL when the capture does not hold it */
    uint64_t size;
    char name[48]; /* its dataset in a packed file */
};

struct kt_blob kt_capture_cubin(const struct kt_capture *capture);
/* Returns a row of a recording's `blobs`. */
struct kt_blob kt_capture_listed_blob(const struct kt_capture *capture, size_t index);
struct kt_blob kt_capture_memory(const struct kt_capture *capture, size_t buffer,
                                 enum kt_phase phase);
/* These enumerate the blobs: the cubin, each buffer before and after, and then a recording's listed
 * ones. The second blob of an unchanged buffer has no digests, so that no bytes are visited twice.
 */
size_t kt_capture_blob_count(const struct kt_capture *capture);
struct kt_blob kt_capture_blob(const struct kt_capture *capture, size_t index);
/* These count the bytes that `pack --shrink` left out. */
uint64_t kt_blob_dropped_size(struct kt_blob blob);
uint64_t kt_capture_dropped_size(const struct kt_capture *capture);
/* Returns whether the operations changed a buffer; false also when the capture holds no output. */
bool kt_capture_changed(const struct kt_capture *capture, size_t buffer);
/* Returns how many bytes of cubin and memory the packed form holds, before compression. */
uint64_t kt_capture_packed_size(const struct kt_capture *capture);

/* Returns the mangled name of the first launch's kernel, after which the capture is named. */
static inline const char *kt_capture_kernel(const struct kt_capture *capture)
{
    return capture->names.items[0];
}

/* Returns the buffer that holds an address or, failing that, one that ends at it; or -1. */
ptrdiff_t kt_capture_buffer_at(const struct kt_capture *capture, uint64_t address);
/* Returns the first gap of a kind, or NULL. */
const struct kt_gap *kt_capture_gap(const struct kt_capture *capture, enum kt_gap_kind kind);
/* Skips a repeated text. Once there are many gaps, it adds only the first of each kind. */
void kt_capture_add_gap(struct kt_capture *capture, enum kt_gap_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void kt_capture_add_gaps(struct kt_capture *capture, const struct kt_gap *gaps, size_t count);

void kt_capture_clear(struct kt_capture *capture);

#endif
