#include "tracer/capture/describe.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/capture/capture_send.h"
#include "tracer/capture/staging.h"
#include "tracer/context/launch_tensors.h"
#include "tracer/context/triton_sources.h"
#include "tracer/core/clock.h"
#include "tracer/core/thread.h"
#include "tracer/registry/attributes.h"

static int describe_launch_attributes(struct kt_capture *capture, const struct kt_launch *launch,
                                      struct kt_error *err)
{
    for (unsigned i = 0; launch->config.attrs && i < launch->config.numAttrs; i++) {
        const CUlaunchAttribute *given = &launch->config.attrs[i];
        size_t size = kt_launch_attribute_size(given->id);
        kt_attributes_note_window(given->id, &given->value);
        if (!kt_launch_attribute_is_known(given->id))
            kt_capture_add_gap(
                capture, KT_GAP_STATE,
                "its launch attribute %u is newer than this ktrace, and is not saved",
                (unsigned)given->id);
        if (!size)
            continue;
        struct kt_launch_attribute *attribute = KT_PUSH(capture->launch_attributes);
        if (!attribute)
            return kt_no_memory(err);
        attribute->id = given->id;
        memcpy(attribute->value, &given->value, size);
    }
    return 0;
}

static int describe_limits(struct kt_capture *capture, const struct kt_context *context,
                           struct kt_error *err)
{
    for (size_t id = 0; id < KT_COUNT(context->limits); id++) {
        if (!context->limits[id])
            continue;
        struct kt_limit *limit = KT_PUSH(capture->limits);
        if (!limit)
            return kt_no_memory(err);
        *limit = (struct kt_limit){ id, context->limits[id] };
    }
    return 0;
}

static int describe_tensors(struct kt_capture *capture, const struct kt_launch_tensors *tensors,
                            struct kt_error *err)
{
    if (!tensors || !tensors->rows.count)
        return 0;
    if (!KT_EXTEND(capture->tensors, tensors->rows.count))
        return kt_no_memory(err);
    memcpy(capture->tensors.items, tensors->rows.items,
           tensors->rows.count * sizeof(*tensors->rows.items));
    return 0;
}

/* The recorder has the stack's text and the NVTX ranges, and adds them to the capture. */
void kt_describe_where(const struct kt_launch *launch)
{
    struct kt_where_record where = { launch->id, launch->origin,
                                     kt_this_thread()->call.row.thread };
    kt_capture_send_record(KT_RECORD_WHERE, &where, sizeof(where));
}

int kt_describe_kernel(struct kt_capture *capture, const struct kt_kernel *kernel,
                       struct kt_error *err)
{
    const char *name = kernel->name_entry->name.mangled;
    return kt_strlist_add(&capture->names, name, KT_NAME_LIMIT) < 0 ? kt_no_memory(err) : 0;
}

int kt_describe_call(struct kt_capture *capture, const struct kt_launch *launch,
                     struct kt_error *err)
{
    const struct kt_kernel *kernel = launch->kernel;
    kt_describe_where(launch);
    if (!kernel->described)
        return kt_fail_unavailable(err, "the driver does not describe its parameters");
    if (!kt_array_append(&capture->parameters, sizeof(*kernel->parameters), kernel->parameters,
                         kernel->parameter_count) ||
        !KT_EXTEND(capture->arguments, kernel->argument_size))
        return kt_no_memory(err);
    kt_kernel_pack(kernel, launch->parameters, launch->extra, capture->arguments.items);
    if (describe_tensors(capture, launch->tensors, err) < 0)
        return -1;
    return describe_launch_attributes(capture, launch, err);
}

int kt_describe_launch(struct kt_capture *capture, const struct kt_context *context,
                       const struct kt_launch *launch, struct kt_attributes_version *version,
                       struct kt_error *err)
{
    struct kt_capture_info *info = &capture->info;
    const CUlaunchConfig *c = &launch->config;
    *info = context->info;
    info->id = launch->id;
    info->nth = launch->nth;
    info->graph_node = launch->graph_node;
    info->time = kt_quick_clock();
    info->shared_bytes = c->sharedMemBytes;
    memcpy(info->grid, (uint32_t[]){ c->gridDimX, c->gridDimY, c->gridDimZ }, sizeof(info->grid));
    memcpy(info->block, (uint32_t[]){ c->blockDimX, c->blockDimY, c->blockDimZ },
           sizeof(info->block));
    if (kt_describe_call(capture, launch, err) < 0 || describe_limits(capture, context, err) < 0)
        return -1;
    return kt_attributes_list(context, launch->handle, launch->kernel->name_entry->name.mangled,
                              capture, version, err);
}

int kt_describe_cubin(struct kt_capture *capture, const struct kt_context *context,
                      struct kt_module *module, struct kt_error *err)
{
    if (!module) {
        kt_capture_add_gap(capture, KT_GAP_CODE, "CUPTI did not report the kernel's cubin");
        return 0;
    }
    if (module->guessed)
        kt_capture_add_gap(
            capture, KT_GAP_STATE,
            "several cubins hold a kernel of this name, and this may be the wrong one");
    if (module->cubin.imports[KT_IMPORT_HEAP].is_called)
        kt_capture_add_gap(capture, KT_GAP_STATE, KT_GAP_TEXT_HEAP);
    if (module->cubin.takes_code_addresses)
        kt_capture_add_gap(capture, KT_GAP_STATE,
                           "its module takes the addresses of functions at run time, and a replay "
                           "cannot translate those");
    size_t count = kt_chunk_count(module->size);
    if (!module->digests) {
        if (!(module->digests = calloc(count, sizeof(*module->digests))))
            return kt_no_memory(err);
        kt_digest_chunks(module->image, module->size, module->digests);
        module->triton = kt_triton_sources_find(module->image, module->size, &module->cubin);
    }
    if (!kt_triton_source_add(capture,
                              (struct kt_blob){ .digests = module->digests, .size = module->size },
                              module->triton))
        return kt_no_memory(err);
    struct kt_source source = { .host = module->image,
                                .size = module->size,
                                .first_digest = capture->digests.count };
    struct kt_digest *digests = KT_EXTEND(capture->digests, count);
    if (!digests)
        return kt_no_memory(err);
    memcpy(digests, module->digests, count * sizeof(*digests));
    capture->info.cubin_size = module->size;
    return kt_staging_store(context->scanner, capture, &source, 1, err);
}
