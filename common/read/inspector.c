#include "common/read/inspector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/tensor.h"
#include "common/read/triton_declaration.h"
#include "common/util/map.h"

/* Reads part of one chunk. A digest covers a whole chunk, so all of it is read and checked. */
static int read_within_chunk(struct kt_capture_file *file, const struct kt_blob *blob,
                             uint64_t offset, void *data, uint64_t size, struct kt_error *err)
{
    uint64_t index = offset / KT_CHUNK_SIZE, length = kt_chunk_length(blob->size, index);
    char *chunk = malloc(length);
    if (!chunk)
        return kt_no_memory(err);
    int status = kt_capture_file_read(file, blob, index * KT_CHUNK_SIZE, chunk, length, err);
    if (status == 0)
        memcpy(data, chunk + offset % KT_CHUNK_SIZE, size);
    free(chunk);
    return status;
}

int kt_inspector_read(const struct kt_inspector *inspector, size_t buffer, enum kt_phase phase,
                      uint64_t offset, void *data, uint64_t size, struct kt_error *err)
{
    if (buffer >= inspector->capture->buffers.count)
        return kt_fail(err, "there is no buffer %zu: the capture has %zu, counted from 0", buffer,
                       inspector->capture->buffers.count);
    struct kt_blob blob = kt_capture_memory(inspector->capture, buffer, phase);
    if (!blob.digests)
        return kt_fail_unavailable(err, "%s",
                                   inspector->no_output[0] ? inspector->no_output
                                                           : "the buffer was freed, unsaved");
    if (offset > blob.size || size > blob.size - offset)
        return kt_fail(err,
                       "a read of %" PRIu64 " bytes at offset %" PRIu64
                       " overruns buffer %zu (%" PRIu64 " bytes)",
                       size, offset, buffer, blob.size);
    uint64_t end = offset + size;
    uint64_t end_of_whole_chunks = end == blob.size ? end : kt_round_down(end, KT_CHUNK_SIZE);
    for (uint64_t at = offset, stop; at < end; at = stop) {
        char *place = (char *)data + (at - offset);
        int status;
        if (at % KT_CHUNK_SIZE == 0 && at < end_of_whole_chunks) {
            stop = end_of_whole_chunks;
            status = kt_capture_file_read(inspector->file, &blob, at, place, stop - at, err);
        } else {
            stop = kt_min(kt_round_down(at, KT_CHUNK_SIZE) + KT_CHUNK_SIZE, end);
            status = read_within_chunk(inspector->file, &blob, at, place, stop - at, err);
        }
        if (status < 0)
            return -1;
    }
    return 0;
}

/* Adds the differences between two pieces of memory, which lie at `offset` in a view. */
static void add_differences(struct kt_change *change, const unsigned char *before,
                            const unsigned char *after, uint64_t offset, size_t size,
                            enum kt_type type)
{
    size_t unit = kt_type_size(type), first = 0, end = size, count = 0;
    for (size_t i = 0; i < size; i++)
        count += before[i] != after[i];
    if (!count)
        return;
    while (before[first] == after[first])
        first++;
    while (before[end - 1] == after[end - 1])
        end--;
    if (!change->bytes)
        change->first = offset + first;
    change->last = offset + end - 1;
    change->bytes += count;
    for (size_t at = kt_round_down(first, unit);
         at < end && change->sample_count < KT_CHANGE_SAMPLES; at += unit) {
        if (memcmp(before + at, after + at, unit) == 0)
            continue;
        struct kt_sample *sample = &change->samples[change->sample_count++];
        sample->element = (offset + at) / unit;
        memcpy(sample->before, before + at, unit);
        memcpy(sample->after, after + at, unit);
    }
}

int kt_inspector_change(const struct kt_inspector *inspector, const struct kt_view *view,
                        struct kt_change *change, struct kt_error *err)
{
    *change = (struct kt_change){ 0 };
    if (!kt_capture_changed(inspector->capture, view->region))
        return 0;
    struct kt_blob before = kt_capture_memory(inspector->capture, view->region, KT_BEFORE);
    struct kt_blob after = kt_capture_memory(inspector->capture, view->region, KT_AFTER);
    uint64_t unit = kt_type_size(view->type), end = view->offset + view->count * unit;
    struct kt_progress progress = kt_progress_begin("reading", end - view->offset);
    unsigned char *old = malloc(2 * KT_CHUNK_SIZE);
    int status = old ? 0 : kt_no_memory(err);
    for (uint64_t at = view->offset, size; status == 0 && at < end; at += size) {
        uint64_t chunk = at / KT_CHUNK_SIZE;
        unsigned char *new = old + KT_CHUNK_SIZE;
        size = kt_min((chunk + 1) * KT_CHUNK_SIZE, end) - at;
        kt_progress_add(&progress, size);
        if (kt_digest_equal(before.digests[chunk], after.digests[chunk]))
            continue;
        if (kt_inspector_read(inspector, view->region, KT_BEFORE, at, old, size, err) < 0 ||
            kt_inspector_read(inspector, view->region, KT_AFTER, at, new, size, err) < 0)
            status = -1;
        else
            add_differences(change, old, new, at - view->offset, size, view->type);
    }
    kt_progress_end(&progress);
    free(old);
    return status;
}

