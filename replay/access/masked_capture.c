#include "replay/access/masked_capture.h"

#include <stdlib.h>

#include "common/store/capture_writer.h"

/* Where a chunk of the new capture comes from. */
struct origin {
    size_t buffer;
    enum kt_phase phase;
};

struct masking {
    struct kt_capture_file *file;
    const struct kt_capture *whole;
    const struct kt_usage *usage;
    struct kt_capture masked;        /* it borrows all but its buffers and digests */
    KT_ARRAY(struct origin) origins; /* for each digest past the cubin's */
    size_t cubin_chunks;
    unsigned char chunk[KT_CHUNK_SIZE];
};

static bool stays_whole(const struct kt_buffer *buffer)
{
    return buffer->memory == KT_MEMORY_VARIABLE || buffer->memory == KT_MEMORY_ARRAY;
}

/* A bounded write may leave a byte as it was. */
static uint64_t kept_word(const struct kt_usage *usage, enum kt_phase phase, uint64_t address)
{
    return kt_byte_set_word(&usage->read, address) | kt_byte_set_word(&usage->bounded, address) |
           (phase == KT_AFTER ? kt_byte_set_word(&usage->written, address) : 0);
}

/* Sets *is_kept if the chunk keeps any byte. Otherwise it is not read. */
static int read_masked(struct masking *m, struct origin from, uint64_t index, unsigned char *data,
                       bool *is_kept, struct kt_error *err)
{
    const struct kt_buffer *buffer = &m->whole->buffers.items[from.buffer];
    struct kt_blob blob = kt_capture_memory(m->whole, from.buffer, from.phase);
    uint64_t start = buffer->address + index * KT_CHUNK_SIZE,
             end = start + kt_chunk_length(blob.size, index);
    *is_kept = stays_whole(buffer);
    for (uint64_t at = start / 64 * 64; !*is_kept && at < end; at += 64)
        *is_kept = kept_word(m->usage, from.phase, at) != 0;
    if (!*is_kept)
        return 0;
    if (kt_capture_file_read(m->file, &blob, index * KT_CHUNK_SIZE, data, end - start, err) < 0)
        return -1;
    for (uint64_t at = start / 64 * 64; !stays_whole(buffer) && at < end; at += 64)
        for (uint64_t unused = ~kept_word(m->usage, from.phase, at); unused; unused &= unused - 1) {
            uint64_t address = at + (uint64_t)__builtin_ctzll(unused);
            if (start <= address && address < end)
                data[address - start] = KT_POISON;
        }
    return 0;
}

static int add_blob(struct masking *m, struct origin from, uint64_t *first, struct kt_error *err)
{
    uint64_t size = m->whole->buffers.items[from.buffer].size;
    if (*first == KT_ABSENT)
        return 0;
    *first = m->masked.digests.count;
    for (uint64_t i = 0; i < kt_chunk_count(size); i++) {
        bool is_kept;
        if (read_masked(m, from, i, m->chunk, &is_kept, err) < 0)
            return -1;
        struct kt_digest digest =
            is_kept ? kt_digest_of(m->chunk, kt_chunk_length(size, i)) : KT_DROPPED;
        if (!kt_array_append(&m->masked.digests, sizeof(digest), &digest, 1) ||
            !kt_array_append(&m->origins, sizeof(from), &from, 1))
            return kt_no_memory(err);
    }
    return 0;
}

static int add_buffer(struct masking *m, size_t index, struct kt_error *err)
{
    struct kt_buffer *buffer = &m->masked.buffers.items[index];
    size_t count = kt_chunk_count(buffer->size);
    if (add_blob(m, (struct origin){ index, KT_BEFORE }, &buffer->before, err) < 0 ||
        add_blob(m, (struct origin){ index, KT_AFTER }, &buffer->after, err) < 0)
        return -1;
    const struct kt_digest *digests = m->masked.digests.items;
    if (buffer->before != KT_ABSENT && buffer->after != KT_ABSENT &&
        memcmp(digests + buffer->before, digests + buffer->after, count * sizeof(*digests)) == 0) {
        buffer->after = buffer->before;
        m->masked.digests.count -= count;
        m->origins.count -= count;
    }
    return 0;
}

static int read_chunk(void *context, const struct kt_blob *blob, uint64_t index, void *data,
                      struct kt_error *err)
{
    struct masking *m = context;
    size_t digest = (size_t)(blob->digests - m->masked.digests.items);
    struct kt_blob cubin = kt_capture_cubin(m->whole);
    if (digest < m->cubin_chunks)
        return kt_capture_file_read(m->file, &cubin, index * KT_CHUNK_SIZE, data,
                                    kt_chunk_length(cubin.size, index), err);
    return read_masked(m, m->origins.items[digest - m->cubin_chunks], index, data, &(bool){ false },
                       err);
}

static int write_masked(struct masking *m, const char *path, struct kt_error *err)
{
    const struct kt_capture *whole = m->whole;
    m->masked = *whole;
    m->masked.info.is_masked = true;
    memset(&m->masked.buffers, 0, sizeof(m->masked.buffers));
    memset(&m->masked.digests, 0, sizeof(m->masked.digests));
    m->cubin_chunks = kt_chunk_count(whole->info.cubin_size);
    if (!kt_array_append(&m->masked.buffers, sizeof(struct kt_buffer), whole->buffers.items,
                         whole->buffers.count) ||
        !kt_array_append(&m->masked.digests, sizeof(struct kt_digest), whole->digests.items,
                         m->cubin_chunks))
        return kt_no_memory(err);
    for (size_t i = 0; i < whole->buffers.count; i++)
        if (add_buffer(m, i, err) < 0)
            return -1;
    return kt_capture_write_from(path, &m->masked, (struct kt_chunk_source){ read_chunk, m }, false,
                                 NULL, err);
}

int kt_masked_capture_write(struct kt_capture_file *file, const struct kt_usage *usage,
                            const char *path, struct kt_error *err)
{
    struct masking *m = calloc(1, sizeof(*m));
    if (!m)
        return kt_no_memory(err);
    m->file = file;
    m->whole = kt_capture_file_capture(file);
    m->usage = usage;
    int status = write_masked(m, path, err);
    free(m->masked.buffers.items);
    free(m->masked.digests.items);
    free(m->origins.items);
    free(m);
    return status;
}
