/* Digests a capture's buffers on the GPU, chunk by chunk. The launch's context is current, and the
 * gate is closed. */
#ifndef KT_BUFFER_DIGESTS_H
#define KT_BUFFER_DIGESTS_H

#include "common/format/capture.h"
#include "tracer/capture/scanner.h"
#include "tracer/capture/shadow.h"

/* A position among the chunks of all buffers. All zeros is the first. */
struct kt_chunk_cursor {
    size_t buffer;
    uint64_t chunk;
};

/* Digests as many chunks as one launch of the scan kernel can take, appends the digests to the
 * capture, and moves the cursor past them. The scanner then has the pointers that they hold. */
int kt_buffer_digests_next(struct kt_scanner *scanner, struct kt_capture *capture,
                           const struct kt_shadow *shadow, struct kt_chunk_cursor *at,
                           enum kt_phase phase, struct kt_error *err);
/* Digests all buffers again, after the launch. The scanner must have been claimed for this capture,
 * and used for no other since. */
int kt_buffer_digests_after(struct kt_scanner *scanner, struct kt_capture *capture,
                            struct kt_error *err);

#endif
