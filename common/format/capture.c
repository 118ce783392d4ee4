#include "common/format/capture.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GAP_LIMIT 32

#define SECTION(member, layout)                                                                    \
    {                                                                                              \
#member, offsetof(struct kt_capture, member), &(layout)                                    \
    }

const struct kt_section kt_sections[] = {
    SECTION(parameters, kt_parameter_layout),
    SECTION(arguments, kt_byte_layout),
    SECTION(launch_attributes, kt_launch_attribute_layout),
    SECTION(function_attributes, kt_function_attribute_layout),
    SECTION(limits, kt_limit_layout),
    SECTION(buffers, kt_buffer_layout),
    SECTION(code_pointers, kt_code_pointer_layout),
    SECTION(arrays, kt_array_layout),
    SECTION(textures, kt_texture_layout),
    SECTION(gaps, kt_gap_layout),
    SECTION(digests, kt_digest_layout),
    SECTION(where, kt_byte_layout),
    SECTION(tensors, kt_tensor_layout),
    SECTION(triton, kt_byte_layout),
    SECTION(operations, kt_operation_layout),
    SECTION(blobs, kt_blob_layout),
    SECTION(lifetimes, kt_lifetime_layout),
};
const size_t kt_section_count = KT_COUNT(kt_sections);

void *kt_section_extend(struct kt_capture *capture, const struct kt_section *section, size_t rows)
{
    return kt_array_extend((char *)capture + section->offset, section->layout->size, rows);
}

size_t kt_capture_operation_count(const struct kt_capture *capture)
{
    if (kt_capture_is_recording(capture))
        return capture->operations.count;
    return capture->names.count ? 1 : 0;
}

#define ROWS_IN(table, field)                                                                      \
    .field = { row->field.count ? capture->table.items + row->field.first : NULL, row->field.count }
#define ROWS_OF(table) ROWS_IN(table, table)

struct kt_operation kt_capture_lifetime_operation(const struct kt_capture *capture, size_t index)
{
    const struct kt_lifetime_row *row = &capture->lifetimes.items[index];
    size_t before = kt_min(row->operation, capture->operations.count);
    bool frees = row->kind == KT_LIFETIME_FREE || row->kind == KT_LIFETIME_BLOCK_FREE;
    return (struct kt_operation){
        .kind = frees ? KT_OPERATION_FREE : KT_OPERATION_ALLOC,
        .id = before ? capture->operations.items[before - 1].id : 0,
        ROWS_IN(where, stack),
        ROWS_OF(where),
    };
}

/* A recording knows only how all of its work ended, and not which operation was at fault. */
static struct kt_operation recorded_operation(const struct kt_capture *capture,
                                              const struct kt_operation_row *row)
{
    bool finished = capture->info.outcome == KT_OUTCOME_FINISHED;
    return (struct kt_operation){
        .kind = row->kind,
        .id = row->id,
        .nth = row->nth,
        .time = row->time,
        .graph_node = row->graph_node,
        .row = row,
        .kernel = row->name < 0 ? "" : capture->names.items[row->name],
        .grid = { row->grid[0], row->grid[1], row->grid[2] },
        .block = { row->block[0], row->block[1], row->block[2] },
        .shared_bytes = row->shared_bytes,
        ROWS_OF(parameters),
        ROWS_OF(arguments),
        ROWS_OF(launch_attributes),
        ROWS_OF(function_attributes),
        ROWS_IN(where, stack),
        ROWS_OF(where),
        ROWS_OF(tensors),
        .outcome = row->status ? KT_OUTCOME_REJECTED
                   : finished  ? KT_OUTCOME_FINISHED
                               : KT_OUTCOME_UNKNOWN,
        .error = row->status,
        .error_name = "",
    };
}

struct kt_operation kt_capture_operation(const struct kt_capture *capture, size_t index)
{
    const struct kt_capture_info *info = &capture->info;
    if (kt_capture_is_recording(capture))
        return recorded_operation(capture, &capture->operations.items[index]);
    return (struct kt_operation){
        .kind = KT_OPERATION_LAUNCH,
        .id = info->id,
        .nth = info->nth,
        .time = info->time,
        .graph_node = info->graph_node,
        .kernel = capture->names.items[index],
        .grid = { info->grid[0], info->grid[1], info->grid[2] },
        .block = { info->block[0], info->block[1], info->block[2] },
        .shared_bytes = info->shared_bytes,
        .parameters = { capture->parameters.items, capture->parameters.count },
        .arguments = { capture->arguments.items, capture->arguments.count },
        .launch_attributes = { capture->launch_attributes.items, capture->launch_attributes.count },
        .function_attributes = { capture->function_attributes.items,
                                 capture->function_attributes.count },
        .where = { capture->where.items, capture->where.count },
        .tensors = { capture->tensors.items, capture->tensors.count },
        .outcome = info->outcome,
        .error = info->error,
        .error_name = info->error_name,
    };
}

