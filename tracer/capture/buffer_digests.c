#include "tracer/capture/buffer_digests.h"

#include <string.h>

/* CUDA arrays have no address for the scan kernel to read. Their buffers come after all others. */
static bool is_memory(const struct kt_capture *capture, size_t buffer)
{
    return buffer < capture->buffers.count &&
           capture->buffers.items[buffer].memory != KT_MEMORY_ARRAY;
}

static void advance(const struct kt_capture *capture, struct kt_chunk_cursor *at)
{
    if (++at->chunk == kt_chunk_count(capture->buffers.items[at->buffer].size))
        *at = (struct kt_chunk_cursor){ at->buffer + 1, 0 };
}

int kt_buffer_digests_next(struct kt_scanner *scanner, struct kt_capture *capture,
                           const struct kt_shadow *shadow, struct kt_chunk_cursor *at,
                           enum kt_phase phase, struct kt_error *err)
{
    size_t count = 0;
    for (struct kt_chunk_cursor c = *at; is_memory(capture, c.buffer) && count < KT_SCAN_JOBS;
         advance(capture, &c)) {
        const struct kt_buffer *buffer = &capture->buffers.items[c.buffer];
        uint64_t address = buffer->address + c.chunk * KT_CHUNK_SIZE;
        uint64_t size = kt_chunk_length(buffer->size, c.chunk);
        scanner->tables->jobs[count++] =
            (struct kt_scan_job){ .address = kt_shadow_copy_of(shadow, address, size),
                                  .size = size };
    }
    size_t first = capture->digests.count;
    if (!KT_EXTEND(capture->digests, count))
        return kt_no_memory(err);
    if (kt_scanner_run(scanner, count, true, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++, advance(capture, at)) {
        struct kt_buffer *buffer = &capture->buffers.items[at->buffer];
        if (at->chunk == 0)
            *(phase == KT_BEFORE ? &buffer->before : &buffer->after) = first + i;
        capture->digests.items[first + i] = scanner->tables->results[i].digest;
        buffer->points_to_variables |= scanner->tables->results[i].points_to_variable != 0;
    }
    return 0;
}

int kt_buffer_digests_after(struct kt_scanner *scanner, struct kt_capture *capture,
                            struct kt_error *err)
{
    const struct kt_shadow in_place = { 0 };
    size_t kept = capture->digests.count;
    for (struct kt_chunk_cursor at = { 0 }; is_memory(capture, at.buffer);)
        if (kt_buffer_digests_next(scanner, capture, &in_place, &at, KT_AFTER, err) < 0)
            return -1;
    /* A buffer that did not change shares the digests of its input, so its new ones are removed. */
    struct kt_digest *digests = capture->digests.items;
    for (size_t i = 0; is_memory(capture, i); i++) {
        struct kt_buffer *buffer = &capture->buffers.items[i];
        size_t count = kt_chunk_count(buffer->size);
        if (memcmp(&digests[buffer->before], &digests[buffer->after], count * sizeof(*digests)) ==
            0) {
            buffer->after = buffer->before;
            continue;
        }
        memmove(&digests[kept], &digests[buffer->after], count * sizeof(*digests));
        buffer->after = kept;
        kept += count;
    }
    capture->digests.count = kept;
    return 0;
}
