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

/* A kernel that does not call malloc() can use the heap only through a pointer that another kernel
 * left. Nothing is mapped there in a replay, so that makes a fault, and never a mere difference. */
static bool excuses_only_faults(const struct kt_inspector *inspector, const struct kt_gap *gap)
{
    return !inspector->calls_malloc && strcmp(gap->text, KT_GAP_TEXT_HEAP) == 0;
}

static const char *fault_excuse(const struct kt_inspector *inspector)
{
    KT_EACH (gap, inspector->capture->gaps)
        if (excuses_only_faults(inspector, gap))
            return gap->text;
    return NULL;
}

static const char *inconclusive_reason(const struct kt_inspector *inspector)
{
    const struct kt_capture *capture = inspector->capture;
    KT_EACH (gap, capture->gaps)
        if ((gap->kind == KT_GAP_OVERLAP || gap->kind == KT_GAP_STATE) &&
            !excuses_only_faults(inspector, gap))
            return gap->text;
    KT_EACH (buffer, capture->buffers)
        if (buffer->memory == KT_MEMORY_PINNED || buffer->memory == KT_MEMORY_REGISTERED ||
            buffer->memory == KT_MEMORY_MANAGED || buffer->memory == KT_MEMORY_IPC)
            return "it reaches memory that the host or another process can write at any time";
    return NULL;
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
        plan->operations[i] = describe_operation(&operation, plan->arguments + used);
        plan->replay.error = operation.error; /* nothing follows an operation that failed */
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
    if (!gap && kt_capture_cubin(capture).digests)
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
        .source = { .read = read_slice, .context = inspector },
        .dropped_bytes = kt_capture_dropped_size(capture),
        .no_output = inspector->no_output[0] ? inspector->no_output : NULL,
        .inconclusive_reason = inconclusive_reason(inspector),
        .fault_excuse = fault_excuse(inspector),
    };
    return describe_operations(plan, capture, err);
}

void kt_plan_free(struct kt_plan *plan)
{
    free(plan->regions);
    free(plan->operations);
    free(plan->arguments);
}
