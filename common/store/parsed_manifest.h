/* A small manifest as plain bytes, which another process of the same build opens without HDF5.
 * HDF5 takes several times as long over a manifest as a small case takes to replay, and its global
 * lock keeps threads from sharing that work. This form is never stored in a run. */
#ifndef KT_PARSED_MANIFEST_H
#define KT_PARSED_MANIFEST_H

#include "common/format/capture.h"

#define KT_PARSED_MANIFEST_LIMIT (32 * KT_KIB)

struct kt_parsed_manifest {
    size_t size; /* 0 for none */
    unsigned char bytes[KT_PARSED_MANIFEST_LIMIT];
};

/* Where a manifest's chunks are. */
struct kt_chunk_table {
    KT_ARRAY(struct kt_chunk_row) rows;
    /* Where the data lies in the newest of their files, which earlier captures do not need. Its
     * size is 0 if that is not known. */
    struct kt_chunk_extent {
        uint64_t file, start, size;
    } newest;
};

/* A manifest that does not fit gets the size 0. */
void kt_manifest_encode(const struct kt_capture *capture, const struct kt_chunk_table *chunks,
                        struct kt_parsed_manifest *parsed);
/* The caller clears the capture and frees the rows, also after a failure. */
int kt_manifest_decode(const struct kt_parsed_manifest *parsed, struct kt_capture *capture,
                       struct kt_chunk_table *chunks, struct kt_error *err);

#endif
