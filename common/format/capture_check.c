#include "common/format/capture_check.h"

#include "common/format/cuda_arrays.h"
#include "common/format/tensor.h"
#include "common/format/transfer.h"

#define ATTRIBUTE_LIMIT 64 /* far more than CUDA has of attributes, or of limits */

static bool holds_digests(const struct kt_capture *capture, uint64_t first, uint64_t size)
{
    return first <= capture->digests.count &&
           kt_chunk_count(size) <= capture->digests.count - first;
}

static bool is_cubin(const struct kt_capture *capture, uint64_t blob)
{
    return blob < capture->blobs.count && capture->blobs.items[blob].size <= KT_CUBIN_LIMIT;
}

/* In a recording only a variable has a `from`, which is its module's cubin. */
static bool source_is_valid(const struct kt_capture *capture, const struct kt_buffer *buffer)
{
    if (kt_capture_is_recording(capture))
        return buffer->memory == KT_MEMORY_VARIABLE ? is_cubin(capture, buffer->from)
                                                    : buffer->memory != KT_MEMORY_ARRAY;
    if (buffer->reason == KT_REASON_ARGUMENT || buffer->reason == KT_REASON_ARGUMENT_END ||
        buffer->reason == KT_REASON_ARGUMENT_BEFORE)
        return buffer->from < capture->parameters.count;
    return buffer->from <
           (buffer->reason == KT_REASON_TEXTURE ? capture->textures.count : capture->buffers.count);
}

static bool buffer_is_valid(const struct kt_capture *capture, const struct kt_buffer *buffer)
{
    bool named =
        buffer->memory == KT_MEMORY_VARIABLE || buffer->memory == KT_MEMORY_FOREIGN_VARIABLE;
    return buffer->size && buffer->size < KT_ADDRESS_LIMIT && buffer->address < KT_ADDRESS_LIMIT &&
           source_is_valid(capture, buffer) &&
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
    KT_EACH (blob, capture->blobs) {
        digests += kt_chunk_count(blob->size);
        if (!blob->size || !holds_digests(capture, blob->first, blob->size) ||
            digests > capture->digests.count)
            return kt_fail(err, "blob %td is described wrongly", blob - capture->blobs.items);
    }
    KT_EACH (buffer, capture->buffers) {
        /* A recording may lack the outputs of just those buffers that were freed. */
        bool is_like_first =
            kt_capture_is_recording(capture) ||
            (buffer->after == KT_ABSENT) == (capture->buffers.items[0].after == KT_ABSENT);
        digests += kt_chunk_count(buffer->size);
        if (!buffer_is_valid(capture, buffer) || digests > capture->digests.count || !is_like_first)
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

#define HOLDS_IN(table, field)                                                                     \
    ((uint64_t)row->field.first + row->field.count <= capture->table.count)
#define HOLDS(table) HOLDS_IN(table, table)

static bool has_its_bytes(const struct kt_capture *capture, const struct kt_operation_row *row)
{
    return (size_t)row->blob < capture->blobs.count &&
           capture->blobs.items[row->blob].size == kt_transfer_size(&row->transfer);
}

static bool work_is_valid(const struct kt_capture *capture, const struct kt_operation_row *row)
{
    const struct kt_transfer *t = &row->transfer;
    bool has_destination = kt_transfer_is_valid(t, kt_transfer_destination(t));
    bool has_ends = has_destination && kt_transfer_is_valid(t, kt_transfer_source(t));
    switch (row->kind) {
    case KT_OPERATION_LAUNCH:
        return is_cubin(capture, (uint64_t)row->blob);
    case KT_OPERATION_COPY:
        return has_ends && row->blob == -1;
    case KT_OPERATION_MEMSET:
        return has_destination && row->blob == -1 &&
               (t->element_size == 1 || t->element_size == 2 || t->element_size == 4);
    case KT_OPERATION_UPLOAD:
        return has_ends && (has_its_bytes(capture, row) || (row->status && row->blob == -1));
    case KT_OPERATION_DOWNLOAD:
        return has_ends && (has_its_bytes(capture, row) || row->blob == -1);
    default:
        return row->blob == -1;
    }
}

static bool row_is_valid(const struct kt_capture *capture, const struct kt_operation_row *row)
{
    bool is_first = row == capture->operations.items;
    bool is_launch = row->kind == KT_OPERATION_LAUNCH;
    return (is_launch ? (size_t)row->name < capture->names.count : row->name == -1) &&
           row->buffers <= capture->buffers.count &&
           (is_first || row->buffers >= row[-1].buffers) && HOLDS(parameters) && HOLDS(arguments) &&
           HOLDS(launch_attributes) && HOLDS(function_attributes) && HOLDS(where) &&
           HOLDS_IN(where, stack) && HOLDS(tensors) && work_is_valid(capture, row);
}

static int check_recording(const struct kt_capture *capture, struct kt_error *err)
{
    if (capture->operations.count > KT_OPERATION_LIMIT)
        return kt_fail(err, "it holds more than %d operations", KT_OPERATION_LIMIT);
    if (kt_capture_is_recording(capture) ? capture->info.cubin_size || capture->textures.count
                                         : capture->blobs.count || capture->lifetimes.count)
        return kt_fail(err, "it is partly a recording and partly a capture of one launch");
    bool has_launch = !kt_capture_is_recording(capture);
    KT_EACH (row, capture->operations) {
        if (!row_is_valid(capture, row))
            return kt_fail(err, "operation %td is described wrongly",
                           row - capture->operations.items);
        has_launch |= row->kind == KT_OPERATION_LAUNCH;
    }
    KT_EACH (row, capture->lifetimes)
        if (!HOLDS(where) || !HOLDS_IN(where, stack) ||
            (row->address | row->size) >= KT_ADDRESS_LIMIT)
            return kt_fail(err, "lifetime %td is described wrongly",
                           row - capture->lifetimes.items);
    return has_launch ? 0 : kt_fail(err, "it holds no launch");
}

int kt_capture_check(const struct kt_capture *capture, struct kt_error *err)
{
    if (!capture->names.count)
        return kt_fail(err, "it names no kernel");
    if (check_recording(capture, err) < 0)
        return -1;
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
