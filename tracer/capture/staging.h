/* Gets a capture out of the application: its chunks through the pool, and its description through
 * the ring. One capture at a time. */
#ifndef KT_STAGING_H
#define KT_STAGING_H

#include "common/format/capture.h"
#include "tracer/capture/scanner.h"

/* Bytes whose digests are in the capture already. */
struct kt_source {
    uint64_t address; /* on the device, unless `host` is set */
    const unsigned char *host;
    uint64_t size, first_digest;
};

/* Sends the chunks that are neither zero nor stored already. If one turns out to have changed
 * since it was digested, this corrects its digest and notes the overlap in the capture. */
int kt_staging_store(struct kt_scanner *scanner, struct kt_capture *capture,
                     const struct kt_source *sources, size_t count, struct kt_error *err);
/* After this the recorder needs nothing more from the application to publish the capture. */
int kt_staging_publish(const struct kt_capture *capture, struct kt_error *err);
/* Takes back the capture that was last published, which has only its inputs. */
void kt_staging_retract(void);
/* Call before each capture. False once the recorder has been too slow to be told something. */
bool kt_staging_ready(void);

#endif
