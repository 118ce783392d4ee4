#include "common/read/recorded_launch.h"

#include <stdio.h>
#include <stdlib.h>

struct kt_tensor_row kt_tensor_as_row(const struct kt_capture *capture,
                                      const struct kt_tensor *tensor)
{
    if (tensor->row)
        return *tensor->row;
    const struct kt_buffer *buffer = &capture->buffers.items[tensor->view.region];
    struct kt_tensor_row row = { .address = buffer->address + tensor->view.offset,
                                 .storage = buffer->address,
                                 .storage_size = buffer->size,
                                 .rank = (uint32_t)tensor->rank,
                                 .element_size = (uint32_t)kt_type_size(tensor->view.type),
                                 .argument = (uint32_t)tensor->argument,
                                 .argument_offset = (uint32_t)tensor->at };
    for (size_t i = tensor->rank, stride = 1; i-- > 0; stride *= tensor->shape[i]) {
        row.shape[i] = tensor->shape[i];
        row.strides[i] = stride;
    }
    snprintf(row.dtype, sizeof(row.dtype), "%s", kt_type_name(tensor->view.type));
    snprintf(row.name, sizeof(row.name), "%.63s", tensor->name);
    return row;
}

static bool points_to_constants(const struct kt_inspector *inspector,
                                const struct kt_pointer *pointer)
{
    const char *type = kt_signature_captured(&inspector->name, inspector->capture,
                                             &inspector->operation, pointer->argument)
                           .text;
    return type && (kt_ends_with(type, " const*") || kt_ends_with(type, " const* restrict"));
}

/* Where a framework has told the tensors, the other words of a struct are mostly stale. */
static bool is_explained(const struct kt_inspector *inspector, const struct kt_pointer *pointer)
{
    const struct kt_operation *operation = &inspector->operation;
    return kt_inspector_tensor_at(inspector,
                                  kt_argument_word(operation, pointer->argument, pointer->at)) ||
           (operation->tensors.count &&
            operation->parameters.items[pointer->argument].size > sizeof(uint64_t));
}

int kt_recorded_launch_list_tensors(struct kt_recorded_launch *launch, struct kt_error *err)
{
    const struct kt_inspector *inspector = &launch->inspector;
    struct kt_tensor_row *row;
    launch->tensors.count = launch->untyped_pointers = 0;
    KT_EACH (given, inspector->operation.tensors) {
        if (!(row = KT_PUSH(launch->tensors)))
            return kt_no_memory(err);
        *row = *given;
    }
    KT_EACH (pointer, inspector->pointers) {
        struct kt_tensor tensor;
        if (is_explained(inspector, pointer))
            continue;
        if (!kt_tensor_of_pointer(inspector, pointer, &tensor) || !tensor.view.count) {
            launch->untyped_pointers++;
            continue;
        }
        if (!(row = KT_PUSH(launch->tensors)))
            return kt_no_memory(err);
        *row = kt_tensor_as_row(&launch->capture, &tensor);
        row->role = points_to_constants(inspector, pointer) ? KT_ROLE_IN : KT_ROLE_UNKNOWN;
    }
    return 0;
}

static int add_live_buffers(struct kt_capture *launch, const struct kt_recording_index *index,
                            size_t operation, struct kt_error *err)
{
    const struct kt_capture *recording = index->capture;
    for (size_t i = 0; i < recording->operations.items[operation].buffers; i++) {
        const struct kt_buffer *row = &recording->buffers.items[i];
        if (!kt_recording_is_live(index, i, operation))
            continue;
        struct kt_buffer *buffer = KT_PUSH(launch->buffers);
        if (!buffer)
            return kt_no_memory(err);
        *buffer = (struct kt_buffer){ .address = row->address,
                                      .size = row->size,
                                      .before = KT_ABSENT,
                                      .after = KT_ABSENT,
                                      .memory = row->memory,
                                      .name = -1 };
        if (row->name >= 0 &&
            (buffer->name = kt_strlist_add(&launch->names, recording->names.items[row->name],
                                           KT_NAME_LIMIT)) < 0)
            return kt_no_memory(err);
    }
    return 0;
}

int kt_recorded_launch_open(struct kt_recorded_launch *launch, struct kt_capture_file *file,
                            const struct kt_recording_index *index, size_t operation,
                            struct kt_error *err)
{
    *launch = (struct kt_recorded_launch){ 0 };
    if (kt_recording_describe_launch(index->capture, operation, &launch->capture, err) < 0 ||
        add_live_buffers(&launch->capture, index, operation, err) < 0 ||
        kt_inspector_open_part(&launch->inspector, file, &launch->capture, err) < 0)
        return -1;
    return kt_recorded_launch_list_tensors(launch, err);
}

int kt_recorded_launch_load_cubin(struct kt_recorded_launch *launch,
                                  const struct kt_recording_index *index, size_t operation,
                                  struct kt_error *err)
{
    struct kt_inspector *inspector = &launch->inspector;
    struct kt_blob blob = kt_capture_listed_blob(
        index->capture, (size_t)index->capture->operations.items[operation].blob);
    if (kt_capture_file_load(inspector->file, &blob, &inspector->owned_cubin, err) < 0)
        return -1;
    inspector->cubin = inspector->owned_cubin;
    launch->capture.info.cubin_size = blob.size;
    return 0;
}

const struct kt_tensor_row *kt_recorded_launch_tensor_at(const struct kt_recorded_launch *launch,
                                                         uint64_t address, bool is_input)
{
    const struct kt_tensor_row *found = NULL;
    enum kt_role unwanted = is_input ? KT_ROLE_OUT : KT_ROLE_IN;
    KT_EACH (tensor, launch->tensors) {
        if (!kt_tensor_holding(tensor, 1, address))
            continue;
        int worse = found ? (tensor->role == unwanted) - (found->role == unwanted) : -1;
        if (worse < 0 || (!worse && tensor->address > found->address))
            found = tensor;
    }
    return found;
}

void kt_recorded_launch_close(struct kt_recorded_launch *launch)
{
    launch->inspector.file = NULL; /* it is borrowed */
    kt_inspector_close(&launch->inspector);
    kt_capture_clear(&launch->capture);
    free(launch->tensors.items);
}