struct kt_blob kt_capture_cubin(const struct kt_capture *capture)
{
    uint64_t size = capture->info.cubin_size;
    return (struct kt_blob){ size ? capture->digests.items : NULL, size, "cubin" };
}

struct kt_blob kt_capture_listed_blob(const struct kt_capture *capture, size_t index)
{
    const struct kt_blob_row *row = &capture->blobs.items[index];
    struct kt_blob blob = { .digests = capture->digests.items + row->first, .size = row->size };
    snprintf(blob.name, sizeof(blob.name), "blob/%zu", index);
    return blob;
}

struct kt_blob kt_capture_memory(const struct kt_capture *capture, size_t buffer,
                                 enum kt_phase phase)
{
    const struct kt_buffer *row = &capture->buffers.items[buffer];
    uint64_t first = phase == KT_BEFORE ? row->before : row->after;
    struct kt_blob blob = { .digests = first == KT_ABSENT ? NULL : capture->digests.items + first,
                            .size = row->size };
    snprintf(blob.name, sizeof(blob.name), "%s/%zu", kt_phase_name(phase), buffer);
    return blob;
}

bool kt_capture_changed(const struct kt_capture *capture, size_t buffer)
{
    const struct kt_buffer *row = &capture->buffers.items[buffer];
    return row->after != KT_ABSENT && row->after != row->before;
}

static uint64_t stored_size(struct kt_blob blob)
{
    uint64_t size = 0;
    for (uint64_t i = 0; blob.digests && i < kt_chunk_count(blob.size); i++)
        size += kt_digest_has_bytes(blob.digests[i]) ? kt_chunk_length(blob.size, i) : 0;
    return size;
}

size_t kt_capture_blob_count(const struct kt_capture *capture)
{
    return 1 + 2 * capture->buffers.count + capture->blobs.count;
}

struct kt_blob kt_capture_blob(const struct kt_capture *capture, size_t index)
{
    if (!index)
        return kt_capture_cubin(capture);
    if (index > 2 * capture->buffers.count)
        return kt_capture_listed_blob(capture, index - 1 - 2 * capture->buffers.count);
    if (index % 2 == 0 && !kt_capture_changed(capture, index / 2 - 1))
        return (struct kt_blob){ 0 };
    return kt_capture_memory(capture, (index - 1) / 2, index % 2 ? KT_BEFORE : KT_AFTER);
}

uint64_t kt_capture_packed_size(const struct kt_capture *capture)
{
    uint64_t size = 0;
    for (size_t i = 0; i < kt_capture_blob_count(capture); i++)
        size += stored_size(kt_capture_blob(capture, i));
    return size;
}

uint64_t kt_blob_dropped_size(struct kt_blob blob)
{
    uint64_t size = 0;
    for (uint64_t i = 0; blob.digests && i < kt_chunk_count(blob.size); i++)
        size += kt_digest_is_dropped(blob.digests[i]) ? kt_chunk_length(blob.size, i) : 0;
    return size;
}

uint64_t kt_capture_dropped_size(const struct kt_capture *capture)
{
    uint64_t size = 0;
    for (size_t i = 0; i < capture->buffers.count; i++)
        size += kt_blob_dropped_size(kt_capture_memory(capture, i, KT_BEFORE));
    return size;
}

ptrdiff_t kt_capture_buffer_at(const struct kt_capture *capture, uint64_t address)
{
    ptrdiff_t ending_here = -1;
    KT_EACH (buffer, capture->buffers) {
        if (buffer->memory == KT_MEMORY_ARRAY || address - buffer->address > buffer->size)
            continue;
        if (address - buffer->address < buffer->size)
            return buffer - capture->buffers.items;
        ending_here = buffer - capture->buffers.items;
    }
    return ending_here;
}

const struct kt_gap *kt_capture_gap(const struct kt_capture *capture, enum kt_gap_kind kind)
{
    KT_EACH (gap, capture->gaps)
        if (gap->kind == kind)
            return gap;
    return NULL;
}

void kt_capture_add_gap(struct kt_capture *capture, enum kt_gap_kind kind, const char *format, ...)
{
    struct kt_gap gap = { .kind = kind };
    va_list args;
    va_start(args, format);
    vsnprintf(gap.text, sizeof(gap.text), format, args);
    va_end(args);
    if (capture->gaps.count >= GAP_LIMIT && kt_capture_gap(capture, kind))
        return;
    KT_EACH (known, capture->gaps)
        if (strcmp(known->text, gap.text) == 0)
            return;
    struct kt_gap *slot = KT_PUSH(capture->gaps);
    if (slot)
        *slot = gap;
}

void kt_capture_add_gaps(struct kt_capture *capture, const struct kt_gap *gaps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        kt_capture_add_gap(capture, gaps[i].kind, "%s", gaps[i].text);
}

void kt_capture_clear(struct kt_capture *capture)
{
    kt_strlist_free(&capture->names);
    for (size_t i = 0; i < kt_section_count; i++)
        free(kt_section_rows(capture, &kt_sections[i]).items);
    *capture = (struct kt_capture){ 0 };
}