/* Slices of one tensor can interleave, so the tensor that starts nearest below the address wins. */
const struct kt_tensor_row *kt_inspector_tensor_at(const struct kt_inspector *inspector,
                                                   uint64_t address)
{
    const struct kt_tensor_row *found = NULL;
    KT_EACH (tensor, inspector->operation.tensors)
        if (kt_tensor_spans(tensor, address) && (!found || tensor->address > found->address))
            found = tensor;
    return found;
}

struct kt_view kt_inspector_whole(const struct kt_inspector *inspector, size_t buffer)
{
    enum kt_type type = inspector->types[buffer];
    return (struct kt_view){ buffer, 0,
                             inspector->capture->buffers.items[buffer].size / kt_type_size(type),
                             type };
}

static int measure_changes(struct kt_inspector *inspector, struct kt_error *err)
{
    inspector->changed_bytes = 0;
    for (size_t i = 0; i < inspector->capture->buffers.count; i++) {
        struct kt_view whole = kt_inspector_whole(inspector, i);
        if (kt_inspector_change(inspector, &whole, &inspector->changes[i], err) < 0)
            return -1;
        inspector->changed_bytes += inspector->changes[i].bytes;
    }
    return 0;
}

static bool has_initial_value(struct kt_blob blob, const struct kt_cubin_variable *variable)
{
    for (uint64_t i = 0; blob.size == variable->size && i < kt_chunk_count(blob.size); i++) {
        struct kt_digest initial = { 0 };
        if (variable->initial)
            initial =
                kt_digest_of(variable->initial + i * KT_CHUNK_SIZE, kt_chunk_length(blob.size, i));
        if (!kt_digest_equal(initial, blob.digests[i]))
            return false;
    }
    return blob.size == variable->size;
}

/* A variable into which the loader writes addresses never counts as having its initial value. A
 * replay therefore restores it, and translates those addresses like any other pointer. */
int kt_inspector_learn_cubin(struct kt_inspector *inspector, const struct kt_cubin *cubin,
                             size_t blob, struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    bool is_only_cubin = !kt_capture_is_recording(capture);
    struct kt_map by_name = { 0 };
    for (enum kt_import import = 0; import < KT_IMPORT_COUNT; import++)
        for (size_t i = 0;
             cubin->imports[import].is_called && i < kt_capture_operation_count(capture); i++)
            if ((is_only_cubin || (size_t)capture->operations.items[i].blob == blob) &&
                kt_cubin_kernel_calls(cubin, kt_capture_operation(capture, i).kernel, import))
                inspector->calls[import] = true;
    KT_EACH (variable, cubin->variables) {
        struct kt_digest key = kt_hash_wide(variable->name, strlen(variable->name));
        struct kt_map_entry *entry = kt_map_put(&by_name, key.low, key.high);
        if (!entry) {
            kt_map_clear(&by_name);
            return kt_no_memory(err);
        }
        entry->pointer = variable;
    }
    KT_EACH (slot, cubin->slots)
        cubin->variables.items[slot->variable].size = 0;
    for (size_t i = 0; i < capture->buffers.count; i++) {
        if (capture->buffers.items[i].memory != KT_MEMORY_VARIABLE ||
            (!is_only_cubin && capture->buffers.items[i].from != blob))
            continue;
        const char *name = capture->names.items[capture->buffers.items[i].name];
        struct kt_digest key = kt_hash_wide(name, strlen(name));
        const struct kt_cubin_variable *variable = kt_map_get(&by_name, key.low, key.high);
        inspector->as_loaded[i] =
            variable && has_initial_value(kt_capture_memory(capture, i, KT_BEFORE), variable);
    }
    kt_map_clear(&by_name);
    return 0;
}

int kt_inspector_borrow_cubin(struct kt_inspector *inspector, void *image,
                              const struct kt_cubin *cubin, struct kt_error *err)
{
    inspector->cubin = image;
    return kt_inspector_learn_cubin(inspector, cubin, 0, err);
}

static int read_cubin(struct kt_inspector *inspector, struct kt_error *err)
{
    struct kt_blob blob = kt_capture_cubin(inspector->capture);
    struct kt_cubin cubin;
    if (!blob.digests)
        return 0;
    if (kt_capture_file_load(inspector->file, &blob, &inspector->owned_cubin, err) < 0)
        return -1;
    int status = kt_cubin_read(&cubin, inspector->owned_cubin, blob.size, err) < 0
                     ? kt_error_wrap(err, "cannot read '%s'", kt_capture_file_path(inspector->file))
                     : kt_inspector_borrow_cubin(inspector, inspector->owned_cubin, &cubin, err);
    kt_cubin_free(&cubin);
    return status;
}

