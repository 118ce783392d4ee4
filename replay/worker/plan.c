#include "replay/worker/plan.h"

#include <stdlib.h>
#include <string.h>

static int read_region(const struct kt_replay *replay, size_t region, enum kt_phase moment,
                       uint64_t offset, void *data, uint64_t size, struct kt_error *err)
{
    struct kt_inspector *study = replay->source;
    struct kt_blob blob = kt_capture_memory(study->capture, region, moment);
    if (kt_all_zero(blob.digests + offset / KT_CHUNK_SIZE,
                    kt_chunk_count(size) * sizeof(*blob.digests)))
        return 1;
    if (kt_blob_dropped_size((struct kt_blob){ blob.digests + offset / KT_CHUNK_SIZE, size, "" }) ==
        size)
        return 1 + kt_capture_file_poison(study->file);
    return kt_capture_file_read(study->file, &blob, offset, data, size, err);
}

static const char *doubt_about(const struct kt_capture *capture)
{
    KT_EACH (gap, capture->gaps)
        if (gap->kind == KT_GAP_OVERLAP || gap->kind == KT_GAP_STATE)
            return gap->text;
    KT_EACH (buffer, capture->buffers)
        if (buffer->memory == KT_MEMORY_PINNED || buffer->memory == KT_MEMORY_REGISTERED ||
            buffer->memory == KT_MEMORY_MANAGED || buffer->memory == KT_MEMORY_IPC)
            return "it reaches memory that the host or another process can write at any time";
    return NULL;
}

static void describe_regions(struct kt_region *regions, const struct kt_inspector *study)
{
    const struct kt_capture *capture = study->capture;
    for (size_t i = 0; i < capture->buffers.count; i++) {
        const struct kt_buffer *buffer = &capture->buffers.items[i];
        regions[i] = (struct kt_region){
            .address = buffer->address,
            .size = buffer->size,
            .type = study->types[i],
            .after = kt_capture_changed(capture, i) ? "" : NULL, /* generate names the file */
            .variable =
                buffer->memory == KT_MEMORY_VARIABLE ? capture->names.items[buffer->name] : NULL,
            .flags = (study->as_loaded[i] ? KT_REGION_AS_LOADED : 0) |
                     (buffer->points_to_variables ? KT_REGION_POINTS_TO_VARIABLES : 0) |
                     (buffer->memory == KT_MEMORY_ARRAY ? KT_REGION_ARRAY : 0),
        };
    }
}

int kt_plan_make(struct kt_plan *plan, struct kt_inspector *study, struct kt_error *err)
{
    const struct kt_capture *capture = study->capture;
    const struct kt_capture_info *info = &capture->info;
    const struct kt_operation *operation = &study->operation;
    const struct kt_gap *lack = kt_capture_gap(capture, KT_GAP_INPUTS);
    lack = lack ? lack : kt_capture_gap(capture, KT_GAP_CODE);
    *plan = (struct kt_plan){ 0 };
    if (lack || !study->cubin)
        return kt_fail_unavailable(err, "the capture has no %s: %s",
                                   kt_gap_names.items[lack ? lack->kind : KT_GAP_CODE],
                                   lack ? lack->text : "it holds no cubin");
    plan->regions = calloc(capture->buffers.count + 1, sizeof(*plan->regions));
    plan->arguments = calloc(operation->parameters.count + 1, sizeof(*plan->arguments));
    if (!plan->regions || !plan->arguments)
        return kt_no_memory(err);
    describe_regions(plan->regions, study);
    for (size_t i = 0; i < operation->parameters.count; i++)
        plan->arguments[i] = (struct kt_argument){ operation->arguments.items +
                                                       operation->parameters.items[i].offset,
                                                   operation->parameters.items[i].size };
    plan->replay = (struct kt_replay){
        .kernel = operation->kernel,
        .cubin = study->cubin,
        .compute_capability = info->compute_capability,
        .shape = { { operation->grid[0], operation->grid[1], operation->grid[2] },
                   { operation->block[0], operation->block[1], operation->block[2] },
                   operation->shared_bytes },
        .limits = capture->limits.items,
        .limit_count = capture->limits.count,
        .arguments = plan->arguments,
        .argument_count = operation->parameters.count,
        .launch_attributes = operation->launch_attributes.items,
        .launch_attribute_count = operation->launch_attributes.count,
        .function_attributes = operation->function_attributes.items,
        .function_attribute_count = operation->function_attributes.count,
        .regions = plan->regions,
        .region_count = capture->buffers.count,
        .code_pointers = capture->code_pointers.items,
        .code_pointer_count = capture->code_pointers.count,
        .arrays = capture->arrays.items,
        .array_count = capture->arrays.count,
        .textures = capture->textures.items,
        .texture_count = capture->textures.count,
        .error = operation->error,
        /* A suite does not measure the changes, and asks only whether there are any. */
        .changed_bytes = kt_max(study->changed_bytes, study->changed_buffers),
        .dropped_bytes = kt_capture_dropped_size(capture),
        .no_output = study->no_output[0] ? study->no_output : NULL,
        .doubt = doubt_about(capture),
        .read = read_region,
        .source = study,
    };
    return 0;
}

void kt_plan_free(struct kt_plan *plan)
{
    free(plan->regions);
    free(plan->arguments);
}
