#include "replay/worker/plan.h"

#include <stdlib.h>

static int read_slice(void *context, struct kt_slice slice, enum kt_phase phase, void *data,
                      int *fill_byte, struct kt_error *err)
{
    struct kt_inspector *inspector = context;
    struct kt_blob blob = kt_capture_memory(inspector->capture, slice.region, phase);
    struct kt_blob part = { .digests = blob.digests + slice.offset / KT_CHUNK_SIZE,
                            .size = slice.size };
    if (kt_all_zero(part.digests, kt_chunk_count(part.size) * sizeof(*part.digests)))
        *fill_byte = 0;
    else if (kt_blob_dropped_size(part) == part.size)
        *fill_byte = kt_capture_file_poison(inspector->file);
    else
        return kt_capture_file_read(inspector->file, &blob, slice.offset, data, slice.size, err);
    return 0;
}

/* The driver puts the device's heap here, at the same address in every process, unless it is large.
 */
#define HEAP_START (8 * KT_GIB)
#define HEAP_END (16 * KT_GIB)

static bool holds_heap_pointer(const unsigned char *bytes, size_t size, size_t step)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += step) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof(word));
        if (word >= HEAP_START && word < HEAP_END)
            return true;
    }
    return false;
}

/* Memory that cannot be read counts as if it had such a pointer; the replay reports the damage. */
static bool inputs_point_into_heap(const struct kt_inspector *inspector)
{
    static unsigned char bytes[KT_CHUNK_SIZE];
    const struct kt_capture *capture = inspector->capture;
    for (size_t i = 0; i < kt_capture_operation_count(capture); i++) {
        struct kt_operation operation = kt_capture_operation(capture, i);
        if (holds_heap_pointer(operation.arguments.items, operation.arguments.count, 4))
            return true;
    }
    for (size_t b = 0; b < capture->buffers.count; b++) {
        struct kt_blob blob = kt_capture_memory(capture, b, KT_BEFORE);
        for (uint64_t i = 0; i < kt_chunk_count(blob.size); i++) {
            uint64_t length = kt_chunk_length(blob.size, i);
            if (kt_digest_has_bytes(blob.digests[i]) &&
                (kt_capture_file_read(inspector->file, &blob, i * KT_CHUNK_SIZE, bytes, length,
                                      &(struct kt_error){ 0 }) < 0 ||
                 holds_heap_pointer(bytes, length, sizeof(uint64_t))))
                return true;
        }
    }
    return false;
}

/* A kernel that does not call malloc() can use the heap only through a pointer that another kernel
 * left. If none is seen, one may still lead to a heap elsewhere. Nothing is mapped there in a
 * replay, so the heap then excuses a fault, but no difference. */
static void find_excuses(const struct kt_inspector *inspector, struct kt_replay *replay)
{
    const struct kt_capture *capture = inspector->capture;
    KT_EACH (gap, capture->gaps) {
        if (replay->inconclusive_reason ||
            (gap->kind != KT_GAP_OVERLAP && gap->kind != KT_GAP_STATE) ||
            kt_starts_with(gap->text, KT_GAP_TEXT_PARTIAL))
            continue;
        if (strcmp(gap->text, KT_GAP_TEXT_HEAP) == 0 && !inspector->calls[KT_IMPORT_HEAP] &&
            !inputs_point_into_heap(inspector))
            replay->fault_excuse = gap->text;
        else
            replay->inconclusive_reason = gap->text;
    }
    KT_EACH (buffer, capture->buffers)
        if (!replay->inconclusive_reason && kt_memory_is_shared(buffer->memory))
            replay->inconclusive_reason =
                "it reaches memory that the host or another process can write at any time";
}

static struct kt_region describe_region(const struct kt_inspector *inspector, size_t index)
{
    const struct kt_capture *capture = inspector->capture;
    const struct kt_buffer *buffer = &capture->buffers.items[index];
    return (struct kt_region){
        .address = buffer->address,
        .size = buffer->size,
        .type = inspector->types[index],
        .variable =
            buffer->memory == KT_MEMORY_VARIABLE ? capture->names.items[buffer->name] : NULL,
        .flags = (inspector->as_loaded[index] ? KT_REGION_AS_LOADED : 0) |
                 (buffer->points_to_variables ? KT_REGION_POINTS_TO_VARIABLES : 0) |
                 (buffer->memory == KT_MEMORY_ARRAY ? KT_REGION_ARRAY : 0) |
                 (kt_capture_changed(capture, index) ? KT_REGION_CHANGED : 0),
    };
}

