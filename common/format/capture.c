#include "common/format/capture.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/cuda_arrays.h"
#include "common/format/tensor.h"

#define GAP_LIMIT 32
#define ATTRIBUTE_LIMIT 64 /* far more than CUDA has of attributes, or of limits */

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
};
const size_t kt_section_count = KT_COUNT(kt_sections);

struct kt_any_array kt_section_rows(const struct kt_capture *capture,
                                    const struct kt_section *section)
{
    struct kt_any_array rows;
    memcpy(&rows, (const char *)capture + section->offset, sizeof(rows));
    return rows;
}

void *kt_section_extend(struct kt_capture *capture, const struct kt_section *section, size_t rows)
{
    return kt_array_extend((char *)capture + section->offset, section->layout->size, rows);
}

size_t kt_capture_operation_count(const struct kt_capture *capture)
{
    return capture->names.count ? 1 : 0;
}

struct kt_operation kt_capture_operation(const struct kt_capture *capture, size_t index)
{
    const struct kt_capture_info *info = &capture->info;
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
    return 1 + 2 * capture->buffers.count;
}

struct kt_blob kt_capture_blob(const struct kt_capture *capture, size_t index)
{
    if (!index)
        return kt_capture_cubin(capture);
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

static bool holds_digests(const struct kt_capture *capture, uint64_t first, uint64_t size)
{
    return first <= capture->digests.count &&
           kt_chunk_count(size) <= capture->digests.count - first;
}

static bool buffer_is_valid(const struct kt_capture *capture, const struct kt_buffer *buffer)
{
    bool named =
        buffer->memory == KT_MEMORY_VARIABLE || buffer->memory == KT_MEMORY_FOREIGN_VARIABLE;
    size_t sources = buffer->reason == KT_REASON_ARGUMENT ||
                             buffer->reason == KT_REASON_ARGUMENT_END ||
                             buffer->reason == KT_REASON_ARGUMENT_BEFORE
                         ? capture->parameters.count
                     : buffer->reason == KT_REASON_TEXTURE ? capture->textures.count
                                                           : capture->buffers.count;
    return buffer->size && buffer->size < KT_ADDRESS_LIMIT && buffer->address < KT_ADDRESS_LIMIT &&
           buffer->from < sources &&
           (named ? buffer->name > 0 && (size_t)buffer->name < capture->names.count
                  : buffer->name == -1) &&
           holds_digests(capture, buffer->before, buffer->size) &&
           (buffer->after == KT_ABSENT || holds_digests(capture, buffer->after, buffer->size));
}

static int check_buffers(const struct kt_capture *capture, struct kt_error *err)
{
    /* The digests are added up because buffers that all named the same ones could make a small file
     * describe endless memory. */
    uint64_t digests = 0;
    KT_EACH (buffer, capture->buffers) {
        digests += kt_chunk_count(buffer->size);
        if (!buffer_is_valid(capture, buffer) || digests > capture->digests.count ||
            (buffer->after == KT_ABSENT) != (capture->buffers.items[0].after == KT_ABSENT))
            return kt_fail(err, "buffer %td is described wrongly", buffer - capture->buffers.items);
    }
    KT_EACH (pointer, capture->code_pointers) {
        const struct kt_buffer *buffer = pointer->buffer < capture->buffers.count
                                             ? &capture->buffers.items[pointer->buffer]
                                             : NULL;
        if (!buffer || buffer->memory != KT_MEMORY_VARIABLE || buffer->size < 8 ||
            pointer->offset > buffer->size - 8)
            return kt_fail(err, "a code pointer lies outside the variables");
    }
    return 0;
}

static bool array_is_valid(const struct kt_capture *capture, const struct kt_array_row *array)
{
    for (uint32_t level = 0; level < kt_max(array->levels, 1); level++) {
        uint64_t index = (uint64_t)array->first_buffer + level;
        if (index >= capture->buffers.count ||
            capture->buffers.items[index].memory != KT_MEMORY_ARRAY ||
            capture->buffers.items[index].size != kt_array_size(kt_array_shape(array, level)))
            return false;
    }
    return true;
}

static int check_textures(const struct kt_capture *capture, struct kt_error *err)
{
    KT_EACH (array, capture->arrays)
        if (!array_is_valid(capture, array))
            return kt_fail(err, "array %td names a buffer that is not its own",
                           array - capture->arrays.items);
    KT_EACH (texture, capture->textures) {
        CUDA_RESOURCE_DESC resource = kt_texture_resource(texture);
        if (kt_texture_is_linear(&resource)
                ? texture->array != -1
                : (size_t)texture->array >= capture->arrays.count ||
                      texture->level >= kt_max(capture->arrays.items[texture->array].levels, 1))
            return kt_fail(err, "texture %td names a missing array",
                           texture - capture->textures.items);
    }
    return 0;
}

static bool is_word(const char *text)
{
    return text[0] && !text[strspn(text, KT_TENSOR_LETTERS)];
}

static int check_tensors(const struct kt_operation *operation, struct kt_error *err)
{
    if (operation->tensors.count > KT_TENSOR_LIMIT)
        return kt_fail(err, "it holds more than %d tensors", KT_TENSOR_LIMIT);
    KT_EACH (tensor, operation->tensors)
        if (!kt_tensor_is_valid(tensor) || !is_word(tensor->name) || !is_word(tensor->dtype) ||
            tensor->argument >= operation->parameters.count ||
            tensor->argument_offset + (uint64_t)sizeof(uint64_t) >
                operation->parameters.items[tensor->argument].size)
            return kt_fail(err, "tensor %td is described wrongly",
                           tensor - operation->tensors.items);
    return 0;
}

static int check_operation(const struct kt_operation *operation, struct kt_error *err)
{
    if (operation->arguments.count > KT_ARGUMENT_LIMIT ||
        operation->launch_attributes.count > ATTRIBUTE_LIMIT ||
        operation->function_attributes.count > ATTRIBUTE_LIMIT)
        return kt_fail(err, "it holds more arguments or attributes than a launch can have");
    uint64_t end = 0;
    KT_EACH (parameter, operation->parameters) {
        bool in_order = parameter->size && parameter->offset >= end;
        end = (uint64_t)parameter->offset + parameter->size;
        if (!in_order || end > operation->arguments.count)
            return kt_fail(err, "parameter %td lies outside the argument bytes",
                           parameter - operation->parameters.items);
    }
    return check_tensors(operation, err);
}

int kt_capture_check(const struct kt_capture *capture, struct kt_error *err)
{
    if (!kt_capture_operation_count(capture))
        return kt_fail(err, "it names no kernel");
    if (capture->info.chunk_size != KT_CHUNK_SIZE)
        return kt_fail(err, "its chunk size is %u, not %u", capture->info.chunk_size,
                       (unsigned)KT_CHUNK_SIZE);
    if (capture->info.cubin_size > KT_CUBIN_LIMIT ||
        !holds_digests(capture, 0, capture->info.cubin_size))
        return kt_fail(err, "its cubin is described wrongly");
    if (capture->limits.count > ATTRIBUTE_LIMIT)
        return kt_fail(err, "it holds more limits than a context can have");
    for (size_t i = 0; i < kt_capture_operation_count(capture); i++) {
        struct kt_operation operation = kt_capture_operation(capture, i);
        if (check_operation(&operation, err) < 0)
            return -1;
    }
    return check_buffers(capture, err) < 0 ? -1 : check_textures(capture, err);
}

void kt_capture_clear(struct kt_capture *capture)
{
    kt_strlist_free(&capture->names);
    for (size_t i = 0; i < kt_section_count; i++)
        free(kt_section_rows(capture, &kt_sections[i]).items);
    *capture = (struct kt_capture){ 0 };
}
