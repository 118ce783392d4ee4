#include "common/read/gather.h"

#include <stdlib.h>

static ptrdiff_t buffer_holding(const struct kt_capture *capture, uint64_t address)
{
    ptrdiff_t index = kt_capture_buffer_at(capture, address);
    const struct kt_buffer *buffer = index < 0 ? NULL : &capture->buffers.items[index];
    return buffer && address - buffer->address < buffer->size ? index : -1;
}

ptrdiff_t kt_tensor_buffer(const struct kt_capture *capture, const struct kt_tensor_row *tensor)
{
    for (uint64_t at = tensor->address; kt_tensor_spans(tensor, at);) {
        ptrdiff_t index = buffer_holding(capture, at);
        if (index < 0)
            return -1;
        at = capture->buffers.items[index].address + capture->buffers.items[index].size;
    }
    return buffer_holding(capture, tensor->address);
}

bool kt_tensor_may_have_changed(const struct kt_capture *capture,
                                const struct kt_tensor_row *tensor)
{
    uint64_t end = tensor->address + kt_tensor_span(tensor);
    for (size_t i = 0; i < capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &capture->buffers.items[i];
        uint64_t low = kt_max(tensor->address, buffer->address);
        uint64_t high = kt_min(end, buffer->address + buffer->size);
        if (low >= high || !kt_capture_changed(capture, i))
            continue;
        struct kt_blob before = kt_capture_memory(capture, i, KT_BEFORE);
        struct kt_blob after = kt_capture_memory(capture, i, KT_AFTER);
        for (uint64_t chunk = (low - buffer->address) / KT_CHUNK_SIZE;
             chunk < kt_chunk_count(high - buffer->address); chunk++)
            if (!kt_digest_equal(before.digests[chunk], after.digests[chunk]))
                return true;
    }
    return false;
}

/* Returns room for a chunk, or NULL when memory runs out. */
static unsigned char *make_room(struct kt_gatherer *g)
{
    if (g->chunks.count && kt_tensor_ascends(&g->tensor)) {
        kt_map_clear(&g->chunks_by_address);
        return g->chunks.items[0];
    }
    unsigned char **slot = KT_PUSH(g->chunks);
    if (slot)
        *slot = malloc(KT_CHUNK_SIZE);
    return slot ? *slot : NULL;
}

static int move_to(struct kt_gatherer *g, uint64_t address, struct kt_error *err)
{
    const struct kt_capture *capture = kt_capture_file_capture(g->file);
    ptrdiff_t index = buffer_holding(capture, address);
    struct kt_blob blob = { 0 };
    if (index >= 0)
        blob = kt_capture_memory(capture, (size_t)index, g->phase);
    if (!blob.digests)
        return kt_fail_unavailable(err, "the capture does not hold %s as it was %s the launch",
                                   g->tensor.name, kt_phase_name(g->phase));
    uint64_t chunk = (address - capture->buffers.items[index].address) / KT_CHUNK_SIZE;
    uint64_t length = kt_chunk_length(blob.size, chunk);
    g->start = capture->buffers.items[index].address + chunk * KT_CHUNK_SIZE;
    g->size = length;
    g->bytes = kt_map_get(&g->chunks_by_address, g->start, length);
    if (g->bytes || (g->omits_dropped && kt_digest_is_dropped(blob.digests[chunk])))
        return 0;
    g->size = 0;
    unsigned char *bytes = make_room(g);
    if (!bytes)
        return kt_no_memory(err);
    if (kt_capture_file_read(g->file, &blob, chunk * KT_CHUNK_SIZE, bytes, length, err) < 0)
        return -1;
    struct kt_map_entry *entry = kt_map_put(&g->chunks_by_address, g->start, length);
    if (!entry)
        return kt_no_memory(err);
    g->bytes = entry->pointer = bytes;
    g->size = length;
    return 0;
}

static int copy_bytes(struct kt_gatherer *g, uint64_t address, uint64_t size, unsigned char *data,
                      struct kt_error *err)
{
    for (uint64_t end = address + size, piece; address < end; address += piece) {
        if (address - g->start >= g->size && move_to(g, address, err) < 0)
            return -1;
        piece = kt_min(end, g->start + g->size) - address;
        if (!g->bytes)
            continue;
        memcpy(data + g->gathered, g->bytes + (address - g->start), piece);
        g->gathered += piece;
    }
    return 0;
}

int kt_gather(struct kt_gatherer *g, uint64_t first, uint64_t count, void *data,
              struct kt_error *err)
{
    const struct kt_tensor_row *tensor = &g->tensor;
    uint64_t unit = tensor->element_size;
    g->gathered = 0;
    if (kt_tensor_is_contiguous(tensor))
        return copy_bytes(g, tensor->address + first * unit, count * unit, data, err);
    uint64_t row = tensor->shape[tensor->rank - 1], stride = tensor->strides[tensor->rank - 1];
    for (uint64_t at = first, end = first + count, length; at < end; at += length) {
        uint64_t address = kt_tensor_element_address(tensor, at);
        length = kt_min(row - at % row, end - at);
        uint64_t together = stride == 1 ? length : 1;
        for (uint64_t i = 0; i < length; i += together)
            if (copy_bytes(g, address + i * stride * unit, together * unit, data, err) < 0)
                return -1;
    }
    return 0;
}

void kt_gatherer_clear(struct kt_gatherer *g)
{
    KT_EACH (chunk, g->chunks)
        free(*chunk);
    free(g->chunks.items);
    kt_map_clear(&g->chunks_by_address);
}