/* `arguments` has room for the operation's. */
static struct kt_replay_operation describe_operation(const struct kt_operation *operation,
                                                     struct kt_argument *arguments)
{
    struct kt_replay_operation described = {
        .kernel = operation->kernel,
        .module = operation->row ? (size_t)operation->row->blob : 0,
        .shape.shared_bytes = operation->shared_bytes,
        .arguments = arguments,
        .argument_count = operation->parameters.count,
        .launch_attributes = operation->launch_attributes.items,
        .launch_attribute_count = operation->launch_attributes.count,
        .function_attributes = operation->function_attributes.items,
        .function_attribute_count = operation->function_attributes.count,
    };
    memcpy(described.shape.grid, operation->grid, sizeof(operation->grid));
    memcpy(described.shape.block, operation->block, sizeof(operation->block));
    KT_EACH (parameter, operation->parameters)
        *arguments++ =
            (struct kt_argument){ .value = operation->arguments.items + parameter->offset,
                                  .size = parameter->size };
    return described;
}

static int describe_operations(struct kt_plan *plan, const struct kt_capture *capture,
                               struct kt_error *err)
{
    size_t count = kt_capture_operation_count(capture), arguments = 0;
    for (size_t i = 0; i < count; i++)
        arguments += kt_capture_operation(capture, i).parameters.count;
    plan->operations = calloc(count + 1, sizeof(*plan->operations));
    plan->arguments = calloc(arguments + 1, sizeof(*plan->arguments));
    if (!plan->operations || !plan->arguments)
        return kt_no_memory(err);
    for (size_t i = 0, used = 0; i < count; i++) {
        struct kt_operation operation = kt_capture_operation(capture, i);
        if (operation.kind == KT_OPERATION_LAUNCH)
            plan->operations[i] = describe_operation(&operation, plan->arguments + used);
        used += operation.parameters.count;
    }
    plan->replay.operations = plan->operations;
    plan->replay.operation_count = count;
    return 0;
}

int kt_plan_check(const struct kt_capture *capture, struct kt_error *err)
{
    const struct kt_gap *gap = kt_capture_gap(capture, KT_GAP_INPUTS);
    if (!gap)
        gap = kt_capture_gap(capture, KT_GAP_CODE);
    if (!gap && (kt_capture_cubin(capture).digests || kt_capture_is_recording(capture)))
        return 0;
    return kt_fail_unavailable(err, "the capture has no %s: %s",
                               kt_gap_names.items[gap ? gap->kind : KT_GAP_CODE],
                               gap ? gap->text : "it holds no cubin");
}

int kt_plan_make(struct kt_plan *plan, struct kt_inspector *inspector, struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    *plan = (struct kt_plan){ 0 };
    if (kt_plan_check(capture, err) < 0)
        return -1;
    if (!(plan->regions = calloc(capture->buffers.count + 1, sizeof(*plan->regions))))
        return kt_no_memory(err);
    for (size_t i = 0; i < capture->buffers.count; i++)
        plan->regions[i] = describe_region(inspector, i);
    plan->replay = (struct kt_replay){
        .cubin = inspector->cubin,
        .compute_capability = capture->info.compute_capability,
        .uses_heap = inspector->calls[KT_IMPORT_HEAP],
        .sets_conditions = inspector->calls[KT_IMPORT_SET_CONDITION] && capture->info.graph_node &&
                           !kt_capture_is_recording(capture),
        .error = capture->info.error,
        .limits = capture->limits.items,
        .limit_count = capture->limits.count,
        .regions = plan->regions,
        .region_count = capture->buffers.count,
        .code_pointers = capture->code_pointers.items,
        .code_pointer_count = capture->code_pointers.count,
        .arrays = capture->arrays.items,
        .array_count = capture->arrays.count,
        .textures = capture->textures.items,
        .texture_count = capture->textures.count,
        .tensors = inspector->operation.tensors.items,
        .tensor_count = inspector->operation.tensors.count,
        .source = { .read = read_slice, .context = inspector },
        .dropped_bytes = kt_capture_dropped_size(capture),
        .no_output = inspector->no_output[0] ? inspector->no_output : NULL,
    };
    find_excuses(inspector, &plan->replay);
    return describe_operations(plan, capture, err);
}

void kt_plan_add_recording(struct kt_plan *plan, const struct kt_recording_code *code,
                           const struct kt_recording_index *index)
{
    const struct kt_capture *capture = index->capture;
    plan->replay.modules = (const void *const *)code->images;
    plan->replay.module_count = capture->blobs.count;
    plan->replay.tensor_count = 0; /* the same memory holds many in turn */
    for (size_t i = 0; i < capture->buffers.count; i++) {
        plan->regions[i].module = plan->regions[i].variable ? capture->buffers.items[i].from : 0;
        plan->regions[i].flags |= index->lives[i].is_late ? KT_REGION_LATE : 0;
    }
}

void kt_plan_free(struct kt_plan *plan)
{
    free(plan->regions);
    free(plan->operations);
    free(plan->arguments);
}
