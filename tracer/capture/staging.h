/* Sends a capture to the recorder: its chunks through the staging pool, and its description through
 * the ring. The caller has closed the gate. */
#ifndef KT_STAGING_H
#define KT_STAGING_H

#include "common/format/capture.h"
#include "tracer/capture/scanner.h"
#include "tracer/capture/shadow.h"

/* A run of bytes to store. The capture already has their digests. */
struct kt_source {
    uint64_t address; /* on the device, unless `host` is set */
    const unsigned char *host;
    const struct kt_shadow *shadow; /* if not NULL, chunks that it has are read from there */
    uint64_t size, first_digest;
};

/* Sends the chunks that are neither zero nor stored already. If one turns out to have changed
 * since it was digested, this corrects its digest and notes the overlap in the capture. */
int kt_staging_store(struct kt_scanner *scanner, struct kt_capture *capture,
                     const struct kt_source *sources, size_t count, struct kt_error *err);
/* Sends the capture's names and rows, which the next record must complete. */
int kt_staging_send_tables(const struct kt_capture *capture, struct kt_error *err);
/* Sends the capture's description. After this, the recorder can publish the capture even if the
 * application dies. */
int kt_staging_publish(const struct kt_capture *capture, struct kt_error *err);
/* Completes a capture that was published while it awaited its tensors. */
void kt_staging_send_tensors(uint64_t launch, const struct kt_tensor_row *tensors, size_t count);
/* Takes back the capture that was published last, which must have no outcome yet, or have timed
 * out. */
void kt_staging_retract(void);
/* Has the recorder remove the published capture of a launch, if there is one. */
void kt_staging_withdraw(uint64_t launch);
/* Call this before each capture. It returns false once a record has been lost because the recorder
 * was too slow. */
bool kt_staging_ready(void);

#endif