static void explain_no_output(struct kt_inspector *inspector)
{
    const struct kt_capture *capture = inspector->capture;
    struct kt_operation last =
        kt_capture_operation(capture, kt_capture_operation_count(capture) - 1);
    const struct kt_gap *gap = kt_capture_gap(capture, KT_GAP_OUTPUTS);
    gap = gap ? gap : kt_capture_gap(capture, KT_GAP_INPUTS);
    char *text = inspector->no_output;
    if (gap)
        snprintf(text, sizeof(inspector->no_output), "no output was recorded: %s", gap->text);
    else if (kt_capture_is_recording(capture) && capture->info.outcome != KT_OUTCOME_FINISHED)
        snprintf(text, sizeof(inspector->no_output),
                 "no output was recorded: the application's work failed with %s",
                 capture->info.error_name);
    else if (kt_capture_is_recording(capture))
        return;
    else if (last.outcome == KT_OUTCOME_FAULTED || last.outcome == KT_OUTCOME_REJECTED)
        snprintf(text, sizeof(inspector->no_output),
                 "no output was recorded: the application's launch failed with %s",
                 last.error_name);
    else if (last.outcome != KT_OUTCOME_FINISHED ||
             (capture->buffers.count && capture->buffers.items[0].after == KT_ABSENT))
        snprintf(text, sizeof(inspector->no_output),
                 "no output was recorded: the capture ends where the kernel starts");
}

int kt_inspector_declare(struct kt_inspector *inspector, const struct kt_declaration *declaration,
                         struct kt_error *err)
{
    const struct kt_capture *capture = inspector->capture;
    kt_declaration_free(&inspector->declaration);
    inspector->declaration = *declaration;
    if ((!declaration->parameters.count &&
         kt_triton_declare(capture, &inspector->operation, &inspector->declaration, err) < 0) ||
        kt_declaration_reconcile(&inspector->declaration, &inspector->name, capture,
                                 &inspector->operation, err) < 0 ||
        kt_pointers_find(&inspector->pointers, capture, &inspector->operation,
                         &inspector->declaration, err) < 0)
        return -1;
    for (size_t i = 0; i < capture->buffers.count; i++) {
        free(inspector->labels[i]);
        inspector->declared_types[i] = inspector->types[i];
        if (kt_pointers_describe_buffer(&inspector->pointers, capture, &inspector->declaration, i,
                                        &inspector->declared_types[i], &inspector->labels[i],
                                        err) < 0)
            return -1;
    }
    return 0;
}

int kt_inspector_load(struct kt_inspector *inspector, unsigned flags, struct kt_error *err)
{
    if ((flags & KT_INSPECT_CUBIN) && !inspector->cubin && read_cubin(inspector, err) < 0)
        return -1;
    if (flags & KT_INSPECT_FINDING)
        inspector->has_finding =
            kt_capture_finding(inspector->file, &inspector->finding, &inspector->overlaps);
    return (flags & KT_INSPECT_CHANGES) ? measure_changes(inspector, err) : 0;
}

int kt_inspector_open_part(struct kt_inspector *inspector, struct kt_capture_file *file,
                           const struct kt_capture *capture, struct kt_error *err)
{
    size_t count = capture->buffers.count + 1;
    *inspector = (struct kt_inspector){ .file = file,
                                        .capture = capture,
                                        .operation = kt_capture_operation(capture, 0) };
    if (kt_name_parse(&inspector->name, inspector->operation.kernel) < 0 ||
        !(inspector->types = calloc(count, sizeof(*inspector->types))) ||
        !(inspector->changes = calloc(count, sizeof(*inspector->changes))) ||
        !(inspector->declared_types = calloc(count, sizeof(*inspector->declared_types))) ||
        !(inspector->labels = calloc(count, sizeof(*inspector->labels))) ||
        !(inspector->as_loaded = calloc(count, sizeof(*inspector->as_loaded))))
        return kt_no_memory(err);
    if (kt_where_of_operation(&inspector->stored, &inspector->operation, err) < 0)
        return -1;
    if (!kt_capture_is_recording(capture))
        kt_signature_buffer_types(&inspector->name, capture, &inspector->operation,
                                  inspector->types);
    explain_no_output(inspector);
    for (size_t i = 0; i < capture->buffers.count; i++)
        if (kt_capture_changed(capture, i))
            inspector->changed_buffers++;
    return kt_inspector_declare(inspector, &(struct kt_declaration){ 0 }, err);
}

int kt_inspector_open(struct kt_inspector *inspector, struct kt_capture_file *file, unsigned flags,
                      struct kt_error *err)
{
    if (kt_inspector_open_part(inspector, file, kt_capture_file_capture(file), err) < 0)
        return -1;
    return kt_inspector_load(inspector, flags, err);
}

void kt_inspector_close(struct kt_inspector *inspector)
{
    for (size_t i = 0; inspector->labels && i < inspector->capture->buffers.count; i++)
        free(inspector->labels[i]);
    free(inspector->labels);
    free(inspector->declared_types);
    free(inspector->pointers.items);
    kt_declaration_free(&inspector->declaration);
    kt_capture_file_close(inspector->file);
    kt_name_free(&inspector->name);
    kt_stored_where_clear(&inspector->stored);
    free(inspector->owned_cubin);
    free(inspector->types);
    free(inspector->changes);
    free(inspector->as_loaded);
}
