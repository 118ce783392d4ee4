/* A capture's description: everything but the bytes of its cubin and memory, which it names by
 * digest. The tracer builds it, the recorder stores it, and readers get it back. */
#ifndef KT_CAPTURE_H
#define KT_CAPTURE_H

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/strlist.h"

#define KT_ADDRESS_LIMIT ((uint64_t)1 << 57) /* above any buffer's address or size */

struct kt_capture {
    struct kt_capture_info info;
    struct kt_strlist names; /* the kernel's mangled name, then those of variables */
    KT_ARRAY(struct kt_parameter) parameters;
    KT_ARRAY(uint8_t) arguments;
    KT_ARRAY(struct kt_launch_attribute) launch_attributes;
    KT_ARRAY(struct kt_function_attribute) function_attributes;
    KT_ARRAY(struct kt_limit) limits;
    KT_ARRAY(struct kt_buffer) buffers;
    KT_ARRAY(struct kt_code_pointer) code_pointers;
    KT_ARRAY(struct kt_array_row) arrays;
    KT_ARRAY(struct kt_texture_row) textures;
    KT_ARRAY(struct kt_gap) gaps;
    KT_ARRAY(struct kt_digest) digests; /* the cubin's come first */
};

/* The arrays above, for code that treats them all alike. */
struct kt_section {
    const char *name;
    size_t offset;
    const struct kt_layout *layout;
};
extern const struct kt_section kt_sections[];
extern const size_t kt_section_count;

struct kt_any_array kt_section_rows(const struct kt_capture *capture,
                                    const struct kt_section *section);
void *kt_section_extend(struct kt_capture *capture, const struct kt_section *section, size_t rows);

/* A run of bytes that a capture holds, as the digests of its chunks. */
struct kt_blob {
    const struct kt_digest *digests; /* NULL when the capture does not hold it */
    uint64_t size;
    char name[48]; /* its dataset in a packed file */
};

struct kt_blob kt_capture_cubin(const struct kt_capture *capture);
struct kt_blob kt_capture_memory(const struct kt_capture *capture, size_t buffer,
                                 enum kt_phase moment);
/* All of them in turn: the cubin, then each buffer before and after. An unchanged buffer's second
 * has no digests. */
size_t kt_capture_blob_count(const struct kt_capture *capture);
struct kt_blob kt_capture_blob(const struct kt_capture *capture, size_t index);
uint64_t kt_blob_dropped_size(struct kt_blob blob);
uint64_t kt_capture_dropped_size(const struct kt_capture *capture);
/* False also when the capture holds no output. */
bool kt_capture_changed(const struct kt_capture *capture, size_t buffer);
/* The bytes of its packed form, uncompressed. */
uint64_t kt_capture_packed_size(const struct kt_capture *capture);

static inline const char *kt_capture_kernel(const struct kt_capture *capture)
{
    return capture->names.items[0];
}

/* The buffer that holds an address or, failing that, ends at it; or -1. */
ptrdiff_t kt_capture_buffer_at(const struct kt_capture *capture, uint64_t address);
const struct kt_gap *kt_capture_gap(const struct kt_capture *capture, enum kt_gap_kind kind);
void kt_capture_add_gap(struct kt_capture *capture, enum kt_gap_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Checks every index and size, so that users of a capture need not. */
int kt_capture_check(const struct kt_capture *capture, struct kt_error *err);
void kt_capture_clear(struct kt_capture *capture);

#endif
